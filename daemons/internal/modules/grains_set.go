package modules

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/grains"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// grainEdit is what a function decided: the top-level grains to store, if any,
// and what to return.
type grainEdit struct {
	store       *value.Map
	destructive bool // None removes a grain
	result      any
}

// editGrains decides on and stores a change under the grains file's lock, so
// that jobs and salt-call never lose each other's changes.
func editGrains(ctx context.Context, env *Env, refreshPillar bool, decide func() grainEdit) (any, error) {
	if env.ConfigDir == "" || env.RefreshGrains == nil {
		return nil, lacks("a minion's grains file")
	}
	edit, err := editGrainsLocked(ctx, env, decide)
	if err == nil && edit.store != nil && refreshPillar && env.RefreshPillar != nil {
		if err := env.RefreshPillar(ctx); err != nil {
			env.Log.Warn("The grains were stored, but the pillar was not refreshed", "error", err)
		}
	}
	return edit.result, err
}

func editGrainsLocked(ctx context.Context, env *Env, decide func() grainEdit) (edit grainEdit, err error) {
	unlock, err := grains.LockFile(ctx, env.ConfigDir)
	if err != nil {
		return edit, err
	}
	defer unlock()
	stored, err := grains.ReadFile(env.ConfigDir)
	if err != nil {
		return edit, module.Failf("Unable to read existing grains file: %w", err)
	}
	if err := env.RefreshGrains(ctx); err != nil { // another process may have changed the file
		return edit, err
	}
	if edit = decide(); edit.store == nil {
		return edit, nil
	}
	for key, v := range edit.store.All() {
		if v == nil && edit.destructive {
			stored.Delete(key)
		} else {
			stored.Set(key, v)
		}
	}
	if err := grains.WriteFile(env.ConfigDir, stored); err != nil {
		return edit, module.Failf("Unable to write the grains file: %w", err)
	}
	return edit, env.RefreshGrains(ctx)
}

type grainValue struct {
	grainKey
	Val any `salt:"val,required" doc:"The value."`
}

type destructiveArg struct {
	Destructive bool `salt:"destructive" default:"false" doc:"Remove a grain whose value is None."`
}

type forceArg struct {
	Force bool `salt:"force" default:"false" doc:"Replace a list or dictionary, or put one in place of a scalar."`
}

type setvalOptions struct {
	destructiveArg
	RefreshPillar bool `salt:"refresh_pillar" default:"true" doc:"Compile the pillar again afterwards."`
}

func (o setvalOptions) store(ctx context.Context, env *Env, values *value.Map) (any, error) {
	return editGrains(ctx, env, o.RefreshPillar, func() grainEdit { return grainEdit{values, o.Destructive, values} })
}

func grainsSetval(ctx context.Context, env *Env, a struct {
	grainValue
	setvalOptions
}) (any, error) {
	return a.store(ctx, env, value.NewMap(a.Key, a.Val))
}

func grainsSetvals(ctx context.Context, env *Env, a struct {
	Grains *value.Map `salt:"grains,required" doc:"The grains and their values."`
	setvalOptions
}) (any, error) {
	if a.Grains == nil {
		return nil, module.Invalidf("setvals grains must be a dictionary.")
	}
	return a.store(ctx, env, a.Grains)
}

func cutLast(key, delimiter string) (parent, child string, nested bool) {
	delimiter = cmp.Or(delimiter, data.Delimiter)
	i := strings.LastIndex(key, delimiter)
	if i < 0 {
		return key, "", false
	}
	return key[:i], key[i+len(delimiter):], true
}

// editList stores a changed copy of a list grain. A change that does not apply
// returns why instead, which Salt reports as a result and not as an error.
func editList(ctx context.Context, env *Env, key, delimiter string, convert bool, change func(*value.List) string) (any, error) {
	return editGrains(ctx, env, true, func() grainEdit {
		old := env.grainOr(ctx, key, delimiter, value.NewList())
		list, ok := old.(*value.List)
		if !ok && !convert {
			return grainEdit{result: fmt.Sprintf("The key %s is not a valid list", key)}
		}
		if !ok {
			if list = value.NewList(); old != nil {
				list.Append(old)
			}
		}
		if why := change(list); why != "" {
			return grainEdit{result: why}
		}
		top, v, why := nestGrain(ctx, env, grainsSetArgs{grainKey: grainKey{key}, Val: list, delimited: delimited{delimiter}})
		if why != "" {
			return grainEdit{result: why}
		}
		return grainEdit{store: value.NewMap(top, v), result: value.NewMap(top, v)}
	})
}

func indexOf(items []any, v any) int {
	return slices.IndexFunc(items, func(item any) bool { return value.Equal(item, v) })
}

func grainsAppend(ctx context.Context, env *Env, a struct {
	grainValue
	Convert bool `salt:"convert" default:"false" doc:"Make a list of a grain that is not one."`
	delimited
}) (any, error) {
	return editList(ctx, env, a.Key, a.Delimiter, a.Convert, func(list *value.List) string {
		if indexOf(list.Items, a.Val) >= 0 {
			return fmt.Sprintf("The val %s was already in the list %s", value.Str(a.Val), a.Key)
		}
		if more, ok := a.Val.(*value.List); ok {
			list.Append(more.Items...)
		} else {
			list.Append(a.Val)
		}
		return ""
	})
}

func grainsRemove(ctx context.Context, env *Env, a struct {
	grainValue
	delimited
}) (any, error) {
	return editList(ctx, env, a.Key, a.Delimiter, false, func(list *value.List) string {
		i := indexOf(list.Items, a.Val)
		if i < 0 {
			return fmt.Sprintf("The val %s was not in the list %s", value.Str(a.Val), a.Key)
		}
		list.Items = slices.Delete(list.Items, i, i+1)
		return ""
	})
}

type grainsSetArgs struct {
	grainKey
	Val any `salt:"val" default:"" doc:"The value."`
	forceArg
	destructiveArg
	delimited
}

func grainsSet(ctx context.Context, env *Env, a grainsSetArgs) (any, error) {
	unchanged := func(ok bool, comment string) grainEdit {
		return grainEdit{result: value.NewMap("comment", comment, "changes", value.NewMap(), "result", ok)}
	}
	return editGrains(ctx, env, true, func() grainEdit {
		const hint = " Use 'force=True' to overwrite."
		switch old, exists := env.grain(ctx, a.Key, a.Delimiter); {
		case exists && value.Equal(old, a.Val) && (a.Val != nil || !a.Destructive):
			return unchanged(true, "Grain is already set")
		case old == nil || a.Force:
		case isContainer(old):
			return unchanged(false, "The key '"+a.Key+"' exists but is a dict or a list."+hint)
		case isContainer(a.Val):
			return unchanged(false, "The key '"+a.Key+"' exists and the given value is a dict or a list."+hint)
		}
		top, v, why := nestGrain(ctx, env, a)
		if why != "" {
			return unchanged(false, why+hint)
		}
		changes := value.NewMap(top, v)
		return grainEdit{changes, a.Destructive, value.NewMap("comment", "", "changes", changes, "result", true)}
	})
}

func isContainer(v any) bool {
	switch v.(type) {
	case *value.Map, *value.List:
		return true
	}
	return false
}

// nestGrain returns the top-level grain as it would be with a.Val under a.Key,
// or else why it cannot hold that.
func nestGrain(ctx context.Context, env *Env, a grainsSetArgs) (top string, v any, why string) {
	top, v = a.Key, a.Val
	for {
		parent, child, nested := cutLast(top, a.Delimiter)
		if !nested {
			return top, v, ""
		}
		holder := env.grainOr(ctx, parent, a.Delimiter, value.NewMap())
		switch h := holder.(type) {
		case *value.Map:
			if v == nil && a.Destructive {
				h.Delete(child)
			} else {
				h.Set(child, v)
			}
		case *value.List:
			setInList(h, child, v)
		default:
			if !a.Force && !value.Equal(h, child) {
				return "", nil, fmt.Sprintf("The key '%s' value is '%s', which is different from the provided key '%s'.", parent, value.Str(h), child)
			}
			holder = value.NewMap(child, v)
		}
		top, v = parent, holder
	}
}

// setInList treats a list as a series of keys and one-key dictionaries.
func setInList(list *value.List, key string, v any) {
	found := false
	for i, item := range list.Items {
		if m, _ := item.(*value.Map); m.Has(key) {
			m.Set(key, v)
			found = true
		} else if value.Equal(item, key) {
			list.Items[i], found = value.NewMap(key, v), true
		}
	}
	if !found {
		list.Append(value.NewMap(key, v))
	}
}

func grainsDelval(ctx context.Context, env *Env, a struct {
	grainKey
	destructiveArg
	forceArg
}) (any, error) {
	return grainsSet(ctx, env, grainsSetArgs{grainKey: a.grainKey, forceArg: a.forceArg, destructiveArg: a.destructiveArg})
}

func grainsDelkey(ctx context.Context, env *Env, a struct {
	grainKey
	forceArg
}) (any, error) {
	return grainsSet(ctx, env, grainsSetArgs{grainKey: a.grainKey, forceArg: a.forceArg, destructiveArg: destructiveArg{true}})
}
