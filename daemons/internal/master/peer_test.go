package master

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

func (r *rig) cachePillar(id string, pairs ...any) {
	r.check(r.store.PutData(r.ctx, store.Pillar, id, must(pack.Encode(value.NewMap(pairs...))), time.Now()))
}

func TestPeerPublish(t *testing.T) {
	r := newRig(t, "peer: {'web[0-9]': [test.*, publish.*, {ca: [x509.sign]}]}")
	web, ca, other := r.minion("web1"), r.minion("ca"), r.minion("web12")
	nextJob := ca.subscribe()
	for _, refused := range []struct {
		from     testMinion
		fun, tgt string
	}{
		{other, "test.ping", "ca"}, {web, "cmd.run", "ca"}, {web, "x509.sign", "*"}, {web, "x509.sign", "nobody"},
		{web, "publish.publish", "ca"}, {web, "test.ping,cmd.run", "ca"}, {web, "saltutil.find_job", "ca"},
	} {
		r.want(refused.from.call("minion_pub", "fun", refused.fun, "tgt", refused.tgt, "arg", []any{"", ""}), "{}")
	}
	jid := web.call("minion_pub", "fun", "x509.sign", "tgt", "ca", "arg", []any{"1", "days=2"}).(*value.Map).Text("jid")
	job := must(nextJob())
	r.want([]any{job.Text("jid") == jid, job.Get("id"), job.Get("arg")}, "[True, 'web1', [1, {'__kwarg__': True, 'days': 2}]]")
	other.call("_return", "jid", jid, "return", "forged")
	ca.call("_return", "jid", jid, "return", "certificate")
	r.want(web.call("pub_ret", "jid", jid), "{'ca': {'ret': 'certificate'}}")
	r.want(other.call("pub_ret", "jid", jid), "{}")
	r.want(web.call("pub_ret", "jid", r.ping().Map("load").Get("jid")), "{}")
	r.want(web.call("pub_ret", "jid", "../../etc/passwd"), "{}")
}

func TestPeerPublishAndWait(t *testing.T) {
	r := newRig(t, "peer: {'.*': [test.*]}")
	web, db := r.minion("web"), r.minion("db")
	nextJob, answer := db.subscribe(), make(chan any)
	go func() { answer <- web.call("minion_publish", "fun", "test.ping", "tgt", "db", "tmo", 30) }()
	db.call("_return", "jid", must(nextJob()).Get("jid"), "return", true)
	r.want(<-answer, "{'db': True}")
}

func TestPeersAndRunnersAreOffByDefault(t *testing.T) {
	r := newRig(t, "")
	web := r.minion("web")
	for _, cmd := range []string{"minion_pub", "minion_publish", "minion_runner"} {
		r.want(web.call(cmd, "fun", "test.ping", "tgt", "*", "arg", []any{}), "{}")
	}
}

func TestAMinionCannotGuessAtAnothersPillar(t *testing.T) {
	r := newRig(t, "{peer: {'.*': [test.ping]}, nodegroups: {guess: 'I@password:s*'}}")
	web, db := r.minion("web"), r.minion("db")
	r.cachePillar("db", "password", "secret")
	db.call("_mine", "data", value.NewMap("f", 1))
	for _, c := range [][2]string{{"pillar", "password:s*"}, {"pillar_pcre", "password:s.*"}, {"compound", "I@password:s*"}, {"compound", "J@password:s.*"}, {"nodegroup", "guess"}} {
		r.want(web.call("minion_pub", "fun", "test.ping", "tgt_type", c[0], "tgt", c[1]), "{}")
		r.want(web.call("_mine_get", "fun", "f", "tgt_type", c[0], "tgt", c[1]), "{}")
	}
	r.want(web.call("minion_pub", "fun", "test.ping", "tgt_type", "pillar", "tgt", "password:secret").(*value.Map).Get("minions"), "['db']")
	r.want(web.call("_mine_get", "fun", "f", "tgt_type", "pillar", "tgt", "password:secret"), "{'db': 1}")
}

func TestMine(t *testing.T) {
	r := newRig(t, "")
	web, db := r.minion("web", "role", "front"), r.minion("db")
	get := func(n testMinion, fun any) any { return n.call("_mine_get", "tgt", "*", "fun", fun) }
	only := func(tgt, kind string) *value.Map {
		return value.NewMap("__data__", "private", "__saltmine_acl__", 1, "allow_tgt", tgt, "allow_tgt_type", kind)
	}
	web.call("_mine", "data", value.NewMap("ip", 1))
	db.call("_mine", "data", value.NewMap("ip", 2, "key", only("role:front", "grain")))
	db.call("_mine", "data", value.NewMap("none", only("nobody", "glob"), "broken", only("(", "compound")))
	r.want(get(web, "ip"), "{'db': 2, 'web': 1}")
	r.want(get(web, "key,none,broken"), "{'key': {'db': 'private'}}")
	r.want(get(db, []any{"key"}), "{}")
	db.call("_mine_delete", "fun", "ip")
	r.want(get(web, "ip"), "{'web': 1}")
	db.call("_mine", "data", value.NewMap("ip", 3), "clear", true)
	web.call("_mine_flush")
	r.want(get(web, "ip,key"), "{'ip': {'db': 3}}")
}

func TestALongMineQueryEndsWithItsRequest(t *testing.T) {
	r := newRig(t, "")
	web, entries := r.minion("web"), value.NewMap()
	for i := range 100_000 {
		entries.Set(i, true)
	}
	web.call("_mine", "data", entries)
	ctx, cancel := context.WithTimeout(r.ctx, 300*time.Millisecond)
	defer cancel()
	if _, err := web.Call(ctx, "_mine_get", value.NewMap("tgt", "web", "fun", strings.Repeat("x,", 200_000))); err == nil {
		t.Error("the query ran to its end")
	}
}

func TestMineGetSetting(t *testing.T) {
	r := newRig(t, "mine_get: {'web.*': [network.*]}")
	web, db := r.minion("web"), r.minion("db")
	db.call("_mine", "data", value.NewMap("network.ip", 1, "secret", 2))
	r.want(web.call("_mine_get", "tgt", "*", "fun", "network.ip,secret"), "{'network.ip': {'db': 1}}")
	r.want(db.call("_mine_get", "tgt", "*", "fun", "network.ip"), "{}")
}
