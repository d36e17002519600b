package state

import (
	"context"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/framing/value"
)

// inPython gives a table the site's state modules, and Python Salt's.
func inPython() pyhost.Extension[*invocation] {
	return pyhost.Extension[*invocation]{
		Kind: pyhost.States, World: func(_ context.Context, in *invocation) *pyhost.World { return in.call.world() }, Call: planInPython,
		Host: func(in *invocation) *pyhost.Host {
			if in.call.Env == nil {
				return nil
			}
			return in.call.Python
		},
	}
}

// Find returns a state function, which may be in Python. It needs only Env and States.
func (c *Call) Find(ctx context.Context, fun string) (*Function, error) {
	return c.States.Find(ctx, &invocation{call: c}, fun)
}

// Names is the table's AllNames.
func (c *Call) Names(ctx context.Context, patterns ...any) []string {
	return c.States.AllNames(ctx, &invocation{call: c}, patterns...)
}

// planInPython has no plan to look at. A test run calls the function, which
// must heed __opts__["test"] itself, as in Salt.
func planInPython(ctx context.Context, in *invocation, f *pyhost.Function, _ []any, kwargs *value.Map) (_ any, err error) {
	c := in.call
	run := func(ctx context.Context) (Result, error) {
		ret, err := f.RunState(ctx, c.world(), kwargs, c.Low, value.NewMap("__env__", c.Saltenv(), "__user__", c.Opts.Get("user")))
		if err != nil {
			return Result{}, err
		}
		return resultOf(ret)
	}
	if c.Test {
		in.plan.Result, err = run(ctx)
	} else {
		in.plan.Apply = run
	}
	return nil, err
}

func resultOf(ret any) (Result, error) {
	fields, ok := ret.(*value.Map)
	missing := slices.DeleteFunc([]string{"name", "result", "changes", "comment"}, func(key string) bool { return fields.Has(key) })
	const malformed = "An exception occurred in this state: "
	switch {
	case !ok:
		return Result{}, module.Failf(malformed + "Malformed state return. Data must be a dictionary type.")
	case fields.Map("changes") == nil:
		return Result{}, module.Failf(malformed + "'Changes' should be a dictionary.")
	case len(missing) > 0:
		return Result{}, module.Failf(malformed+"The following keys were not present in the state return: %s.", strings.Join(missing, ", "))
	}
	if _, isList := value.Items(fields.Get("comment")); isList {
		fields.Set("comment", strings.Join(fields.Strings("comment"), "\n"))
	}
	r := Result{Comment: value.Str(fields.Get("comment")), Changes: fields.Map("changes"), Extra: fields}
	if _, isText := fields.Get("comment").(string); isText { // or it would hide a later Comment
		fields.Delete("comment")
	}
	fields.Delete("changes")
	if result, _ := fields.Delete("result"); result == nil {
		r.Outcome = Pending
	} else if !value.Truthy(result) {
		r.Outcome = Failed
	}
	return r, nil
}

func (c *Call) world() *pyhost.World {
	w := c.World()
	states := pyhost.Lend(c.States, &invocation{call: c})
	states.Call = c.runForPython
	w.Test, w.Chunks, w.Running, w.Tables[pyhost.States] = c.Test, c.Chunks, c.Running, states
	return w
}

// runForPython runs a state that Python code calls through __states__.
func (c *Call) runForPython(ctx context.Context, fun string, positional []any, kwargs *value.Map, test bool) (any, error) {
	f, err := c.Find(ctx, fun)
	if err != nil {
		return nil, err
	}
	args := kwargs.Copy()
	for i, v := range positional {
		if i >= len(f.Params) || f.Params[i].Keyword || args.Has(f.Params[i].Name) {
			return nil, module.Errorf(module.BadArguments, "%s cannot take its argument %d by position; give it by name", fun, i+1)
		}
		args.Set(f.Params[i].Name, v)
	}
	mod, name, _ := strings.Cut(fun, ".")
	inner := Call{Env: c.Env, States: c.States, Chunks: c.Chunks, Running: c.Running, Test: c.Test || test}
	inner.Low = value.NewMap("__id__", c.Low.Get("__id__"), "__sls__", c.Low.Get("__sls__"), "__env__", c.Saltenv())
	inner.Low.Update(args)
	inner.Low.Update(value.NewMap("state", mod, "fun", name))
	return inner.Run(ctx, fun, args).Fields(args.Get("name")), nil
}
