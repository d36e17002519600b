package minionself

import (
	"context"
	"errors"

	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

func environStates() state.Module {
	return state.NewModule("environ", state.Func("setenv", "Set environment variables for the states that follow.", planSetenv))
}

func planSetenv(_ context.Context, c *state.Call, a struct {
	Name  string `salt:"name,required" doc:"The variable, unless value is a dictionary."`
	Value any    `salt:"value,required" doc:"A string, False, or a dictionary of them by name."`
	modules.Setenv
}) (state.Plan, error) {
	given, isMap := a.Value.(*value.Map)
	if _, isText := a.Value.(string); isText || a.Value == false {
		given = value.NewMap(a.Name, a.Value)
	} else if !isMap {
		return state.Plan{}, errors.New("Environ value must be string, dict or False") //nolint:staticcheck // Salt's words
	}
	wanted, err := a.Resolve(c.Env, given)
	if err != nil {
		return state.Plan{}, err
	}
	current, changes := c.Environ(), value.NewMap()
	for name, want := range wanted.All() {
		if have, isSet := current[value.Str(name)]; isSet != (want != nil) || isSet && have != want {
			changes.Set(name, want)
		}
	}
	foreseen := state.Result{Comment: "Environ values will be changed", Changes: changes}
	switch {
	case changes.Len() == 0 && c.Test:
		return state.Done("Environ values are already set with the correct values")
	case changes.Len() == 0:
		return state.Done("Environ values were already set with the correct values")
	case c.Test: // Salt's result is True, not None
		return state.Plan{Result: foreseen}, nil
	}
	return state.Plan{Result: foreseen, Apply: func(context.Context) (state.Result, error) {
		return state.Result{Comment: "Environ values were set", Changes: wanted}, a.Apply(c.Env, wanted)
	}}, nil
}
