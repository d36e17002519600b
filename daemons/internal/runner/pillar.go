package runner

import (
	"context"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pillar"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/value"
)

func pillarModule() module.Module[*Env] {
	return module.New("pillar",
		module.Func("show_top", "Return the pillar's top file as it renders for a minion.", showPillarTop),
		module.Func("show_pillar", "Compile a minion's pillar from its stored grains.", showPillar),
		module.Func("show_pillar_cache", "Return the pillars that the master has stored for targeting.", showPillarCache),
		module.Func("clear_pillar_cache", "Forget the pillars that the master has stored for targeting.", clearPillarCache),
	)
}

// storedData returns what is cached for a minion, which is nothing where the
// master has never run.
func (env *Env) storedData(ctx context.Context, bank, id string) (*value.Map, error) {
	if env.Roster.Store == nil {
		return nil, nil
	}
	return env.Roster.Data(ctx, bank, id)
}

func showPillarTop(ctx context.Context, env *Env, a struct {
	Minion  string `salt:"minion" doc:"The minion whose stored grains the top file sees."`
	Saltenv string `salt:"saltenv" default:"base" doc:"The saltenv."`
}) (any, error) {
	compiler, err := env.Pillar()
	if err != nil {
		return nil, err
	}
	grains, err := env.storedData(ctx, store.Grains, a.Minion)
	if err != nil {
		return nil, err
	}
	top, failures, err := compiler.Top(ctx, pillar.Request{ID: a.Minion, Grains: grains, Saltenv: a.Saltenv})
	if len(failures) > 0 {
		return failures, err
	}
	return top, err
}

func showPillar(ctx context.Context, env *Env, a struct {
	Minion    string     `salt:"minion" default:"*" doc:"The minion's id."`
	Saltenv   string     `salt:"saltenv,keyword" default:"base" doc:"The saltenv."`
	Pillarenv string     `salt:"pillarenv,keyword" doc:"The pillarenv."`
	Grains    *value.Map `salt:"kwargs,kwargs" doc:"Grains to use in place of the stored ones."`
}) (*value.Map, error) {
	compiler, err := env.Pillar()
	if err != nil {
		return nil, err
	}
	grains, err := env.storedData(ctx, store.Grains, a.Minion)
	if err != nil {
		return nil, err
	}
	if grains == nil {
		grains = value.NewMap("fqdn", a.Minion)
	}
	grains.Update(a.Grains)
	return compiler.Compile(ctx, pillar.Request{ID: a.Minion, Grains: grains, Saltenv: a.Saltenv, Pillarenv: a.Pillarenv})
}

type pillarCacheArgs struct {
	Minion string `salt:"minion" default:"*" doc:"A glob of minions."`
}

func showPillarCache(ctx context.Context, env *Env, a pillarCacheArgs) (any, error) {
	if !env.Config.MinionDataCache {
		return false, nil
	}
	found := value.NewMap()
	_, err := cacheArgs{Tgt: a.Minion}.each(ctx, env, true, func(id string) error {
		data, err := env.storedData(ctx, store.Pillar, id)
		if data.Len() > 0 {
			found.Set(id, data)
		}
		return err
	})
	return found, err
}

func clearPillarCache(ctx context.Context, env *Env, a pillarCacheArgs) (bool, error) {
	if !env.Config.MinionDataCache || env.Roster.Store == nil {
		return env.Config.MinionDataCache, nil
	}
	return clearBanks(store.Pillar)(ctx, env, cacheArgs{Tgt: a.Minion})
}

func gitPillarModule() module.Module[*Env] {
	return module.New("git_pillar", module.Func("update",
		"Fetch git_pillar's remotes. Each is True if it changed, None if it did not, and False if the fetch failed.", updateGitPillar))
}

func updateGitPillar(ctx context.Context, env *Env, a struct {
	Branch string `salt:"branch" doc:"Only the remotes with this branch."`
	Repo   string `salt:"repo" doc:"Only the remotes with this URL or name."`
}) (*value.Map, error) {
	compiler, err := env.Pillar()
	if err != nil {
		return nil, err
	}
	// Branches of one repository share a mirror, and so a result.
	results, byURL := value.NewMap(), map[string]any{}
	for _, r := range compiler.Remotes() {
		if a.Branch != "" && a.Branch != r.Branch || a.Repo != "" && a.Repo != r.URL && a.Repo != r.Name {
			continue
		}
		if changed, err := r.Update(ctx); err != nil {
			env.Log.Error("Cannot fetch a git_pillar remote", "error", err)
			results.Set(r.ID, false)
			continue
		} else if changed {
			byURL[r.URL] = true
		}
		results.Set(r.ID, byURL[r.URL])
	}
	switch {
	case results.Len() > 0:
		return results, nil
	case a.Branch != "" || a.Repo != "":
		return nil, module.Failf("Specified git branch/repo not found in ext_pillar config")
	}
	return nil, module.Failf("No git_pillar remotes are configured")
}
