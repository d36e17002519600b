package minionself

import (
	"context"
	"fmt"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type syncArgs struct {
	Name   string     `salt:"name" doc:"Has no effect; the other arguments are those of the execution function."`
	Kwargs *value.Map `salt:"kwargs,kwargs"`
}

func saltutilStates() state.Module {
	funcs := []state.Function{state.Func("sync_all", "Sync the site's Python code.", planSync("all"))}
	for _, kind := range modules.SyncedKinds(true) {
		funcs = append(funcs, state.Func("sync_"+kind, "Sync one kind of the site's Python code.", planSync(kind)))
	}
	return state.NewModule("saltutil", funcs...)
}

func planSync(kind string) func(context.Context, *state.Call, syncArgs) (state.Plan, error) {
	return func(_ context.Context, c *state.Call, a syncArgs) (state.Plan, error) {
		if saltenv, ok := c.Low.Lookup("saltenv"); ok {
			a.Kwargs.Set("saltenv", saltenv)
		}
		return state.Change("saltutil.sync_"+kind+" would have been run", nil, func(ctx context.Context) (state.Result, error) {
			ret, err := c.Funcs.Call(ctx, c.Env, "saltutil.sync_"+kind, nil, a.Kwargs)
			if err != nil {
				return state.Result{}, module.Failf("Failed to run sync_%s: %w", kind, err)
			}
			return syncResult(kind, ret), nil
		})
	}
}

func syncResult(kind string, ret any) state.Result {
	byKind, all := ret.(*value.Map)
	comment := "Sync performed"
	if !all {
		byKind, comment = value.NewMap(kind, ret), fmt.Sprintf("Updated %s.", kind)
	}
	r := state.Result{Comment: "No updates to sync", Changes: value.NewMap()}
	for key, copied := range byKind.All() {
		if key == "not_supported" {
			r.Warnings = []string{"Brine does not run these: " + strings.Join(byKind.Strings("not_supported"), ", ")}
		} else if value.Truthy(copied) {
			r.Comment = comment
			r.Changes.Set(key, copied)
		}
	}
	return r
}
