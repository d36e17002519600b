package modules

import (
	"context"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// The kinds of custom code, in the order of sync_all. Only a minion without a master syncs the local ones.
const (
	syncedKinds = "clouds beacons modules states sdb grains renderers returners output utils log_handlers executors proxymodules engines thorium serializers matchers resources"
	localKinds  = "tops pillar wrapper"
)

func saltutilSyncModule() module.Module[*Env] {
	funcs := []module.Function[*Env]{
		module.Func("sync_all", "Return an empty list for each kind of custom Python code, or fail if the file server has any: Brine does not run it.", saltutilSyncAll),
		module.Func("refresh_modules", "Return True: functions are built in, so there is nothing to load again.",
			func(context.Context, *Env, anyKeywords) (bool, error) { return true, nil }),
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
	for kind := range strings.FieldsSeq(syncedKinds + " " + localKinds) {
		f := module.Func("sync_"+kind, "As sync_all, for one kind of code.", func(ctx context.Context, env *Env, a syncArgs) (any, error) {
			synced, err := a.sync(ctx, env, []string{kind}, kind == "grains" || kind == "pillar")
			return synced.Get(kind), err
		})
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
	Saltenv commaList `salt:"saltenv" doc:"The environments to look in; by default the minion's, or else base."`
	Refresh bool      `salt:"refresh" default:"true" doc:"For all, grains and pillar: collect the grains and compile the pillar again."`
	_       any       `salt:"extmod_whitelist,unsupported"`
	_       any       `salt:"extmod_blacklist,unsupported"`
	_       any       `salt:"clean_pillar_cache,unsupported" default:"false"`
}

func saltutilSyncAll(ctx context.Context, env *Env, a syncArgs) (*value.Map, error) {
	kinds := syncedKinds
	if env.Master == nil {
		kinds += " " + localKinds
	}
	return a.sync(ctx, env, strings.Fields(kinds), true)
}

func (a syncArgs) sync(ctx context.Context, env *Env, kinds []string, refreshes bool) (*value.Map, error) {
	client, err := env.files()
	if err != nil {
		return nil, err
	}
	if refreshes && a.Refresh && env.RefreshGrains != nil {
		if _, err := saltutilRefreshGrains(ctx, env, refreshGrainsArgs{RefreshPillar: true}); err != nil {
			return nil, err
		}
	}
	if len(a.Saltenv) == 0 {
		a.Saltenv = commaList{saltenvArg{}.in(env)}
	}
	var custom []string
	for _, saltenv := range a.Saltenv {
		files, err := client.Files(ctx, saltenv, "_")
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			folder, _, _ := strings.Cut(strings.Replace(file, "_proxy/", "_proxymodules/", 1), "/")
			if strings.HasSuffix(file, ".py") && slices.Contains(kinds, strings.TrimPrefix(folder, "_")) {
				custom = append(custom, file)
			}
		}
	}
	if len(custom) > 0 {
		return nil, module.Failf("Brine does not run custom Python code yet, so these were not synced: %s", strings.Join(custom, ", "))
	}
	synced := value.NewMap()
	for _, kind := range kinds {
		synced.Set(kind, value.NewList())
	}
	return synced, nil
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
