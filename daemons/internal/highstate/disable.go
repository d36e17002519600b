package highstate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

const disabledGrain = "state_runs_disabled"

func disabled(ctx context.Context, env *modules.Env) []string {
	return env.Grains.Having(ctx, disabledGrain).Strings(disabledGrain)
}

// refusals says which of some SLS names are disabled. "a.*" disables all below a.
func refusals(ctx context.Context, env *modules.Env, wanted []string) (errs problems) {
	rules := disabled(ctx, env)
	for _, name := range wanted {
		for _, rule := range rules {
			if family, _, _ := strings.Cut(rule, "."); strings.Contains(rule, ".*") && strings.HasPrefix(name, family+".") {
				errs.addf(`The state file "%s" is currently disabled by "%s", to re-enable, run state.enable %[2]s.`, name, rule)
			} else if rule == name {
				errs.addf(`The state file "%s" is currently disabled, to re-enable, run state.enable %[1]s.`, name)
			}
		}
	}
	return errs
}

type statesArg struct {
	States names `salt:"states,required" doc:"SLS names, state functions or highstate: a list, or text with commas."`
}

func disable(ctx context.Context, env *modules.Env, a statesArg) (*value.Map, error) {
	return setDisabled(ctx, env, texts(a.States), true, "disabled")
}

func enable(ctx context.Context, env *modules.Env, a statesArg) (*value.Map, error) {
	return setDisabled(ctx, env, texts(a.States), false, "enabled")
}

func setDisabled(ctx context.Context, env *modules.Env, states []string, off bool, word string) (*value.Map, error) {
	before := disabled(ctx, env)
	after := slices.Clone(before)
	var lines []string
	for _, name := range states {
		if slices.Contains(after, name) == off {
			lines = append(lines, fmt.Sprintf("Info: %s state already %s.", name, word))
			continue
		}
		lines = append(lines, fmt.Sprintf("Info: %s state %s.", name, word))
		if after = slices.DeleteFunc(after, func(s string) bool { return s == name }); off {
			after = append(after, name)
		}
	}
	if !slices.Equal(before, after) {
		if _, err := env.Funcs.Call(ctx, env, "grains.setval", []any{disabledGrain, value.Of(after)}, nil); err != nil {
			return nil, err
		}
	}
	return value.NewMap("res", true, "msg", strings.Join(lines, "\n")), nil
}

func listDisabled(ctx context.Context, env *modules.Env, _ module.None) (any, error) {
	if v, ok := env.Grains.Having(ctx, disabledGrain).Lookup(disabledGrain); ok {
		return value.Clone(v), nil
	}
	return "", nil
}
