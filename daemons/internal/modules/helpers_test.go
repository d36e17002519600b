package modules

import (
	"context"
	"flag"
	"io/fs"
	"log/slog"
	"net/netip"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/grains"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

var update = flag.Bool("update", false, "rewrite the generated files")

func TestMain(m *testing.M) {
	leakcheck.Main(m, goleak.IgnoreAnyFunction("github.com/dlclark/regexp2/v2.runClock"))
}

const testJid = "20000101000000000000"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func loadYAML(path string) any { return must(yaml.Load(must(os.ReadFile(path)))) }

// noDNS is a resolver that knows no names.
type noDNS struct{}

func (noDNS) LookupCNAME(context.Context, string) (string, error)  { return "", fs.ErrNotExist }
func (noDNS) LookupAddr(context.Context, string) ([]string, error) { return nil, fs.ErrNotExist }
func (noDNS) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return nil, fs.ErrNotExist
}

type fakeJobs struct {
	running []*value.Map
	killed  []string
}

func (j *fakeJobs) Running() []*value.Map { return j.running }
func (j *fakeJobs) Kill(jid string) bool {
	j.killed = append(j.killed, jid)
	return true
}

// newEnv returns the minion that testdata describes, without a master.
func newEnv(t *testing.T) *Env {
	t.Setenv("SHELL", "/bin/sh")
	pillar := loadYAML("testdata/pillar.yaml").(*value.Map)
	env := &Env{
		Opts: loadYAML("testdata/minion.yaml").(*value.Map), ConfigDir: t.TempDir(),
		Log: slog.New(slog.DiscardHandler), Funcs: NewTable(), Jobs: &fakeJobs{},
		Pillar: func() *value.Map { return pillar },
		CompilePillar: func(_ context.Context, req PillarRequest) (*value.Map, error) {
			return data.Merge(pillar, req.Override, "smart", "", false)
		},
	}
	set := grains.New(grains.Config{Opts: env.Opts, ConfigDir: env.ConfigDir, Log: env.Log, Resolver: noDNS{}})
	env.Grains = set
	env.RefreshGrains = func(context.Context) error {
		set.Refresh(env.Opts)
		return nil
	}
	return env
}

func runJob(ctx context.Context, env *Env, fun string, arg ...any) module.Result {
	job := value.NewMap("jid", testJid, "fun", fun, "arg", value.NewList(arg...), "ret", "")
	return env.Funcs.Run(ctx, env, fun, job.List("arg"), job)
}

// call calls a function as a template would.
func call(t *testing.T, env *Env, fun string, arg ...any) any {
	t.Helper()
	positional, kwargs := args.Split(value.NewList(arg...).Items)
	ret, err := env.Funcs.Call(t.Context(), env, fun, positional, kwargs)
	if err != nil {
		t.Fatalf("%s: %v", fun, err)
	}
	return ret
}

func wantRepr(t *testing.T, got any, want string) {
	t.Helper()
	if value.Repr(got) != want {
		t.Errorf("got %s, want %s", value.Repr(got), want)
	}
}

func wantFailure(t *testing.T, res module.Result, text string) {
	t.Helper()
	if res.Success || res.Retcode == 0 || !strings.Contains(value.Str(res.Return), text) {
		t.Errorf("got %v, want a failure that says %q", res.Fields(), text)
	}
}
