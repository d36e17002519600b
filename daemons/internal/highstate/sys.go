package highstate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type patternArgs struct {
	Patterns []any `salt:"args,varargs"`
}

// sysModule holds the part of sys that describes state functions.
func (h *host) sysModule() module.Module[*modules.Env] {
	return module.New("sys",
		module.Func("list_state_functions", "List the state functions of modules or globs; by default all.",
			func(_ context.Context, _ *modules.Env, a patternArgs) ([]string, error) {
				return modules.Select(h.states().Names(), a.Patterns), nil
			}),
		module.Func("list_state_modules", "List the state modules, or those that match.",
			func(_ context.Context, _ *modules.Env, a patternArgs) ([]string, error) {
				list := modules.Select(h.states().Names(), a.Patterns)
				for i, name := range list {
					list[i], _, _ = strings.Cut(name, ".")
				}
				slices.Sort(list)
				return slices.Compact(list), nil
			}),
		module.Func("state_doc", "Return the help for state modules, functions or globs; by default for all.",
			func(_ context.Context, _ *modules.Env, a patternArgs) (*value.Map, error) {
				return h.describeStates(a.Patterns, func(f *state.Function) any { return f.Help() }), nil
			}),
		module.Func("state_argspec", "Return the arguments of the state functions of a module or glob.",
			func(_ context.Context, _ *modules.Env, a struct {
				Module string `salt:"module" default:"" doc:"A module, function or glob; by default all."`
			}) (*value.Map, error) {
				return h.describeStates([]any{cmp.Or(a.Module, "*")}, func(f *state.Function) any { return f.Argspec() }), nil
			}),
	)
}

func (h *host) describeStates(patterns []any, about func(*state.Function) any) *value.Map {
	found := value.NewMap()
	for _, name := range modules.Select(h.states().Names(), patterns) {
		f, _ := h.states().Lookup(name)
		found.Set(name, about(f))
	}
	return found
}
