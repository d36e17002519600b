package modules

import (
	"cmp"
	"context"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/target"
	"github.com/brine/brine/framing/value"
)

func matchModule() module.Module[*Env] {
	byID := func(kind, doc string) module.Function[*Env] {
		return module.Func(kind, doc, func(ctx context.Context, env *Env, a struct {
			targetArg
			minionArg
		}) (bool, error) {
			return env.matches(ctx, a.Tgt, kind, "", a.MinionID), nil
		})
	}
	byData := func(kind, doc string) module.Function[*Env] {
		return module.Func(kind, doc, func(ctx context.Context, env *Env, a struct {
			targetArg
			delimited
		}) (bool, error) {
			return env.matches(ctx, a.Tgt, kind, a.Delimiter, ""), nil
		})
	}
	return module.New("match",
		byID("compound", "Report whether the minion matches a compound target."),
		byID("glob", "Report whether the minion's id matches a glob."),
		byID("list", "Report whether the minion's id is in a list."),
		byID("pcre", "Report whether the minion's id matches a regular expression."),
		byData("grain", "Report whether a grain matches key:glob."),
		byData("grain_pcre", "Report whether a grain matches key:expression."),
		byData("pillar", "Report whether a pillar value matches key:glob."),
		byData("pillar_pcre", "Report whether a pillar value matches key:expression."),
		module.Func("ipcidr", "Report whether the minion has an address, or one in a network.",
			func(ctx context.Context, env *Env, a targetArg) (bool, error) {
				return env.matches(ctx, a.Tgt, "ipcidr", "", ""), nil
			}),
		module.Func("filter_by", "Choose the first entry of a dictionary whose key, a target, matches.", matchFilterBy),
		module.Func("search_by", "Return the keys of a dictionary whose lists hold a target that matches.", matchSearchBy),
		module.Func("ifelse", "Take targets and values in turn, then a default; return the first value whose target matches.", matchIfelse),
	)
}

type targetArg struct {
	Tgt any `salt:"tgt,required" doc:"The target."`
}

type minionArg struct {
	MinionID string `salt:"minion_id" doc:"An id to use in place of the minion's own."`
}

// GrainsToMatch returns grains that are complete as to those which m reads.
func GrainsToMatch(ctx context.Context, g Grains, m *target.Matcher) *value.Map {
	switch keys, all := m.GrainKeys(); {
	case all:
		return g.All(ctx)
	case len(keys) > 0:
		return g.Having(ctx, keys...)
	}
	return nil
}

// matches logs a target that cannot be read and, like Salt, takes it as false.
func (e *Env) matches(ctx context.Context, tgt any, kind, delimiter, id string) bool {
	matched := false
	m, err := target.Compile(tgt, kind, delimiter, e.Opts.Map("nodegroups"))
	if err == nil {
		minion := target.Minion{ID: cmp.Or(id, value.Str(e.Opts.Get("id"))), Pillar: e.pillar()}
		minion.Grains = GrainsToMatch(ctx, e.Grains, m)
		matched, err = m.Check(minion)
	}
	if err != nil {
		e.Log.Error("The target cannot be matched", "target", value.Str(tgt), "error", err)
	}
	return matched && err == nil
}

type matchKind struct {
	TgtType string `salt:"tgt_type" default:"compound" doc:"The type of the targets."`
	minionArg
}

type matchMerge struct {
	Merge      any  `salt:"merge" doc:"A dictionary to merge over the chosen value."`
	MergeLists bool `salt:"merge_lists" default:"false" doc:"Add to lists instead of replacing them."`
}

type matchLookup struct {
	Lookup *value.Map `salt:"lookup,required"`
	matchKind
}

func matchFilterBy(ctx context.Context, env *Env, a struct {
	matchLookup
	matchMerge
	Default any `salt:"default" default:"default" doc:"The key to choose if none matches."`
}) (any, error) {
	for tgt, entry := range a.Lookup.All() {
		if env.matches(ctx, tgt, a.TgtType, "", a.MinionID) {
			return mergeOver(entry, a.Merge, a.MergeLists)
		}
	}
	return a.Lookup.Get(a.Default), nil
}

func matchSearchBy(ctx context.Context, env *Env, a matchLookup) (any, error) {
	keys := value.NewList()
	for key, entry := range a.Lookup.All() {
		targets, ok := value.Items(entry)
		if !ok {
			return nil, module.Invalidf("The value of %s must be a list of targets", value.Repr(key))
		}
		for _, tgt := range targets {
			if env.matches(ctx, tgt, a.TgtType, "", a.MinionID) {
				keys.Append(key)
			}
		}
	}
	if len(keys.Items) == 0 {
		return nil, nil
	}
	return keys, nil
}

func matchIfelse(ctx context.Context, env *Env, a struct {
	Args []any `salt:"args,varargs"`
	matchKind
	matchMerge
}) (any, error) {
	if len(a.Args)%2 == 0 {
		return nil, module.Invalidf("The ifelse function must have an odd number of arguments!")
	}
	for ; len(a.Args) > 1; a.Args = a.Args[2:] {
		matched, isBool := a.Args[0].(bool)
		if matched || !isBool && env.matches(ctx, a.Args[0], a.TgtType, "", a.MinionID) {
			return mergeOver(a.Args[1], a.Merge, a.MergeLists)
		}
	}
	return a.Args[0], nil
}
