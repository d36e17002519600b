package highstate

import (
	"context"
	"slices"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/pyhost"
)

// autoload syncs the site's Python code before a highstate.
func (r *run) autoload(ctx context.Context, saltenvs []string) error {
	if r.env.Python == nil || !r.env.Opts.Bool("autoload_dynamic_modules") {
		return nil
	}
	if _, allowed := r.env.Funcs.Lookup("saltutil.sync_all"); !allowed {
		return nil
	}
	return r.sync(ctx, modules.SyncedKinds(r.env.Master == nil), saltenvs)
}

// syncMods does what the argument sync_mods asks.
func (r *run) syncMods(ctx context.Context, asked any) error {
	known := modules.SyncedKinds(r.env.Master == nil)
	var given names
	if err := given.Coerce(asked); err != nil || asked == false || len(given) == 0 {
		return err
	}
	kinds := texts(given)
	if asked == true || slices.Contains(kinds, "all") {
		kinds = known
	}
	for _, kind := range kinds {
		if _, allowed := r.env.Funcs.Lookup("saltutil.sync_" + kind); !allowed || !slices.Contains(known, kind) {
			return module.Invalidf("sync_mods names '%s', which cannot be synced here", kind)
		}
	}
	return r.sync(ctx, kinds, []string{r.saltenv()})
}

func (r *run) sync(ctx context.Context, kinds, saltenvs []string) error {
	synced, err := r.env.SyncPython(ctx, pyhost.Sync{Kinds: kinds, Saltenvs: saltenvs})
	if err != nil || !slices.Contains(synced.Changed, pyhost.Grains) || r.env.RefreshGrains == nil {
		return err
	}
	if err := r.env.RefreshGrains(ctx); err != nil {
		return err
	}
	if err := r.env.RefreshPillar(ctx); err != nil { // which may depend on the new grains
		return err
	}
	r.env.Opts.Set("grains", r.env.Grains.Having(ctx))
	r.env.Opts.Set("pillar", r.pillar.Load())
	return nil
}
