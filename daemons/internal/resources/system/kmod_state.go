package system

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type kmodsArgs struct {
	Name string `salt:"name,required" doc:"The module's name."`
	kmodPersist
	Mods []string `salt:"mods" doc:"Several modules, instead of name."`
}

func (a kmodsArgs) mods() []string {
	if a.Mods == nil {
		return []string{a.Name}
	}
	return a.Mods
}

// kmodsAre returns a line such as "Kernel module a is present", or none for no modules.
func kmodsAre(mods []string, what string) []string {
	switch len(mods) {
	case 0:
		return nil
	case 1:
		return []string{fmt.Sprintf("Kernel module %s is %s", mods[0], what)}
	}
	return []string{fmt.Sprintf("Kernel modules %s are %s", strings.Join(mods, ", "), what)}
}

// split parts mods into those whose names pass the test, and the rest.
func split(mods []string, test func(name string) bool) (yes, no []string) {
	yes = slices.DeleteFunc(slices.Clone(mods), func(mod string) bool { return !test(kmodName(mod)) })
	return yes, without(mods, yes)
}

func (h host) planKmod(ctx context.Context, c *state.Call, a kmodsArgs) (state.Plan, error) {
	loaded, err1 := h.loadedKmods()
	builtin, err2 := h.builtinKmods()
	listed, err3 := h.kmodNames(kmodConfig(ctx, c.Env))
	if err := errors.Join(err1, err2, err3); err != nil {
		return state.Plan{}, err
	}
	present, missing := split(a.mods(), func(name string) bool {
		return (slices.Contains(loaded, name) || slices.Contains(builtin, name)) && (!a.Persist || slices.Contains(listed, name))
	})
	lines := kmodsAre(present, "already present")
	if len(missing) == 0 {
		return state.Done(strings.Join(lines, "\n"))
	}
	return state.Change(strings.Join(slices.Concat(lines, kmodsAre(missing, "set to be loaded")), "\n"), nil, func(ctx context.Context) (state.Result, error) {
		available, err := h.availableKmods(ctx)
		if err != nil {
			return state.Result{}, err
		}
		loadable, unavailable := split(missing, func(name string) bool { return slices.Contains(available, name) })
		result := changeKmods(slices.Concat(lines, kmodsAre(unavailable, "unavailable")), loadable, "load", "Loaded", func(mod string) ([]string, error) {
			return h.loadKmod(ctx, c.Env, mod, a.Persist)
		})
		if len(unavailable) > 0 {
			result.Outcome = state.Failed
		}
		return result, nil
	})
}

func (h host) planNoKmod(ctx context.Context, c *state.Call, a struct {
	kmodsArgs
	kmodComment
}) (state.Plan, error) {
	loaded, err1 := h.loadedKmods()
	listed, err2 := h.kmodNames(kmodConfig(ctx, c.Env))
	if err := errors.Join(err1, err2); err != nil {
		return state.Plan{}, err
	}
	present, gone := split(a.mods(), func(name string) bool {
		return slices.Contains(loaded, name) || a.Persist && slices.Contains(listed, name)
	})
	if len(present) == 0 {
		return state.Done(strings.Join(kmodsAre(gone, "already removed"), "\n"))
	}
	return state.Change(kmodsAre(present, "set to be removed")[0], nil, func(ctx context.Context) (state.Result, error) {
		return changeKmods(nil, present, "remove", "Removed", func(mod string) ([]string, error) {
			return h.removeKmod(ctx, c.Env, mod, a.Persist, a.Comment)
		}), nil
	})
}

// changeKmods changes each module, whatever becomes of the others, and adds to the lines of the comment.
func changeKmods(lines, mods []string, verb, past string, change func(mod string) ([]string, error)) state.Result {
	result := state.Result{Changes: value.NewMap()}
	var done, failures []string
	for _, mod := range mods {
		changed, err := change(mod)
		for _, name := range changed {
			result.Changes.Set(name, strings.ToLower(past))
		}
		switch {
		case err != nil:
			failures = append(failures, fmt.Sprintf("Failed to %s kernel module %s: %v", verb, mod, err))
		case !result.Changes.Has(kmodName(mod)):
			failures = append(failures, fmt.Sprintf("Failed to %s kernel module %s", verb, mod))
		default:
			done = append(done, mod)
		}
	}
	if len(done) == 1 {
		lines = append(lines, past+" kernel module "+done[0])
	} else if len(done) > 1 {
		lines = append(lines, past+" kernel modules "+strings.Join(done, ", "))
	}
	if len(failures) > 0 {
		result.Outcome = state.Failed
	}
	result.Comment = strings.Join(append(lines, failures...), "\n")
	return result
}
