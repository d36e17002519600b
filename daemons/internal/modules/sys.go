package modules

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

func sysModule() module.Module[*Env] {
	return module.New("sys",
		module.Func("doc", "Return the help for modules, functions or globs; by default for all.", sysDoc),
		module.Func("list_functions", "List the functions of modules or globs; by default all.", sysListFunctions),
		module.Func("list_modules", "List the modules, or those that match.", sysListModules),
		module.Func("argspec", "Return the arguments of the functions of a module or glob.", sysArgspec),
		module.Func("reload_modules", "Return True: built-in functions never need loading again.",
			func(context.Context, *Env, module.None) (bool, error) { return true, nil }),
	)
}

type patternArgs struct {
	Patterns []any `salt:"args,varargs"`
}

// Select keeps the names of functions that are in any of the modules or globs, or all.
func Select(names []string, patterns []any) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		return len(patterns) > 0 && !slices.ContainsFunc(texts(patterns), func(p string) bool {
			return pyre.Glob(p, name) || strings.HasPrefix(name, strings.TrimSuffix(p, ".")+".")
		})
	})
}

func describe(env *Env, patterns []any, about func(*module.Function[*Env]) any) *value.Map {
	found := value.NewMap()
	for _, name := range Select(env.Funcs.Names(), patterns) {
		f, _ := env.Funcs.Lookup(name)
		found.Set(name, about(f))
	}
	return found
}

func sysDoc(_ context.Context, env *Env, a patternArgs) (*value.Map, error) {
	return describe(env, a.Patterns, func(f *module.Function[*Env]) any { return f.Help() }), nil
}

func sysArgspec(_ context.Context, env *Env, a struct {
	Module string `salt:"module" default:"" doc:"A module, function or glob; by default all."`
}) (*value.Map, error) {
	return describe(env, []any{cmp.Or(a.Module, "*")}, func(f *module.Function[*Env]) any { return f.Argspec() }), nil
}

func sysListFunctions(_ context.Context, env *Env, a patternArgs) ([]string, error) {
	return Select(env.Funcs.Names(), a.Patterns), nil
}

func sysListModules(_ context.Context, env *Env, a patternArgs) ([]string, error) {
	names := Select(env.Funcs.Names(), a.Patterns)
	for i, name := range names {
		names[i], _, _ = strings.Cut(name, ".")
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
