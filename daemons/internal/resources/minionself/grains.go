package minionself

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

func grainsStates() state.Module {
	return state.NewModule("grains",
		state.Func("exists", "Fail unless a grain exists.", planExists),
		state.Func("present", "Ensure a grain has a value.", planPresent).Positional("name value delimiter force"),
		state.Func("absent", "Ensure a grain is None, or is gone.", planAbsent).Positional("name destructive delimiter force"),
		state.Func("list_present", "Ensure a list grain, which is made if need be, holds a value or several.", planListPresent).Positional("name value delimiter"),
		state.Func("list_absent", "Ensure a list grain lacks a value or several.", planListAbsent).Positional("name value delimiter"),
		state.Func("append", "Ensure a list grain, which must exist, holds a value.", planAppend).Positional("name value convert delimiter"),
	)
}

type grain struct {
	Name      string `salt:"name,required" doc:"The grain, which may be nested."`
	Delimiter string `salt:"delimiter" default:":" doc:"What separates the parts of a nested name."`
}

type grainValue struct {
	grain
	Value any `salt:"value,required" doc:"The value."`
}

type forceArg struct {
	Force bool `salt:"force" default:"false" doc:"Replace a list or dictionary, or put one in place of a scalar."`
}

// key returns the name with colons between its parts.
func (g grain) key() string {
	if g.Delimiter == "" {
		return g.Name
	}
	return strings.ReplaceAll(g.Name, g.Delimiter, data.Delimiter)
}

func (g grain) lookup(ctx context.Context, c *state.Call) (any, bool) {
	top, _, _ := strings.Cut(g.key(), data.Delimiter)
	v, ok := data.Traverse(c.Grains.Having(ctx, top), g.key(), data.Delimiter)
	return value.Clone(v), ok
}

// report returns a result that goes by the grain's key, as Salt's do.
func (g grain) report(changes *value.Map, format string, args ...any) state.Result {
	return state.Result{Comment: fmt.Sprintf(format, args...), Changes: changes, Extra: value.NewMap("name", g.key())}
}

func (g grain) done(format string, args ...any) (state.Plan, error) {
	return state.Plan{Result: g.report(nil, format, args...)}, nil
}

func (g grain) fail(format string, args ...any) (state.Plan, error) {
	plan, _ := g.done(format, args...)
	plan.Outcome = state.Failed
	return plan, nil
}

// set stores the grain, and returns the top-level one as it then is.
func (g grain) set(ctx context.Context, c *state.Call, v any, force, destructive bool) (*value.Map, error) {
	reply, err := c.Funcs.Call(ctx, c.Env, "grains.set", []any{g.key(), v, force, destructive}, nil)
	result, _ := reply.(*value.Map)
	if err == nil && !result.Bool("result") {
		err = errors.New(result.Text("comment"))
	}
	if now, _ := g.lookup(ctx, c); err == nil && !value.Equal(now, v) {
		err = fmt.Errorf("the grain %s is still %s, since the configuration or the host itself decides it", g.key(), value.Repr(now))
	}
	return result.Map("changes"), err
}

// change is the plan that stores v. done gives the result, from what set returned.
func (g grain) change(c *state.Call, foreseen state.Result, v any, force, destructive bool, done func(stored *value.Map) state.Result) (state.Plan, error) {
	return state.Plan{Result: foreseen, Apply: func(ctx context.Context) (state.Result, error) {
		stored, err := g.set(ctx, c, v, force, destructive)
		if err != nil {
			return g.report(stored, ""), err
		}
		return done(stored), nil
	}}, nil
}

func planExists(ctx context.Context, c *state.Call, g grain) (state.Plan, error) {
	if _, ok := g.lookup(ctx, c); !ok {
		return g.fail("Grain does not exist")
	}
	return g.done("Grain exists")
}

func planPresent(ctx context.Context, c *state.Call, a struct {
	grainValue
	forceArg
}) (state.Plan, error) {
	foreseen := a.report(value.NewMap("new", a.key()), "Grain %s is set to be added", a.key())
	if old, exists := a.lookup(ctx, c); exists && value.Equal(old, a.Value) {
		return a.done("Grain is already set")
	} else if exists {
		foreseen = a.report(value.NewMap("changed", value.NewMap(a.key(), a.Value)), "Grain %s is set to be changed", a.key())
	}
	return a.change(c, foreseen, a.Value, a.Force, false, func(stored *value.Map) state.Result {
		return a.report(stored, "Set grain %s to %s", a.key(), value.Str(a.Value))
	})
}

func planAbsent(ctx context.Context, c *state.Call, a struct {
	grain
	Destructive bool `salt:"destructive" default:"false" doc:"Remove the grain, rather than set it to None."`
	forceArg
}) (state.Plan, error) {
	changes := value.NewMap("grain", a.key(), "value", nil)
	will, did := "Value for grain %s is set to be deleted (None)", "Value for grain %s was set to None"
	switch old, exists := a.lookup(ctx, c); {
	case !exists:
		return a.done("Grain %s does not exist", a.key())
	case a.Destructive:
		changes, will, did = value.NewMap("deleted", a.key()), "Grain %s is set to be deleted", "Grain %s was deleted"
	case old == nil:
		return a.done("Grain is already set")
	}
	return a.change(c, a.report(changes, will, a.key()), nil, a.Force, a.Destructive,
		func(*value.Map) state.Result { return a.report(changes, did, a.key()) })
}

func holds(items []any, v any) bool {
	return slices.ContainsFunc(items, func(item any) bool { return value.Equal(item, v) })
}

// values returns the items of a list, or else the one value.
func (a grainValue) values() (items []any, isList bool) {
	if items, isList = value.Items(a.Value); !isList {
		items = []any{a.Value}
	}
	return items, isList
}

// editList is change for a list. It starts from the list as it is by then, which
// a state that runs in parallel may have changed.
func (g grain) editList(c *state.Call, foreseen state.Result, edit func([]any) []any, done func(stored *value.Map) state.Result) (state.Plan, error) {
	return state.Plan{Result: foreseen, Apply: func(ctx context.Context) (state.Result, error) {
		lock := &modules.Shared[listLock](c.Env).Mutex
		lock.Lock()
		defer lock.Unlock()
		old, _ := g.lookup(ctx, c)
		items, isList := value.Items(old)
		if !isList && old != nil && old != "" {
			items = []any{old}
		}
		plan, _ := g.change(c, foreseen, value.NewList(edit(items)...), true, false, done)
		return plan.Apply(ctx)
	}}, nil
}

type listLock struct{ sync.Mutex }

func planListPresent(ctx context.Context, c *state.Call, a grainValue) (state.Plan, error) {
	old, exists := a.lookup(ctx, c)
	have, isList := value.Items(old)
	if !isList && value.Truthy(old) {
		return a.fail("Grain %s is not a valid list", a.key())
	}
	var held, missing []any
	wanted, several := a.values()
	for _, v := range wanted {
		if holds(have, v) {
			held = append(held, v)
		} else if !holds(missing, v) {
			missing = append(missing, v)
		}
	}
	if len(missing) == 0 {
		return a.done("Value %s is already in grain %s (or pending)", value.Str(a.Value), a.key())
	}
	added, note := value.Str(a.Value), ""
	if several {
		added = value.Str(value.NewList(missing...))
	}
	if len(held) > 0 {
		note = fmt.Sprintf("Removed value %s from update due to value found in \"%s\" (or pending).\n", value.Str(value.NewList(held...)), a.key())
	}
	if !exists {
		old = ""
	}
	foreseen := a.report(value.NewMap("new", old), "Grain %s is set to be added", a.key())
	if len(have) > 0 {
		foreseen.Comment = fmt.Sprintf("Value %s is set to be appended to grain %s", added, a.key())
	}
	return a.editList(c, foreseen, func(items []any) []any { return append(items, missing...) }, func(stored *value.Map) state.Result {
		return a.report(value.NewMap("new", stored), "%sAppend value %s to grain %s", note, added, a.key())
	})
}

func planListAbsent(ctx context.Context, c *state.Call, a grainValue) (state.Plan, error) {
	old, _ := a.lookup(ctx, c)
	have, isList := value.Items(old)
	if !value.Truthy(old) {
		return a.done("Grain %s does not exist", a.key())
	} else if !isList {
		return a.fail("Grain %s is not a valid list", a.key())
	}
	unwanted, _ := a.values()
	deleted := slices.DeleteFunc(slices.Clone(unwanted), func(v any) bool { return !holds(have, v) })
	comment := func(fate string) string {
		var lines []string
		for _, v := range unwanted {
			format := "Value %s is absent from grain %s"
			if holds(deleted, v) {
				format = fate
			}
			lines = append(lines, fmt.Sprintf(format, value.Str(v), a.key()))
		}
		return strings.Join(lines, "\n")
	}
	if len(deleted) == 0 {
		return a.done("%s", comment(""))
	}
	changes := value.NewMap("deleted", value.NewList(deleted...))
	return a.editList(c, a.report(changes, "%s", comment("Value %s in grain %s is set to be deleted")),
		func(items []any) []any {
			return slices.DeleteFunc(items, func(v any) bool { return holds(deleted, v) })
		},
		func(*value.Map) state.Result {
			return a.report(changes, "%s", comment("Value %s was deleted from grain %s"))
		})
}

func planAppend(ctx context.Context, c *state.Call, a struct {
	grainValue
	Convert bool `salt:"convert" default:"false" doc:"Make a list of a grain that is not one."`
}) (state.Plan, error) {
	old, exists := a.lookup(ctx, c)
	have, isList := value.Items(old)
	shown, changes := value.Str(a.Value), value.NewMap("added", a.Value)
	wanted, _ := a.values()
	missing := slices.DeleteFunc(slices.Clone(wanted), func(v any) bool { return holds(have, v) })
	foreseen := a.report(changes, "Value %s in grain %s is set to be added", shown, a.key())
	switch {
	case !exists:
		return a.fail("Grain %s does not exist", a.key())
	case isList && len(missing) == 0:
		return a.done("Value %s is already in the list for grain %s", shown, a.key())
	case !isList && !a.Convert:
		return a.fail("Grain %s is not a valid list", a.key())
	case !isList:
		foreseen = a.report(changes, "Grain %s is set to be converted to list and value %s will be added", a.key(), shown)
	}
	return a.editList(c, foreseen, func(items []any) []any { return append(items, missing...) },
		func(*value.Map) state.Result {
			return a.report(changes, "Value %s was added to grain %s", shown, a.key())
		})
}
