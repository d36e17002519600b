package master

import (
	"strings"
	"testing"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/framing/value"
)

func (r *rig) returns(jid string) *value.Map {
	all := value.NewMap()
	for ret, err := range r.store.Returns(r.ctx, jid) {
		r.check(err)
		all.Set(ret.Minion, ret.Load.Get("return"))
	}
	return all
}

func TestAReturnIsStoredBeforeItIsAcknowledgedAndAnnouncedOnce(t *testing.T) {
	r := newRig(t, "")
	web, next := r.minion("web"), r.listen()
	jid := r.ping().Map("load").Text("jid")
	for _, result := range []string{"first", "resent"} {
		r.want(web.call("_return", "jid", jid, "return", result), "None")
		r.want(r.returns(jid), "{'web': 'first'}")
	}
	r.fire("salt/job/"+jid+"/ret/end", value.NewMap())
	e := next("salt/job/" + jid + "/ret/")
	r.want([]any{e.Data.Get("return"), e.Data.Get("id"), e.Data.Has("tok")}, "['first', 'web', False]")
	r.want(next("salt/job/"+jid+"/ret/").Data.Has("return"), "False")
}

func TestAReturnThatCannotBeStoredIsNotAcknowledged(t *testing.T) {
	r := newRig(t, "")
	web := r.minion("web")
	r.check(r.store.Close())
	if reply, err := web.Call(r.ctx, "_return", value.NewMap("jid", "1", "return", true)); err == nil {
		t.Errorf("acknowledged with %v", reply)
	}
	r.want(errorName(r.ping()), "'SaltMasterError'")
}

func TestTheStoreKeepsWhatTheBusTrims(t *testing.T) {
	r := newRig(t, "max_event_size: 1000")
	web, next := r.minion("web"), r.listen()
	big := strings.Repeat("x", 2000)
	web.call("_return", "jid", "req", "fun", "test.echo", "return", big)
	e := next("salt/job/")
	r.want(e.Data.Get("return"), "'VALUE_TRIMMED'")
	if got := r.returns(e.Data.Text("jid")).Text("web"); got != big {
		t.Errorf("stored %d bytes", len(got))
	}
}

func TestAMinionReturnsOnlyForItself(t *testing.T) {
	r := newRig(t, "")
	web := r.minion("web")
	r.want(web.call("_return", "jid", "1", "return", 1, "resource_id", "db"), "False")
	r.want(web.call("_return", "jid", "1/ret/db", "return", 1), "False")
	r.want(web.call("_return", "jid", "..", "return", 1), "False")
	if _, err := web.Call(r.ctx, "_syndic_return", value.NewMap("jid", "1", "return", value.NewMap("db", 1))); err == nil {
		t.Error("a syndic's return was acknowledged")
	}
	r.want(r.returns("1"), "{}")
}

func TestUnsignedReturnsCanBeRefused(t *testing.T) {
	r := newRig(t, "require_minion_sign_messages: true")
	r.want(r.minion("web").call("_return", "jid", "1", "return", 1), "False")
	r.want(r.minion("web").call("_return", "jid", "1", "return", 2, "sig", "forged"), "False")
	signer := testMinion{must(channel.NewClient(channel.ClientConfig{ID: "web", Key: minionKey, SignRequests: true}, r)), r}
	r.want(signer.call("_return", "jid", "1", "return", 3), "None")
	r.want(r.returns("1"), "{'web': 3}")
}

func TestFailedStatesFireEvents(t *testing.T) {
	r := newRig(t, "")
	web, next := r.minion("web"), r.listen()
	web.call("_return", "jid", "1", "fun", "state.sls", "retcode", 2, "return", value.NewMap(
		"cmd_|-a_|-a_|-run", value.NewMap("result", true), "pkg_|-b_|-b_|-installed", value.NewMap("result", false)))
	r.want(next("pkg.installed").Data.Get("retcode"), "2")
	r.want(next("salt/job/1/sub/web/error/state.sls").Data.Get("return"), "'Error: pkg.installed'")
}
