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
			func(ctx context.Context, env *modules.Env, a patternArgs) ([]string, error) {
				return h.stateNames(ctx, env, a.Patterns), nil
			}),
		module.Func("list_state_modules", "List the state modules, or those that match.",
			func(ctx context.Context, env *modules.Env, a patternArgs) ([]string, error) {
				list := h.stateNames(ctx, env, a.Patterns)
				for i, name := range list {
					list[i], _, _ = strings.Cut(name, ".")
				}
				slices.Sort(list)
				return slices.Compact(list), nil
			}),
		module.Func("state_doc", "Return the help for state modules, functions or globs; by default for all.",
			func(ctx context.Context, env *modules.Env, a patternArgs) (*value.Map, error) {
				return h.describeStates(ctx, env, a.Patterns, func(f *state.Function) any { return f.Help() }), nil
			}),
		module.Func("state_argspec", "Return the arguments of the state functions of a module or glob.",
			func(ctx context.Context, env *modules.Env, a struct {
				Module string `salt:"module" default:"" doc:"A module, function or glob; by default all."`
			}) (*value.Map, error) {
				return h.describeStates(ctx, env, []any{cmp.Or(a.Module, "*")}, func(f *state.Function) any { return f.Argspec() }), nil
			}),
	)
}

func (h *host) stateNames(ctx context.Context, env *modules.Env, patterns []any) []string {
	return modules.Select((&state.Call{Env: env, States: h.states()}).Names(ctx, patterns...), patterns)
}

func (h *host) describeStates(ctx context.Context, env *modules.Env, patterns []any, about func(*state.Function) any) *value.Map {
	found, c := value.NewMap(), &state.Call{Env: env, States: h.states()}
	for _, name := range h.stateNames(ctx, env, patterns) {
		if f, err := c.Find(ctx, name); err == nil {
			found.Set(name, about(f))
		}
	}
	return found
}
