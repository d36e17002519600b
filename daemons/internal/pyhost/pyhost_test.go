package pyhost

import (
	"context"
	"fmt"
	"log/slog"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

type rig struct {
	*Host
	t     *testing.T
	world *World
	file  string
}

// newRig returns a host whose one module, m, has a source.
func newRig(t *testing.T, source string, settings ...any) *rig {
	dir := t.TempDir()
	cfg, err := config.LoadMinion(dir, value.NewMap(append(settings, "id", "web", "root_dir", dir, "module_dirs", value.NewList(dir))...))
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{New(&cfg.Common, slog.New(slog.DiscardHandler)), t, &World{Opts: cfg.Opts}, filepath.Join(dir, "m.py")}
	if err := os.WriteFile(r.file, []byte("import os, sys, time\n"+source), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if left := len(r.slots); left > 0 {
			t.Errorf("%d children have not ended", left)
		}
	})
	return r
}

func (r *rig) call(ctx context.Context, fun string, args ...any) (any, error) {
	ctx, end := Begin(ctx)
	defer end()
	f, err := r.Find(ctx, r.world, Modules, "m."+fun, true)
	if err != nil {
		return nil, err
	}
	return f.Call(ctx, r.world, args, nil, nil)
}

func (r *rig) wantFailure(ctx context.Context, want, fun string, args ...any) {
	r.t.Helper()
	if got, err := r.call(ctx, fun, args...); err == nil || !strings.Contains(err.Error(), want) {
		r.t.Errorf("%s gives %.100v and %.300v, not a failure with %q", fun, got, err, want)
	}
}

// lend makes __salt__ lead to one function, whatever its name.
func (r *rig) lend(f func(context.Context, []any) (any, error)) {
	r.world.Tables = map[Kind]Table{Modules: {
		Find: func(context.Context, string) (*module.Signature, any, error) { return &module.Signature{}, nil, nil },
		Call: func(ctx context.Context, _ string, args []any, _ *value.Map, _ bool) (any, error) {
			return f(ctx, args)
		},
	}}
}

func TestValuesCrossUnchanged(t *testing.T) {
	r := newRig(t, "def echo(v):\n    print('noise')\n    return v, type(v).__name__\n")
	ctx, end := Begin(t.Context())
	defer end()
	for kind, v := range map[string]any{
		"NoneType": nil, "bool": true, "int": new(big.Int).Lsh(big.NewInt(1), 80), "float": 1e300, "str": "é\n\x00🍵", "bytes": []byte("\xff\n"),
		"tuple": value.Tuple{int64(1), value.NewList()}, "datetime": time.Date(2020, 2, 29, 1, 2, 3, 4000, time.UTC),
		"dict": value.NewMap("z", value.NewMap(tagKey, value.NewList("bytes", "")), 1, nil, "a", 2),
	} {
		if got, err := r.call(ctx, "echo", v); err != nil || value.Repr(got) != value.Repr(value.Tuple{v, kind}) {
			t.Errorf("%s came back as %s, %v", value.Repr(v), value.Repr(got), err)
		}
	}
}

func TestASessionSharesOneChildThatEndsWithIt(t *testing.T) {
	r := newRig(t, "def pid(depth):\n    return __salt__['any.thing'](depth - 1) if depth else os.getpid()\n", "python_max_children", 1)
	r.lend(func(ctx context.Context, args []any) (any, error) { return r.call(ctx, "pid", args...) })
	ctx, end := Begin(t.Context())
	first, err := r.call(ctx, "pid", int64(0))
	nested, nestedErr := r.call(ctx, "pid", int64(3))
	end()
	if err != nil || nestedErr != nil || first != nested {
		t.Fatalf("the processes are %v and %v: %v, %v", first, nested, err, nestedErr)
	}
	if _, err := os.Stat(fmt.Sprint("/proc/", first)); err == nil {
		t.Error("the child outlives its session")
	}
}

func TestAWildChildFailsOneCall(t *testing.T) {
	r := newRig(t, `def fine(): return 1
def exit(): sys.stderr.write("last words"); sys.stderr.flush(); os._exit(3)
def raises(): 1 / 0
def garbles(): os.write(4, b"{]\n")
def floods():
    while True: print("x" * 1000)
def huge(): return "x" * 2000000
def circular():
    v = []; v.append(v); return v
`, "max_request_size", 1<<20, "max_command_output", 1<<20)
	ctx, end := Begin(t.Context())
	defer end()
	for fun, want := range map[string]string{
		"exit": "exited with status 3 before it answered: last words", "raises": "ZeroDivisionError", "garbles": "sent what cannot be read",
		"floods": "more than max_command_output", "huge": "more than max_request_size", "circular": "RecursionError",
	} {
		r.wantFailure(ctx, want, fun)
		if got, err := r.call(ctx, "fine"); got != int64(1) {
			t.Errorf("after %s, the next call gives %v, %v", fun, got, err)
		}
	}
}

func TestAChildEndsWithItsJobOrItsTime(t *testing.T) {
	r := newRig(t, "def hang():\n    __salt__['any.thing']()\n    time.sleep(600)\n")
	ctx, kill := context.WithCancel(t.Context())
	r.lend(func(context.Context, []any) (any, error) { kill(); return nil, nil })
	r.wantFailure(ctx, "canceled", "hang")
	r.cfg.PythonTimeout = 300 * time.Millisecond
	r.wantFailure(t.Context(), "killed after python_timeout", "hang")
}

func TestChildrenAtTheirLimit(t *testing.T) {
	r := newRig(t, "def wait(): return __salt__['any.thing']()\n", "python_max_children", 2)
	entered, leave := make(chan struct{}, 3), make(chan struct{})
	r.lend(func(context.Context, []any) (any, error) { entered <- struct{}{}; <-leave; return true, nil })
	var calls sync.WaitGroup
	wait := func() {
		if got, err := r.call(t.Context(), "wait"); got != true {
			t.Error(got, err)
			entered <- struct{}{}
		}
	}
	for range 2 {
		calls.Go(wait)
		<-entered
	}
	hurried := *r.cfg
	hurried.PythonTimeout = time.Millisecond
	third := rig{&Host{cfg: &hurried, log: r.log, slots: r.slots, outlines: r.outlines}, t, r.world, r.file}
	third.wantFailure(t.Context(), "all 2 Python processes that python_max_children allows stayed busy", "wait")
	calls.Go(wait) // one with patience gets its turn
	close(leave)
	calls.Wait()
}

func TestOnlyTrustedCodeAndOwnFunctionsRun(t *testing.T) {
	r := newRig(t, "from os.path import basename\ndef own(): return 1\ndef _private(): pass\n")
	for _, fun := range []string{"basename", "_private", "os"} {
		r.wantFailure(t.Context(), "is not available", fun, "a")
	}
	t.Chdir(t.TempDir())
	if err := os.WriteFile("json.py", []byte("raise SystemExit('planted')"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := r.call(t.Context(), "own"); got != int64(1) {
		t.Errorf("beside a stranger's json.py: %v, %v", got, err)
	}
	if err := os.Chmod(r.file, 0o666); err != nil {
		t.Fatal(err)
	}
	r.wantFailure(t.Context(), "every user may write to "+r.file, "own")
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	newRig(t, "def f(): pass", "python_executable", "/no/python").wantFailure(t.Context(), "python_executable cannot be run", "f")
	newRig(t, "import no_such_library").wantFailure(t.Context(), "No module named 'no_such_library'", "f")
	newRig(t, "def __virtual__(): return False, 'no tool'").wantFailure(t.Context(), "__virtual__ returned False: no tool", "f")
}

func TestStandsInAgreesWithTheChild(t *testing.T) {
	bare := filepath.Join(t.TempDir(), "python") // without installed packages, and so without Salt
	if err := os.WriteFile(bare, []byte("#!/bin/sh\nHOME=/nonexistent PYTHONPATH= exec python3 -S \"$@\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	r := newRig(t, "import pkgutil\ndef has(name):\n    try: return bool(pkgutil.resolve_name(name))\n    except (ImportError, AttributeError): return False\n", "python_executable", bare)
	ctx, end := Begin(t.Context())
	defer end()
	for _, name := range append(StandIns(), "salt.utils.json.load", "salt.utils.json.loads", "salt.utils.json.find_json", "salt.utils.network.is_ipv6",
		"salt.exceptions.SaltCloudConfigError", "salt.exceptions.Absent", "salt.utils.cloud", "salt.client.LocalClient") {
		if got, err := r.call(ctx, "has", name); got != StandsIn(name) {
			t.Errorf("%s: the child says %v, %v", name, got, err)
		}
	}
}
