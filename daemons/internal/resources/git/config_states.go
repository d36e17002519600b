package git

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

type scopeArgs struct {
	Repo string `salt:"repo" doc:"The repository; required unless global is set."`
	account
	Global bool `salt:"global" default:"false" doc:"Use the user's own configuration."`
}

func (a scopeArgs) settings(c *state.Call) (settings, error) {
	if a.Repo == "" && !a.Global {
		return settings{}, module.Failf("Non-global config options require the 'repo' argument to be set")
	}
	return settings{a.open(c.Env, a.Repo), a.Global}, nil
}

// shownValues is None for no values, and hides credentials in the others.
func shownValues(values []string) any {
	if values == nil {
		return nil
	}
	shown := make([]string, len(values))
	for i, text := range values {
		shown[i] = web.RedactText(text)
	}
	return value.Of(shown)
}

func planConfigSet(ctx context.Context, c *state.Call, a struct {
	Name string `salt:"name,required" doc:"The setting's name, such as user.email."`
	newValues
	scopeArgs
}) (state.Plan, error) {
	want, err := a.list()
	if err != nil {
		return state.Plan{}, err
	}
	s, err := a.settings(c)
	if err != nil {
		return state.Plan{}, err
	}
	var have []string
	if !s.awaited(c) {
		if have, err = s.get(ctx, a.Name); err != nil {
			return state.Plan{}, err
		}
	}
	name := web.RedactText(a.Name)
	key, shown, verb := "'"+name+"'", value.Repr(shownValues(want)), "set to"
	if a.Global {
		key = "Global key " + key
	}
	if a.Value.Set {
		shown = "'" + web.RedactText(a.Value.Value) + "'"
	}
	if slices.Equal(have, want) {
		return state.Done(key + " is already set to " + shown)
	}
	if have == nil {
		verb = "added as"
	}
	change := oldNew(shownValues(have), shownValues(want))
	return state.Change(key+" would be "+verb+" "+shown, change, func(ctx context.Context) (state.Result, error) {
		if err := s.set(ctx, a.Name, want, false); err != nil {
			return state.Result{}, module.Failf("Failed to set %s to %s: %s", strings.ToLower(key[:1])+key[1:], shown, reason(err))
		}
		return state.Result{Comment: key + " was " + verb + " " + shown, Changes: value.NewMap(name, change)}, nil
	})
}

func planConfigUnset(ctx context.Context, c *state.Call, a struct {
	Name string `salt:"name,required" doc:"A regular expression for the whole of the keys to remove."`
	valueFilter
	scopeArgs
	All bool `salt:"all,keyword" default:"false" doc:"Allow several values of one key to be removed."`
}) (state.Plan, error) {
	s, err := a.settings(c)
	if err != nil {
		return state.Plan{}, err
	}
	found := value.NewMap()
	if !s.awaited(c) {
		if found, err = s.matching(ctx, "^"+strings.TrimRight(strings.TrimLeft(a.Name, "^"), "$")+"$", a.ValueRegex); err != nil {
			return state.Plan{}, err
		}
	}
	if found.Len() == 0 {
		return state.Done("No matching keys are set")
	}
	var several []string
	shown := value.NewMap()
	for key, list := range found.All() {
		var values commaList
		if err := values.Coerce(list); err != nil {
			return state.Plan{}, err
		}
		shown.Set(web.RedactText(value.Str(key)), shownValues(values))
		if len(values) > 1 && !a.All {
			several = append(several, web.RedactText(fmt.Sprintf("%s (%s)", key, strings.Join(values, ", "))))
		}
	}
	if several != nil {
		problem := "Multivar(s) matched by the key expression"
		if a.ValueRegex.Set {
			problem = "Multiple values are matched by value_regex for the following keys"
		}
		return state.Plan{}, fmt.Errorf("%s (set 'all' to True to force removal): %s", problem, strings.Join(several, "; "))
	}
	return state.Change(fmt.Sprintf("%d key(s) would have value(s) unset", found.Len()), shown, func(ctx context.Context) (state.Result, error) {
		result := state.Result{Comment: "Value(s) successfully unset", Changes: value.NewMap()}
		for key := range found.All() {
			name := web.RedactText(value.Str(key))
			if err := s.unset(ctx, value.Str(key), a.ValueRegex, a.All); err != nil {
				return result, module.Failf("Failed to unset '%s': %s", name, reason(err))
			}
			result.Changes.Set(name, shown.Get(name))
		}
		return result, nil
	})
}
