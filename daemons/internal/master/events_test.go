package master

import (
	"strings"
	"testing"

	"github.com/brine/brine/framing/value"
)

func TestReservedTagsAreRefusedInEveryForm(t *testing.T) {
	r := newRig(t, "")
	web, next := r.minion("web"), r.listen()
	data := value.NewMap()
	for _, tag := range []string{
		"salt/job/1/publish", "salt/job/1/new", "salt/job/1/ret/web", "salt/job/1/prog/db/0", "salt/run/1/ret", "salt/wheel/1/new",
		"salt/key", "salt/auth", "salt/minion/db/start", "salt/beacon/db/load", "salt/presence/change", "minion/refresh/db",
		"salt/state_result/1/db/name", "salt/state_result/web/db/name",
		"key", "20260101000000000000", "mine\n\nsalt/key", strings.Repeat("x", maxTagBytes+1), "",
	} {
		web.call("_minion_event", "tag", tag, "data", data)
		web.call("_minion_event", "events", []any{value.NewMap("tag", tag, "data", data), value.NewMap("tag", tag)})
	}
	web.call("_minion_event", "pretag", "salt", "events", []any{value.NewMap("tag", "auth", "data", data)})
	r.want(next("").Tag, "'auth'") // the last one, without its prefix
}

func TestMinionEventsCarryTheSendersID(t *testing.T) {
	r := newRig(t, "")
	web, next := r.minion("web"), r.listen()
	for _, tag := range []string{"deploy/done", "salt/custom", "salt/minion/web/start", "salt/job/1/prog/web/0", "salt/state_result/1/web/name", "minion_start"} {
		web.call("_minion_event", "tag", tag, "data", value.NewMap("a", 1))
		e := next("")
		r.want([]any{e.Tag == tag, e.Data.Get("id"), e.Data.Get("data"), e.Data.Has("tok")}, "[True, 'web', {'a': 1}, False]")
	}
	web.call("_minion_event", "events", []any{value.NewMap("tag", "salt/beacon/web/load", "data", value.NewMap("id", "db"))})
	e := next("")
	r.want([]any{e.Data.Get("id"), e.Data.Get("claimed_id")}, "['web', 'db']")
}
