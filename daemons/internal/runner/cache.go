package runner

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/mine"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/value"
)

// NeedsStore reports whether fun may be called only where the roster has a store.
func NeedsStore(fun string) bool {
	name, _, _ := strings.Cut(fun, ".")
	return slices.Contains([]string{"cache", "jobs", "match", "mine"}, name)
}

func cacheModule() module.Module[*Env] {
	return module.New("cache",
		module.Func("grains", "Return the grains that the master has stored.", readBank(store.Grains)),
		module.Func("pillar", "Return the pillars that the master has stored.", readBank(store.Pillar)),
		module.Func("mine", "Return the mine data that the master has stored.", readBank(store.Mine)),
		module.Func("clear_grains", "Forget minions' grains.", clearBanks(store.Grains)),
		module.Func("clear_pillar", "Forget minions' pillars.", clearBanks(store.Pillar)),
		module.Func("clear_mine", "Forget minions' mine data.", clearBanks(store.Mine)),
		module.Func("clear_all", "Forget minions' grains, pillars and mine data.", clearBanks(store.Grains, store.Pillar, store.Mine)),
		module.Func("clear_mine_func", "Forget one function's mine data.", clearMineFunc),
	)
}

type cacheArgs struct {
	Tgt     any    `salt:"tgt" doc:"The minions. Without it all are read, and none is cleared."`
	TgtType string `salt:"tgt_type" default:"glob" doc:"The type of the target."`
}

// each visits the minions that a names, and reports whether it has a target.
func (a cacheArgs) each(ctx context.Context, env *Env, greedy bool, visit func(id string) error) (bool, error) {
	if a.Tgt == nil {
		return false, nil
	}
	minions, _, err := env.Roster.Select(ctx, roster.Target{Expr: a.Tgt, Type: a.TgtType}, greedy)
	for i := 0; err == nil && i < len(minions); i++ {
		err = visit(minions[i])
	}
	return true, err
}

func readBank(bank string) func(context.Context, *Env, cacheArgs) (*value.Map, error) {
	return func(ctx context.Context, env *Env, a cacheArgs) (*value.Map, error) {
		if a.Tgt == nil {
			a = cacheArgs{"*", "glob"}
		}
		found := value.NewMap()
		_, err := a.each(ctx, env, true, func(id string) error {
			data, err := env.Roster.Data(ctx, bank, id)
			if data == nil {
				data = value.NewMap()
			}
			found.Set(id, data)
			return err
		})
		return found, err
	}
}

func clearBanks(banks ...string) func(context.Context, *Env, cacheArgs) (bool, error) {
	return func(ctx context.Context, env *Env, a cacheArgs) (bool, error) {
		return a.each(ctx, env, false, func(id string) (err error) {
			for _, bank := range banks {
				err = errors.Join(err, env.Roster.Store.DeleteData(ctx, bank, id))
			}
			return err
		})
	}
}

func clearMineFunc(ctx context.Context, env *Env, a struct {
	cacheArgs
	Fun string `salt:"clear_mine_func_flag" doc:"The function."`
}) (bool, error) {
	if a.Fun == "" {
		return false, nil
	}
	data := mine.New(env.Config, env.Roster)
	return a.each(ctx, env, false, func(id string) error { return data.Delete(ctx, id, a.Fun) })
}

func mineModule() module.Module[*Env] {
	return module.New("mine",
		module.Func("get", "Return what minions have put in the mine.", mineGet).Positional("tgt fun tgt_type"),
		module.Func("update", "Have minions refresh their mine data.", mineUpdate),
	)
}

func mineGet(ctx context.Context, env *Env, a struct {
	targetArgs
	Fun any `salt:"fun,required" doc:"The function, or a list of them."`
}) (*value.Map, error) {
	return mine.New(env.Config, env.Roster).Get(ctx, "", a.target(), a.Fun)
}

func mineUpdate(ctx context.Context, env *Env, a struct {
	targetArgs
	Clear     bool `salt:"clear" default:"false" doc:"Drop the data of other functions."`
	Functions any  `salt:"mine_functions" doc:"The functions to run, in place of each minion's setting."`
}) (*value.Map, error) {
	arg := args.Join(nil, value.NewMap("clear", a.Clear, "mine_functions", a.Functions))
	return env.execute(ctx, client.Request{Target: a.target(), Fun: "mine.update", Arg: value.NewList(arg...)})
}

func matchModule() module.Module[*Env] {
	return module.New("match", module.Func("compound_matches",
		"Return as res a minion's id if a compound target names it, and otherwise False. Pillar values must match exactly.", matchCompound))
}

func matchCompound(ctx context.Context, env *Env, a struct {
	Expr any    `salt:"expr,required" doc:"The compound target."`
	ID   string `salt:"minion_id,required" doc:"The minion."`
}) (*value.Map, error) {
	if !env.Config.MinionDataCache || env.Roster.Keys.Lacks(pki.Accepted, a.ID) {
		return value.NewMap("res", false), nil
	}
	named, err := env.Roster.Covers(ctx, roster.Target{Expr: a.Expr, Type: "compound"}.Exact(), a.ID)
	if err != nil {
		// Callers decide access by the answer, and might take an error's text for a yes.
		env.Log.Warn("match.compound_matches failed, and answers no", "error", err)
	}
	if !named {
		return value.NewMap("res", false), nil
	}
	return value.NewMap("res", a.ID), nil
}
