package modules

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

func sysModule() module.Module[*Env] {
	return module.New("sys",
		module.Func("doc", "Return the help for modules, functions or globs; by default for all.", sysDoc),
		module.Func("list_functions", "List the functions of modules or globs; by default all.", sysListFunctions),
		module.Func("list_modules", "List the modules, or those that match.", sysListModules),
		module.Func("argspec", "Return the arguments of the functions of a module or glob.", sysArgspec),
		module.Func("reload_modules", "Have this job load its Python code again. Every job begins by doing so.", reloadModules[module.None]),
	)
}

func reloadModules[A any](ctx context.Context, _ *Env, _ A) (bool, error) {
	pyhost.Reload(ctx)
	return true, nil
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

func describe(ctx context.Context, env *Env, patterns []any, about func(*module.Function[*Env]) any) *value.Map {
	found := value.NewMap()
	for _, name := range Select(env.Funcs.AllNames(ctx, env, patterns...), patterns) {
		if f, err := env.Funcs.Find(ctx, env, name); err == nil {
			found.Set(name, about(f))
		}
	}
	return found
}

func sysDoc(ctx context.Context, env *Env, a patternArgs) (*value.Map, error) {
	return describe(ctx, env, a.Patterns, func(f *module.Function[*Env]) any { return f.Help() }), nil
}

func sysArgspec(ctx context.Context, env *Env, a struct {
	Module string `salt:"module" default:"" doc:"A module, function or glob; by default all."`
}) (*value.Map, error) {
	return describe(ctx, env, []any{cmp.Or(a.Module, "*")}, func(f *module.Function[*Env]) any { return f.Argspec() }), nil
}

func sysListFunctions(ctx context.Context, env *Env, a patternArgs) ([]string, error) {
	return Select(env.Funcs.AllNames(ctx, env, a.Patterns...), a.Patterns), nil
}

func sysListModules(ctx context.Context, env *Env, a patternArgs) ([]string, error) {
	names := Select(env.Funcs.AllNames(ctx, env, a.Patterns...), a.Patterns)
	for i, name := range names {
		names[i], _, _ = strings.Cut(name, ".")
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
