// Package statetest runs state and execution functions in a test's own process,
// on a masterless host whose folders are scratch ones.
package statetest

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/grains"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/daemons/internal/render"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

// Host is a minion without a master. Its grains and pillar start nearly empty.
type Host struct {
	Env            *modules.Env
	States         *state.Table
	Grains, Pillar *value.Map
	Dir            string // an empty folder, for which $DIR stands in arguments
	FileRoot       string // salt:// of the environment base

	t testing.TB
}

// New returns a host with the common execution modules, and those given.
func New(t testing.TB, funcs []module.Module[*modules.Env], states []state.Module) *Host {
	t.Helper()
	root := t.TempDir()
	h := &Host{
		t: t, States: state.NewTable(states...), Dir: t.TempDir(), FileRoot: filepath.Join(root, "salt"),
		Grains: value.NewMap("id", "test"), Pillar: value.NewMap(),
	}
	h.Write(filepath.Join(root, "minion"), "")
	h.check(os.Mkdir(h.FileRoot, 0o755))
	cfg, err := config.LoadMinion(root, value.NewMap(
		"id", "test", "root_dir", root, "file_client", "local", "file_roots", value.NewMap("base", []string{h.FileRoot})))
	h.check(err)
	log := slog.New(slog.DiscardHandler)
	h.Env = &modules.Env{
		Opts: cfg.Opts, ConfigDir: root, Log: log, Funcs: modules.NewTable(funcs...), Python: pyhost.New(&cfg.Common, log),
		Grains: grains.Fixed{Map: h.Grains}, Pillar: func() *value.Map { return h.Pillar },
	}
	h.Env.Renderer, err = render.FromConfig(&cfg.Common, log)
	h.check(err)
	h.Env.Files, err = fileclient.Local(&cfg.Common, &cfg.FileServer, log)
	h.check(err)
	return h
}

func (h *Host) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// Write makes a file and the folders above it. A relative path is one of salt://.
func (h *Host) Write(path, content string) {
	h.t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(h.FileRoot, path)
	}
	h.check(os.MkdirAll(filepath.Dir(path), 0o755))
	h.check(os.WriteFile(path, []byte(content), 0o644))
}

// GiveAway makes paths below Dir another user's, and reports whether it could:
// only root can.
func (h *Host) GiveAway(names ...string) bool {
	h.t.Helper()
	if os.Geteuid() != 0 {
		return false
	}
	for _, name := range names {
		h.check(os.Lchown(filepath.Join(h.Dir, name), 4321, 4321))
	}
	return true
}

// Args reads a YAML mapping, such as "{name: $DIR/a, mode: 600}".
func (h *Host) Args(text string) *value.Map {
	h.t.Helper()
	v, err := yaml.Load([]byte(strings.ReplaceAll(text, "$DIR", h.Dir)))
	h.check(err)
	m, ok := v.(*value.Map)
	if !ok {
		h.t.Fatalf("%q is not a mapping", text)
	}
	return m
}

// Call calls an execution function with keyword arguments, as Args reads them.
func (h *Host) Call(fun, args string) (any, error) {
	h.t.Helper()
	return h.Env.Funcs.Call(h.t.Context(), h.Env, fun, nil, h.Args(args))
}

// Test runs a state as a test run does.
func (h *Host) Test(fun, args string) state.Result { return h.run(fun, args, true) }

// Apply runs a state, in a run of its own.
func (h *Host) Apply(fun, args string) state.Result { return h.run(fun, args, false) }

func (h *Host) run(fun, args string, test bool) state.Result {
	h.t.Helper()
	call := &state.Call{Env: h.Env.ForRun(), States: h.States, Low: h.Args(args), Test: test}
	return call.Run(h.t.Context(), fun, call.Low)
}

// Converge requires that a test run foresees a change, that a run makes one,
// and that another finds nothing to do. It returns the result of the change.
func (h *Host) Converge(fun, args string) state.Result {
	h.t.Helper()
	if r := h.Test(fun, args); r.Outcome != state.Pending {
		h.t.Fatalf("%s %s foresees no change: %v", fun, args, r.Fields(nil))
	}
	first := h.Apply(fun, args)
	if first.Outcome != state.Succeeded || first.Changes.Len() == 0 {
		h.t.Fatalf("%s %s made no change: %v", fun, args, first.Fields(nil))
	}
	if r := h.Apply(fun, args); r.Outcome != state.Succeeded || r.Changes.Len() > 0 {
		h.t.Fatalf("%s %s did not settle: %v", fun, args, r.Fields(nil))
	}
	return first
}
