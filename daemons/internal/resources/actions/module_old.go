package actions

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// planOldForm plans the call of one function, whose arguments are the state's.
func planOldForm(ctx context.Context, c *state.Call, fun string, given *value.Map) (state.Plan, error) {
	f, err := c.Funcs.Find(ctx, c.Env, fun)
	if err != nil {
		return state.Plan{}, module.Failf("Module function %s is not available", fun)
	}
	return state.Change("Module function "+fun+" is set to execute", nil, func(ctx context.Context) (r state.Result, err error) {
		args, kwargs, err := takeArguments(&f.Signature, given)
		if err != nil {
			return r, err
		}
		for key := range given.All() {
			r.Warnings = append(r.Warnings, fmt.Sprintf("'%s' was not passed to %s, which takes no argument of that name.", key, fun))
		}
		ret, err := c.Funcs.Call(ctx, c.Env, fun, args, kwargs)
		if err != nil {
			return r, module.Failf("Module function %s threw an exception. Exception: %w", fun, err)
		}
		r.Comment, r.Changes = "Module function "+fun+" executed", value.NewMap("ret", ret)
		if ret == false || reportsFailure(ret, 0) {
			r.Outcome = state.Failed
		}
		return r, nil
	})
}

// spelling returns the key for a function's parameter, in a state that has its own name.
func spelling(param string) string {
	switch param {
	case "name", "names", "fun", "state", "saltenv":
		return "m_" + param
	}
	return param
}

// takeArguments removes from given what the function takes.
func takeArguments(sig *module.Signature, given *value.Map) (args []any, kwargs *value.Map, err error) {
	kwargs = value.NewMap()
	for _, p := range sig.Params {
		if v, ok := given.Delete(spelling(p.Name)); ok {
			kwargs.Set(p.Name, v)
		}
	}
	// Where Salt's function has **kwargs, Brine's may name each of them.
	for _, key := range []string{cmp.Or(sig.KwArgs, "kwargs"), "kwargs"} {
		v, ok := given.Delete(key)
		more, isMap := v.(*value.Map)
		if ok && !isMap {
			return nil, nil, module.Invalidf("'%s' must be a dict.", key)
		}
		kwargs.Update(more)
	}
	var missing []string
	for _, p := range sig.Params {
		if p.Required && !kwargs.Has(p.Name) {
			missing = append(missing, spelling(p.Name))
		}
	}
	if missing != nil {
		return nil, nil, module.Invalidf("The following arguments are missing: %s", strings.Join(missing, " "))
	}
	v, ok := given.Delete(spelling(sig.VarArgs))
	if !ok {
		return nil, kwargs, nil
	}
	rest, isList := value.Items(v)
	if !isList {
		return nil, nil, module.Invalidf("'%s' must be a list.", sig.VarArgs)
	}
	return append(takePositional(sig, kwargs), rest...), kwargs, nil
}

// takePositional moves out of kwargs the arguments that come before *args.
func takePositional(sig *module.Signature, kwargs *value.Map) (args []any) {
	for _, p := range sig.Params {
		if p.Keyword {
			break
		}
		v, ok := kwargs.Delete(p.Name)
		if !ok {
			v = p.Default
		}
		args = append(args, v)
	}
	return args
}
