package git

import (
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/state/statetest"
	"github.com/brine/brine/framing/value"
)

func newHost(t *testing.T) *statetest.Host {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", t.TempDir()+"/config")
	return statetest.New(t, Functions(), States())
}

func wantFailure(t *testing.T, r state.Result, part string) {
	t.Helper()
	if r.Outcome != state.Failed || !strings.Contains(r.Comment, part) {
		t.Errorf("want a failure with %q, got %v", part, r.Fields(nil))
	}
}

func TestSettingsConverge(t *testing.T) {
	h := newHost(t)
	h.Converge("git.config_set", `{name: a.one, value: "--list\nmore ", global: true}`)
	h.Converge("git.config_set", `{name: a.two, multivar: "x,y,z", global: true}`)
	wantFailure(t, h.Apply("git.config_unset", `{name: a.two, global: true}`), "a.two (x, y, z)")
	wantFailure(t, h.Apply("git.config_set", `{name: --edit, value: x, global: true}`), "Failed to set global key")
	wantFailure(t, h.Apply("git.config_set", `{name: a.b, value: x, repo: $DIR}`), "git repository")
	h.Converge("git.config_unset", `{name: a.two, value_regex: y, global: true}`)
	r := h.Converge("git.config_unset", `{name: 'a\..*', all: true, global: true}`)
	if got, want := value.Repr(r.Changes), `{'a.one': ['--list\nmore '], 'a.two': ['x', 'z']}`; got != want {
		t.Errorf("removed %s, want %s", got, want)
	}
}
