package modules

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

func grainsModule() module.Module[*Env] {
	return module.New("grains",
		module.Func("get", "Return one grain, which may be nested.", grainsGet).Alias("fetch"),
		module.Func("item", "Return the named grains.", grainsItem).Out("nested"),
		module.Func("items", "Return every grain.", grainsItems).Out("nested"),
		module.Func("ls", "Return the names of the grains.", grainsLs),
		module.Func("has_value", "Report whether a grain exists.", grainsHasValue),
		module.Func("equals", "Report whether a grain prints the same as a value.", grainsEquals),
		module.Func("filter_by", "Choose the entry of a dictionary whose key, a glob, matches a grain.", grainsFilterBy),
		module.Func("setval", "Store a top-level grain in the grains file.", grainsSetval).Out("nested"),
		module.Func("setvals", "Store several top-level grains in the grains file.", grainsSetvals),
		module.Func("set", "Store a grain, which may be nested, in the grains file.", grainsSet),
		module.Func("append", "Add a value to a grain that is a list.", grainsAppend),
		module.Func("remove", "Take a value out of a grain that is a list.", grainsRemove),
		module.Func("delval", "Set a stored grain to None.", grainsDelval),
		module.Func("delkey", "Take a grain out of the grains file.", grainsDelkey),
	)
}

// grain returns a copy of the grain under a nested key.
func (e *Env) grain(ctx context.Context, key, delimiter string) (any, bool) {
	v, ok := data.Traverse(e.grainsFor(ctx, key, delimiter), key, delimiter)
	return value.Clone(v), ok
}

// grainsFor returns grains that are complete as to a nested key.
func (e *Env) grainsFor(ctx context.Context, key, delimiter string) *value.Map {
	top, _, _ := strings.Cut(key, cmp.Or(delimiter, data.Delimiter))
	return e.Grains.Having(ctx, top)
}

func (e *Env) grainOr(ctx context.Context, key, delimiter string, fallback any) any {
	if v, ok := e.grain(ctx, key, delimiter); ok {
		return v
	}
	return fallback
}

type grainKey struct {
	Key string `salt:"key,required" doc:"The grain's name."`
}

type delimited struct {
	Delimiter string `salt:"delimiter" default:":" doc:"What separates the parts of a nested key."`
}

func grainsGet(ctx context.Context, env *Env, a struct {
	grainKey
	Default any `salt:"default" default:"" doc:"What to return if there is no such grain."`
	delimited
	Ordered bool `salt:"ordered" default:"true" doc:"Has no effect: dictionaries always keep their order."`
}) (any, error) {
	return env.grainOr(ctx, a.Key, a.Delimiter, a.Default), nil
}

type sanitizing struct {
	Sanitize bool `salt:"sanitize" default:"false" doc:"Hide the grains that identify the host."`
}

func (s sanitizing) apply(g *value.Map) *value.Map {
	if !s.Sanitize {
		return g
	}
	serial := []rune(value.Str(g.Get("serialnumber")))
	kept := len(serial) * 3 / 4
	for name, hidden := range map[string]string{
		"serialnumber": string(serial[:kept]) + strings.Repeat("X", len(serial)-kept),
		"domain":       "DOMAINNAME", "fqdn": "MINION.DOMAINNAME", "id": "MINION.DOMAINNAME",
		"host": "MINION", "localhost": "MINION", "nodename": "MINION",
	} {
		if g.Has(name) {
			g.Set(name, hidden)
		}
	}
	return g
}

func grainsItem(ctx context.Context, env *Env, a struct {
	Keys    []any `salt:"args,varargs"`
	Default any   `salt:"default" default:"" doc:"The value for a grain that does not exist."`
	delimited
	sanitizing
}) (*value.Map, error) {
	found := value.NewMap()
	for _, key := range texts(a.Keys) {
		found.Set(key, env.grainOr(ctx, key, a.Delimiter, a.Default))
	}
	return a.apply(found), nil
}

func grainsItems(ctx context.Context, env *Env, a sanitizing) (*value.Map, error) {
	return a.apply(env.Grains.All(ctx).Clone()), nil
}

func grainsLs(ctx context.Context, env *Env, _ module.None) ([]string, error) {
	names := texts(env.Grains.All(ctx).Keys())
	slices.Sort(names)
	return names, nil
}

func grainsHasValue(ctx context.Context, env *Env, a grainKey) (bool, error) {
	_, ok := env.grain(ctx, a.Key, "")
	return ok, nil
}

func grainsEquals(ctx context.Context, env *Env, a struct {
	grainKey
	Value any `salt:"value,required"`
}) (bool, error) {
	return value.Str(a.Value) == value.Str(env.grainOr(ctx, a.Key, "", "")), nil
}

func grainsFilterBy(ctx context.Context, env *Env, a struct {
	filterChoices
	Grain string `salt:"grain" default:"os_family" doc:"The grain to match."`
	filterOptions
}) (any, error) {
	return a.choose(a.Choices, env.grainOr(ctx, a.Grain, "", value.NewList()))
}

// texts prints each value as Python's str would.
func texts(values []any) []string {
	out := make([]string, len(values))
	for i, v := range values {
		out[i] = value.Str(v)
	}
	return out
}
