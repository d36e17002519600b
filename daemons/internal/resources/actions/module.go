package actions

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type moduleArgs struct {
	Name  string     `salt:"name" doc:"In the old form, the function; the other arguments are then its own, with m_ before name, names, fun, state and saltenv. In the new form each argument is a function with a list of its arguments."`
	_     any        `salt:"returner,unsupported"`
	Other *value.Map `salt:"kwargs,kwargs"`
}

func moduleStates() state.Module {
	return state.NewModule("module",
		state.Func("run", "Call execution functions.", moduleRun),
		state.Func("wait", "Call execution functions only when a watched state changes.", idle[moduleArgs]).Alias("watch"),
		state.Func("mod_watch", "Call the functions, because a watched state changed.", func(ctx context.Context, c *state.Call, a moduleArgs) (state.Plan, error) {
			a.Other.Delete("sfun")
			return moduleRun(ctx, c, a)
		}),
	)
}

func moduleRun(ctx context.Context, c *state.Call, a moduleArgs) (state.Plan, error) {
	keys := a.Other.Keys()
	if len(keys) == 0 || slices.ContainsFunc(keys, func(key any) bool { return !strings.Contains(value.Str(key), ".") }) {
		return planOldForm(ctx, c, a.Name, a.Other)
	}
	return planNewForm(ctx, c, a.Other), nil
}

// planNewForm plans calls whose keys are "module.function" or "module.function:label".
func planNewForm(ctx context.Context, c *state.Call, calls *value.Map) state.Plan {
	var missing, present, sentences []string
	for key := range calls.All() {
		fun, _, _ := strings.Cut(value.Str(key), ":")
		if _, err := c.Funcs.Find(ctx, c.Env, fun); err == nil {
			present = append(present, fun)
		} else {
			missing = append(missing, fun)
		}
	}
	plan := state.Plan{Result: state.Result{Extra: value.NewMap("name", calls.Keys())}}
	if missing != nil {
		plan.Outcome = state.Failed
		sentences = append(sentences, fmt.Sprintf("Unavailable function%s: %s.", plural(missing), strings.Join(missing, ", ")))
	} else {
		plan.Apply = func(ctx context.Context) (state.Result, error) { return callAll(ctx, c, calls), nil }
	}
	if present != nil && c.Test {
		sentences = append(sentences, fmt.Sprintf("Function%s %s to be executed.", plural(present), strings.Join(present, ", ")))
	}
	plan.Comment = strings.Join(sentences, " ")
	return plan
}

func plural(items []string) string {
	if len(items) > 1 {
		return "s"
	}
	return ""
}

func callAll(ctx context.Context, c *state.Call, calls *value.Map) state.Result {
	r := state.Result{Changes: value.NewMap(), Extra: value.NewMap("name", calls.Keys())}
	var failures, successes []string
	for key, given := range calls.All() {
		ret, err := callOne(ctx, c, value.Str(key), given)
		switch {
		case err != nil:
			failures = append(failures, fmt.Sprintf("'%s' failed: %v", key, err))
		case ret == false:
			failures = append(failures, fmt.Sprintf("'%s': False", key))
		case reportsFailure(ret, 0):
			failures = append(failures, fmt.Sprintf("'%s' failed: %s", key, summary(ret, "(error message N/A)")))
		default:
			successes = append(successes, fmt.Sprintf("%s: %s", key, summary(ret, "Success")))
			r.Changes.Set(key, ret)
		}
	}
	if r.Comment = strings.Join(append(failures, successes...), ", "); failures != nil {
		r.Outcome = state.Failed
	}
	return r
}

// callOne takes the dictionaries among the arguments as keywords, and the rest by position.
func callOne(ctx context.Context, c *state.Call, key string, given any) (any, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	items, isList := value.Items(given)
	if !isList && given != nil {
		items = []any{given}
	}
	var args []any
	kwargs := value.NewMap()
	for _, item := range items {
		if m, ok := item.(*value.Map); ok {
			kwargs.Update(m)
		} else {
			args = append(args, item)
		}
	}
	fun, _, _ := strings.Cut(key, ":")
	f, err := c.Funcs.Find(ctx, c.Env, fun)
	if err != nil {
		return nil, err
	}
	var missing []string
	for i, p := range f.Params {
		if p.Required && (i >= len(args) || p.Keyword) && !kwargs.Has(p.Name) {
			missing = append(missing, p.Name)
		}
	}
	if missing != nil {
		return nil, module.Invalidf("Missing arguments: %s", strings.Join(missing, ", "))
	}
	return c.Funcs.Call(ctx, c.Env, fun, args, kwargs)
}

// summary returns a result as text; for a dictionary, its comment.
func summary(ret any, fallback string) string {
	m, isMap := ret.(*value.Map)
	if !isMap {
		return value.Str(ret)
	}
	if comment, ok := m.Lookup("comment"); ok {
		return value.Str(comment)
	}
	return fallback
}

// reportsFailure looks through nested dictionaries for a result of False or a
// retcode other than 0.
func reportsFailure(ret any, depth int) bool {
	m, _ := ret.(*value.Map)
	for key, v := range m.All() {
		if key == "result" && v == false || key == "retcode" && !value.Equal(v, int64(0)) || depth < value.MaxDepth && reportsFailure(v, depth+1) {
			return true
		}
	}
	return false
}
