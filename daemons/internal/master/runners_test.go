package master

import (
	"fmt"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/framing/value"
)

// runnerReturn runs a runner in the master and returns its return.
func (r *rig) runnerReturn(fun string, arg ...any) any {
	return r.run(r.ctx, fun, arg, nil, "test").Get("return")
}

func TestRunnerCommandIsAnsweredAtOnceAndRecordedWithoutCredentials(t *testing.T) {
	r := newRig(t, "")
	next := r.listen()
	for _, kwarg := range []*value.Map{
		value.NewMap("arg", []any{"a=1"}, "kwarg", value.NewMap()),
		value.NewMap("a", 1, "password", "hunter2", "token", "t"),
	} {
		reply := r.command("runner", "fun", "test.arg", "kwarg", kwarg, "user", "sudo_ann")
		r.want(next(reply.Text("tag")+"/new").Data.Get("fun_args"), "[{'a': 1}]")
		r.want(next(reply.Text("tag")+"/ret").Data.Get("return"), "{'args': [], 'kwargs': {'a': 1}}")
		stored := r.run(r.ctx, "jobs.lookup_jid", []any{reply.Get("jid")}, nil, "test").Map("return").Map("m")
		stored.Delete("_stamp")
		r.want(stored, fmt.Sprintf("{'fun': 'runner.test.arg', 'jid': '%s', 'user': 'sudo_ann', 'fun_args': [{'a': 1}], "+
			"'return': {'args': [], 'kwargs': {'a': 1}}, 'success': True}", reply.Get("jid")))
	}
	r.want(errorName(r.command("runner", "fun", "no.such")), "'CommandExecutionError'")
}

func TestRunnerCommandIsHeldToGrants(t *testing.T) {
	r := newRig(t, "publisher_acl: {daemon: ['.*', '@jobs', {'@runner': [{test.arg: {kwargs: {a: ok}}}]}]}")
	call := func(fun string, arg ...any) string {
		kwarg := value.NewMap("arg", arg, "kwarg", value.NewMap())
		return errorName(r.command("runner", r.as("daemon", "fun", fun, "kwarg", kwarg)...))
	}
	r.want([]string{call("jobs.list_jobs"), call("test.arg", "a=ok")}, "['', '']")
	for _, refused := range []string{call("salt.cmd", "test.ping"), call("test.arg", "a=ok", "a=bad")} {
		r.want(refused, "'UserAuthenticationError'")
	}
}

// The rig's own shutdown shows that the waiting runners are cancelled.
func TestRunnersBeyondTheQueueAreRefused(t *testing.T) {
	r := newRig(t, "{runner_workers: 1, runner_returns: false}")
	next := r.listen()
	sleep := func() *value.Map { return r.command("runner", "fun", "test.sleep", "arg", []any{3600}) }
	next(sleep().Text("tag") + "/new")
	for range queueLength {
		r.want(errorName(sleep()), "''")
	}
	r.want(errorName(sleep()), "'SaltMasterError'")
}

func TestPeerRun(t *testing.T) {
	r := newRig(t, "peer_run: {'web[0-9]': [test.arg]}")
	web, other := r.minion("web1"), r.minion("web12")
	r.want(web.call("minion_runner", "fun", "test.arg", "arg", []any{"1", "a=b"}), "{'args': [1], 'kwargs': {'a': 'b'}}")
	r.want(web.call("minion_runner", "fun", "jobs.list_jobs", "arg", []any{}), "{}")
	r.want(other.call("minion_runner", "fun", "test.arg", "arg", []any{}), "{}")
}

func TestRunnersInTheMasterReachItsMinions(t *testing.T) {
	r := newRig(t, "")
	web := r.minion("web")
	r.minion("w*")
	nextJob, answer := web.subscribe(), make(chan any)
	r.want(r.runnerReturn("manage.present", "show_ip=True"), "{'web': '127.0.0.1'}")
	r.want(r.runnerReturn("manage.not_present"), "['w*']")
	go func() { answer <- r.runnerReturn("salt.execute", "web", "test.echo", "timeout=60") }()
	web.call("_return", "jid", must(nextJob()).Get("jid"), "return", "hi")
	r.want(<-answer, "{'web': 'hi'}")

	r.want(r.runnerReturn("manage.down", true, []any{"w*"}, "list", 0.01, 0.01), "['w*']")
	r.want(must(r.roster.Keys.List(pki.Accepted)), "['web']")
}

func TestPillarsAndRunnersReachEachOther(t *testing.T) {
	r := newRig(t, "")
	r.write("pillar/top.sls", "base: {'*': [a]}")
	r.write("pillar/a.sls", "a: {{ salt['saltutil.runner']('test.arg', arg=[7]).args[0] }}")
	r.want(r.runnerReturn("salt.cmd", "pillar.get", "a", "with_pillar=True"), "7")
}

func TestStoredReturnsArePagedAndKeptToTheirPublisher(t *testing.T) {
	r := newRig(t, "publisher_acl: {daemon: [test.ping]}")
	a, b := r.minion("a"), r.minion("b")
	own, others := r.ping(r.as("daemon")...).Map("load").Get("jid"), r.ping().Map("load").Get("jid")
	a.call("_return", "jid", own, "return", strings.Repeat("x", storedPageBytes))
	b.call("_return", "jid", own, "return", true)
	ask := func(jid any, minions ...any) *value.Map {
		return r.command("job_returns", r.as("daemon", "jid", jid, "minions", minions)...)
	}
	page := ask(own, "none", "a", "b")
	r.want([]any{page.Get("searched"), page.Map("returns").Len(), len(page.Map("returns").Map("a").Text("return"))}, "[2, 1, 4194304]")
	r.want(ask(own, "b").Map("returns").Map("b").Get("return"), "True")
	r.want(errorName(ask(others, "a")), "'AuthorizationError'")
	r.want(errorName(r.command("job_returns", "key", "guess", "jid", own, "minions", []any{"a"})), "'AuthenticationError'")
}
