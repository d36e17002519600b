package minionself

import (
	"context"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/grains"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/state/statetest"
	"github.com/brine/brine/framing/value"
)

// newHost returns a host with live grains, of which the configuration fixes one.
func newHost(t *testing.T) *statetest.Host {
	h := statetest.New(t, nil, States())
	h.Env.Opts.Set("grains", value.NewMap("fixed", "yes"))
	live := grains.New(grains.Config{Opts: h.Env.Opts, ConfigDir: h.Env.ConfigDir, Log: h.Env.Log})
	h.Env.Grains = live
	h.Env.RefreshGrains = func(context.Context) error {
		live.Refresh(h.Env.Opts)
		return nil
	}
	return h
}

func TestGrainStatesSettle(t *testing.T) {
	h := newHost(t)
	for _, step := range [][3]string{
		{"grains.present", "{name: 'a.b', value: 0, delimiter: .}", "{'b': 0}"},
		{"grains.append", "{name: 'a:b', value: [1, 2], convert: true}", "{'b': [0, 1, 2]}"},
		{"grains.list_present", "{name: 'a:b', value: [2, 3, 3]}", "{'b': [0, 1, 2, 3]}"},
		{"grains.list_absent", "{name: 'a:b', value: [1, 9]}", "{'b': [0, 2, 3]}"},
		{"grains.absent", "{name: 'a:b', force: true}", "{'b': None}"},
		{"grains.absent", "{name: 'a:b', destructive: true}", "{}"},
	} {
		h.Converge(step[0], step[1])
		stored, err := grains.ReadFile(h.Env.ConfigDir)
		if got := value.Repr(stored.Get("a")); got != step[2] {
			t.Fatalf("%s %s stored %s, %v", step[0], step[1], got, err)
		}
	}
}

func TestAGrainThatCannotChangeFailsItsState(t *testing.T) {
	h := newHost(t)
	for fun, args := range map[string]string{"grains.present": "{name: fixed, value: other}", "grains.absent": "{name: kernel, destructive: true}"} {
		if r := h.Apply(fun, args); r.Outcome != state.Failed || !strings.Contains(r.Comment, "is still") {
			t.Errorf("%s gave %v", fun, r.Fields(nil))
		}
	}
}

func TestEventsAreSentOnlyForReal(t *testing.T) {
	h := newHost(t)
	var sent []string
	h.Env.Master = func(_ context.Context, _ string, load *value.Map) (any, error) {
		sent = append(sent, load.Text("tag")+load.Map("data").String())
		return true, nil
	}
	h.Test("event.send", "{name: test}")
	h.Apply("event.wait", "{name: waiting}")
	h.Apply("event.mod_watch", "{name: watched, sfun: wait}")
	r := h.Apply("event.send", "{name: sent, data: {a: 1}, b: 2, with_grains: false}")
	if got := strings.Join(sent, " "); got != "watched{'sfun': 'wait'} sent{'b': 2, 'a': 1}" || r.Changes.Text("tag") != "sent" {
		t.Errorf("sent %s, with the result %v", got, r.Fields(nil))
	}
}
