package master

import (
	"strings"
	"testing"

	"github.com/brine/brine/framing/value"
)

func TestWheelTakesArgumentsInEachForm(t *testing.T) {
	r := newRig(t, "")
	r.minion("web").subscribe()
	r.minion("db")
	next := r.listen()
	for _, pairs := range [][]any{{"match", "w*"}, {"kwarg", value.NewMap("match", "w*")}, {"arg", value.NewList("w*")}} {
		reply := r.command("wheel", append(pairs, "fun", "key.name_match")...)
		data := reply.Map("data")
		r.want([]any{data.Get("fun"), data.Get("return"), data.Get("success")}, "['wheel.key.name_match', {'minions': ['web']}, True]")
		tag := "salt/wheel/" + data.Text("jid")
		r.want(reply.Text("tag"), "'"+tag+"'")
		r.want(next(tag+"/new").Data.Get("user"), "'"+r.superuser+"'")
		r.want(next(tag+"/ret").Data.Get("return"), "{'minions': ['web']}")
	}
	r.want(r.command("wheel", "fun", "minions.connected").Map("data").Get("return"), "['web']")
	failed := r.command("wheel", "fun", "file_roots.write").Map("data")
	r.want([]any{failed.Get("success"), failed.Get("return")},
		`[False, "Exception occurred in wheel file_roots.write: 'file_roots.write' is not available."]`)
}

func TestWheelKeepsSecretsFromEventsStoreAndLog(t *testing.T) {
	r := newRig(t, "")
	next := r.listen()
	var seen []any
	for _, pairs := range [][]any{{"password", "SECRET"}, {"kwarg", value.NewMap("token", "SECRET")}} {
		data := r.command("wheel", append(pairs, "fun", "key.gen_accept", "id_", "web")...).Map("data")
		if got := data.Map("return").Text("priv"); strings.Contains(got, "PRIVATE KEY") != (pairs[0] == "password") {
			t.Errorf("with %v the caller got %v", pairs, data)
		}
		seen = append(seen, next("salt/wheel/").Data, next("salt/wheel/").Data, must(r.store.Job(r.ctx, data.Text("jid"))).Load)
		for ret, err := range r.store.Returns(r.ctx, data.Text("jid")) {
			seen = append(seen, must(ret, err).Load)
		}
	}
	text := value.Repr(value.Of(seen)) + r.logs.String()
	for _, secret := range []string{"SECRET", "PRIVATE KEY", string(r.userKeys[r.superuser])} {
		if len(seen) != 8 || strings.Contains(text, secret) {
			t.Errorf("%s shows in these %d: %s", secret, len(seen), text)
		}
	}
}

func TestWheelNeedsAGrant(t *testing.T) {
	r := newRig(t, `publisher_acl: {daemon: ['.*', {'@wheel': [key.list_all, {key.delete: {kwargs: {match: 'web\d$'}}}]}]}`)
	r.minion("web1")
	r.minion("db")
	for _, c := range []struct {
		allowed bool
		pairs   []any
	}{
		{true, []any{"fun", "key.list_all"}},
		{false, []any{"fun", "config.values"}},
		{false, []any{"fun", "key.delete", "match", "db"}},
		{false, []any{"fun", "key.delete", "match", "web1", "kwarg", value.NewMap("match", "db")}},
		{true, []any{"fun", "key.delete", "match", "web1", "arg", value.NewList("db")}}, // and then fails to bind
		{true, []any{"fun", "key.delete", "match", "web1"}},
	} {
		if reply := r.command("wheel", r.as("daemon", c.pairs...)...); reply.Has("error") == c.allowed {
			t.Errorf("%v: %v", c.pairs, reply)
		}
	}
	r.want(r.command("wheel", "fun", "key.list", "match", "accepted").Map("data").Get("return"), "{'minions': ['db']}")
}
