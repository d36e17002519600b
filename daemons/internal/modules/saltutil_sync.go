package modules

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/framing/value"
)

// The kinds of custom code, in the order of sync_all. Only a minion without a master syncs the local ones.
const (
	syncedKinds = "clouds beacons modules states sdb grains renderers returners output utils log_handlers executors proxymodules engines thorium serializers matchers resources"
	localKinds  = "tops pillar wrapper"
)

func saltutilSyncModule() module.Module[*Env] {
	funcs := []module.Function[*Env]{
		module.Func("sync_all", "Copy the site's Python code from the file server, and list what changed by kind.", saltutilSyncAll),
		module.Func("refresh_modules", "As sys.reload_modules.", reloadModules[anyKeywords]),
		module.Func("clear_cache", "Remove the cached copies of the file server's files and of downloads.", saltutilClearCache),
		module.Func("runner", "Call a runner. Only what the master itself renders can.", saltutilRunner),
		module.Func("wheel", "Fail, since a minion cannot call wheel functions.", func(context.Context, *Env, struct {
			Name string `salt:"name,required" doc:"The wheel function."`
			Args []any  `salt:"args,varargs"`
			anyKeywords
		}) (any, error) {
			return nil, module.Failf("saltutil.wheel is not supported; use salt-key or the API on the master")
		}),
	}
	for _, kind := range SyncedKinds(true) {
		f := module.Func("sync_"+kind, "As sync_all, for one kind of code. It fails if there is any that Brine does not run.",
			func(ctx context.Context, env *Env, a syncArgs) (any, error) { return a.syncKind(ctx, env, kind) })
		const lists = " extmod_whitelist extmod_blacklist"
		switch kind {
		case "grains", "pillar":
		case "sdb":
			f = f.Positional("saltenv" + lists)
		case "engines", "matchers", "proxymodules", "thorium":
			f = f.Positional("saltenv refresh"+lists).Default("refresh", false)
		default:
			f = f.Positional("saltenv refresh" + lists)
		}
		funcs = append(funcs, f)
	}
	return module.New("saltutil", funcs...)
}

type syncArgs struct {
	Saltenv commaList `salt:"saltenv" doc:"The environments to look in; by default those that the top file assigns, or else base."`
	Refresh bool      `salt:"refresh" default:"true" doc:"For all, grains and pillar: collect the grains and compile the pillar again."`
	pyhost.Filters
	_ any `salt:"clean_pillar_cache,unsupported" default:"false"`
}

// SyncedKinds returns the kinds of code that sync_all covers, with or without a master.
func SyncedKinds(masterless bool) []string {
	if masterless {
		return strings.Fields(syncedKinds + " " + localKinds)
	}
	return strings.Fields(syncedKinds)
}

// SyncPython syncs the site's code, and logs what it leaves.
func (e *Env) SyncPython(ctx context.Context, s pyhost.Sync) (pyhost.Synced, error) {
	client, err := e.files()
	if err != nil {
		return pyhost.Synced{}, err
	} else if e.Python == nil {
		return pyhost.Synced{}, lacks("a folder for Python code")
	}
	synced, err := e.Python.Sync(ctx, client, s)
	if len(synced.Unrun) > 0 {
		e.Log.Warn("Brine does not run these kinds of Python code, so they were not synced", "files", strings.Join(synced.Unrun, ", "))
	}
	return synced, err
}

func saltutilSyncAll(ctx context.Context, env *Env, a syncArgs) (*value.Map, error) {
	synced, err := a.sync(ctx, env, SyncedKinds(env.Master == nil), true)
	return synced.Report(), err
}

func (a syncArgs) syncKind(ctx context.Context, env *Env, kind string) (any, error) {
	if kind == "pillar" && env.Master != nil {
		return nil, module.Failf("Pillar modules can only be synced to masterless minions")
	}
	synced, err := a.sync(ctx, env, []string{kind}, kind == "grains" || kind == "pillar")
	return synced.Copied.Get(kind), cmp.Or(err, synced.Refusal())
}

func (a syncArgs) sync(ctx context.Context, env *Env, kinds []string, refreshes bool) (synced pyhost.Synced, err error) {
	if len(a.Saltenv) == 0 {
		if a.Saltenv, err = assignedEnvs(ctx, env); err != nil {
			return synced, err
		}
	}
	synced, err = env.SyncPython(ctx, pyhost.Sync{Kinds: kinds, Saltenvs: a.Saltenv, Filters: a.Filters})
	if err == nil && refreshes && a.Refresh && env.RefreshGrains != nil {
		_, err = saltutilRefreshGrains(ctx, env, refreshGrainsArgs{RefreshPillar: true})
	}
	return synced, err
}

// assignedEnvs returns the environments in which the top file names this minion.
// On the master it is base, since the saltenv there may be a minion's word.
func assignedEnvs(ctx context.Context, env *Env) ([]string, error) {
	base := []string{"base"}
	if env.OnMaster() {
		return base, nil
	} else if own := env.Opts.Text("saltenv"); own != "" {
		return []string{own}, nil
	}
	client, err := env.files()
	if err != nil {
		return nil, err
	}
	served, err := client.Envs(ctx)
	if _, ok := env.Funcs.Lookup("state.show_top"); !ok || err != nil || slices.Equal(served, base) {
		return base, err
	}
	top, err := env.Funcs.Call(ctx, env, "state.show_top", nil, value.NewMap("concurrent", true, "force", true))
	assigned, ok := top.(*value.Map)
	if err != nil {
		return nil, err
	} else if !ok {
		return nil, module.Failf("Unable to render top file(s): %s", value.Str(top))
	} else if assigned.Len() == 0 {
		return base, nil
	}
	return texts(assigned.Keys()), nil
}

func saltutilClearCache(_ context.Context, env *Env, _ module.None) (bool, error) {
	client, err := env.files()
	if err != nil {
		return false, err
	}
	return true, client.Clear()
}

func saltutilRunner(ctx context.Context, env *Env, a struct {
	Name   string     `salt:"name,required" doc:"The runner."`
	Arg    []any      `salt:"arg" doc:"Its positional arguments."`
	Kwarg  *value.Map `salt:"kwarg" doc:"Its keyword arguments."`
	_      any        `salt:"full_return,unsupported" default:"false"`
	_      any        `salt:"saltenv,unsupported" default:"base"`
	_      any        `salt:"jid,unsupported"`
	Kwargs *value.Map `salt:"kwargs,kwargs"`
}) (any, error) {
	if env.Runner == nil {
		return nil, module.Failf("saltutil.runner works only in what the master renders, such as the pillar; a minion has publish.runner")
	}
	kwargs := value.NewMap()
	kwargs.Update(a.Kwarg)
	kwargs.Update(a.Kwargs)
	return env.Runner(ctx, a.Name, a.Arg, kwargs)
}
