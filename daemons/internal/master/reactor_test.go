package master

import (
	"strings"
	"testing"

	"github.com/brine/brine/framing/value"
)

func TestReactionKeepsAMinionsTextAnArgument(t *testing.T) {
	r := newRig(t, "reactor: [send: 'salt://send.sls', any: 'salt://any.sls']")
	r.write("states/send.sls", "id: {runner.event.send: [arg: [{{ data.text | json }}, {n: {{ salt.saltutil.runner('test.arg', [7]).args[0] }}}]]}")
	r.write("states/any.sls", "id: {runner.test.arg: [arg: [{{ data.text | json }}]]}")
	next := r.listen()
	r.fire("send", value.NewMap("text", "tag=other"))
	r.want(next("tag=other").Data.Get("n"), "7")
	r.fire("any", value.NewMap("text", "tag=other"))
	r.until("the refusal", func() bool { return strings.Contains(r.logs.String(), "give the arguments by name") })
}

func TestLocalReactionsObeyTheBlacklist(t *testing.T) {
	r := newRig(t, "{reactor: [go: ROOT/a.sls], publisher_acl_blacklist: {modules: [cmd.*]}}")
	r.write("a.sls", "{a: {local.cmd.run: [tgt: n]}, b: {local.test.ping: [tgt: 'role|web', tgt_type: grain, delimiter: '|']}}")
	r.minion("n", "role", "web")
	next := r.listen()
	r.fire("go", value.NewMap())
	job := next("salt/job/").Data
	r.want(value.NewList(job.Get("fun"), job.Get("user"), job.Get("minions")), "['test.ping', 'Reactor', ['n']]")
	r.until("the refusal", func() bool { return strings.Contains(r.logs.String(), "publisher_acl_blacklist") })
}
