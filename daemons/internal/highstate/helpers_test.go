package highstate

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/fileserver"
	"github.com/brine/brine/daemons/internal/jid"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/render"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type fixedGrains struct{ *value.Map }

func (g fixedGrains) All(context.Context) *value.Map               { return g.Map }
func (g fixedGrains) Having(context.Context, ...string) *value.Map { return g.Map }

// rig is a minion whose master's file server is in the same process.
type rig struct {
	t    testing.TB
	env  *modules.Env
	host *host

	pillar     *value.Map // what the master would compile
	masterTops *value.Map
	hold       chan struct{} // the state probe.held waits for a value from it

	mu      sync.Mutex
	asked   map[string]int // by command and path
	applied []string
}

// newRig takes the two sides' settings, and files whose paths begin with their environment.
func newRig(t testing.TB, master, minion string, files map[string]string) *rig {
	root, log := t.TempDir(), slog.New(slog.DiscardHandler)
	write := func(name, text string) {
		path := filepath.Join(root, name)
		must(0, os.MkdirAll(filepath.Dir(path), 0o700))
		must(0, os.WriteFile(path, []byte(text), 0o600))
	}
	for name, text := range files {
		write(name, text)
	}
	write("master", fmt.Sprintf("root_dir: %s\nfile_roots: {base: [%[1]s/base], dev: [%[1]s/dev]}\n%s", root, master))
	write("minion", fmt.Sprintf("root_dir: %s\nid: web\n%s", root, minion))
	theirs, ours := must(config.LoadMaster(root, nil)), must(config.LoadMinion(root, nil))
	commands := must(fileserver.New(&theirs.Common, &theirs.FileServer, filepath.Join(root, "served"), log)).Commands()

	r := &rig{t: t, pillar: value.NewMap(), masterTops: value.NewMap(), hold: make(chan struct{}), asked: map[string]int{}}
	ask := func(ctx context.Context, cmd string, load *value.Map) (any, error) {
		r.mu.Lock()
		r.asked[strings.TrimSpace(cmd+" "+load.Text("path"))]++
		r.mu.Unlock()
		if cmd == "_master_tops" {
			return r.masterTops, nil
		}
		return commands[cmd](ctx, load)
	}
	r.env = &modules.Env{
		Opts: ours.Opts, Log: log, Grains: fixedGrains{ours.Grains}, Master: ask,
		Files: fileclient.New(ask, ours.CacheDir), Renderer: must(render.FromConfig(&ours.Common, log)),
		CompilePillar: func(_ context.Context, req modules.PillarRequest) (*value.Map, error) {
			return data.Merge(r.pillar, req.Override, "smart", "", false)
		},
	}
	r.restart()
	return r
}

// restart gives the rig the functions of a new process.
func (r *rig) restart() {
	states := r.states()
	r.host = newHost(func() *state.Table { return states })
	r.env.Funcs = modules.NewTable(r.host.modules()...)
}

// sibling returns another process of the same minion.
func (r *rig) sibling() *rig {
	env := *r.env
	other := &rig{t: r.t, env: &env}
	other.restart()
	return other
}

func (r *rig) states() *state.Table {
	type args struct {
		Name string `salt:"name,required"`
	}
	probe := func(name string, act func(context.Context, *state.Call, string) (any, error)) state.Function {
		return state.Func(name, "", func(_ context.Context, c *state.Call, a args) (state.Plan, error) {
			return state.Change("would", nil, func(ctx context.Context) (state.Result, error) {
				r.mu.Lock()
				r.applied = append(r.applied, a.Name)
				r.mu.Unlock()
				said, err := act(ctx, c, a.Name)
				return state.Result{Comment: value.Str(said)}, err
			})
		})
	}
	return state.NewTable(state.NewModule("probe",
		probe("ok", func(context.Context, *state.Call, string) (any, error) { return "", nil }),
		probe("fails", func(context.Context, *state.Call, string) (any, error) { return "", os.ErrInvalid }),
		probe("pillar", func(_ context.Context, c *state.Call, _ string) (any, error) { return c.Pillar(), nil }),
		probe("nests", func(ctx context.Context, c *state.Call, sls string) (any, error) {
			return c.Funcs.Call(ctx, c.Env, "state.sls", []any{sls}, nil)
		}),
		probe("held", func(ctx context.Context, _ *state.Call, _ string) (any, error) {
			select {
			case <-r.hold:
			case <-ctx.Done():
			}
			return "", ctx.Err()
		})))
}

// job runs a function with arguments as they are typed.
func (r *rig) job(ctx context.Context, fun string, words ...string) module.Result {
	arg := args.Join(args.Parse(words, nil))
	return r.env.Funcs.Run(ctx, r.env, fun, arg, value.NewMap("jid", jid.New(), "fun", fun))
}

// want runs a line, split at spaces, and checks its return code and a part of its return.
func (r *rig) want(line string, code int, part string) {
	r.t.Helper()
	words := strings.Fields(line)
	got := r.job(r.t.Context(), words[0], words[1:]...)
	if got.Retcode != code || !strings.Contains(value.Str(got.Return), part) {
		r.t.Errorf("%s: got %d, %s\nwant %d, %s", line, got.Retcode, value.Str(got.Return), code, part)
	}
}

// wantApplied checks the names of the states applied since it was last called.
func (r *rig) wantApplied(want string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := strings.Join(r.applied, " "); got != want {
		r.t.Errorf("applied %q, want %q", got, want)
	}
	r.applied = nil
}

func (r *rig) until(done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Microsecond) {
		if time.Now().After(deadline) {
			r.t.Fatal("gave up waiting")
		}
	}
}
