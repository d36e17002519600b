package runner

import (
	"context"
	"strings"

	"github.com/brine/brine/daemons/internal/catalog"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/framing/value"
)

// inPython gives a table the site's runners, and Python Salt's.
func inPython() pyhost.Extension[*Env] {
	return pyhost.Extension[*Env]{
		Kind: pyhost.Runners, Host: func(env *Env) *pyhost.Host { return env.Python },
		World: func(ctx context.Context, env *Env) *pyhost.World { return env.world(ctx) },
		Call: func(ctx context.Context, env *Env, f *pyhost.Function, args []any, kwargs *value.Map) (any, error) {
			job := module.Job(ctx)
			globals := value.NewMap("__jid__", job.Get("jid"), "__user__", job.Get("user"), "__tag__", Tag(job.Text("jid")))
			return f.Call(ctx, env.world(ctx), args, kwargs, globals)
		},
	}
}

func (env *Env) world(ctx context.Context) *pyhost.World {
	host, _ := env.host(ctx, catalog.Functions()) // without a renderer, the functions that need one say so
	w := host.World()
	w.Grains, w.Tables[pyhost.Runners] = nil, pyhost.Lend(env.Funcs, env)
	return w
}

// MayHave reports, without starting Python, whether there may be such a runner.
func (env *Env) MayHave(fun string) bool {
	_, builtIn := env.Funcs.Lookup(fun)
	mod, _, _ := strings.Cut(fun, ".")
	return builtIn || env.Python.MayHave(pyhost.Runners, mod)
}

// syncedKinds are in the order of sync_all.
const syncedKinds = "clouds modules states grains renderers returners output proxymodules runners wheel engines thorium queues pillar utils sdb " +
	"cache fileserver tops tokens serializers executors wrapper roster"

type syncArgs struct {
	Saltenv []string `salt:"saltenv" default:"base" doc:"The environments to look in: a list, or text with commas."`
	pyhost.Filters
}

func (a syncArgs) sync(ctx context.Context, env *Env, kinds ...string) (pyhost.Synced, error) {
	if env.Python == nil {
		return pyhost.Synced{}, module.Failf("Python code cannot be synced here")
	}
	saltenvs := strings.Split(strings.Join(a.Saltenv, ","), ",")
	return env.Python.Sync(ctx, env.Files(), pyhost.Sync{Kinds: kinds, Saltenvs: saltenvs, Filters: a.Filters})
}

func saltutilModule() module.Module[*Env] {
	funcs := []module.Function[*Env]{module.Func("sync_all", "Copy the site's Python code from the file server, and list what changed by kind.",
		func(ctx context.Context, env *Env, a syncArgs) (*value.Map, error) {
			synced, err := a.sync(ctx, env, strings.Fields(syncedKinds)...)
			return synced.Report(), err
		})}
	for kind := range strings.FieldsSeq(syncedKinds) {
		name := "sync_" + strings.Replace(kind, "tokens", "eauth_tokens", 1)
		funcs = append(funcs, module.Func(name, "As sync_all, for one kind of code. It fails if there is any that Brine does not run.",
			func(ctx context.Context, env *Env, a syncArgs) (any, error) {
				synced, err := a.sync(ctx, env, kind)
				if err != nil {
					return nil, err
				}
				return synced.Copied.Get(kind), synced.Refusal()
			}))
	}
	return module.New("saltutil", funcs...)
}
