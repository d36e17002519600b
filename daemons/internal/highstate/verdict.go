package highstate

import (
	"context"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// Salt's return codes for state runs.
const (
	codeCompiler = 1
	codeFailure  = 2
	codePillar   = 5
)

// report returns the problems as a function's result.
func (p problems) report(ctx context.Context) any {
	module.SetRetcode(ctx, codeCompiler)
	return []string(p)
}

// stateRef names a state as a requisite does.
type stateRef struct{ module, id string }

func refOfTag(tag any) stateRef {
	mod, rest, _ := strings.Cut(value.Str(tag), "_|-")
	id, _, _ := strings.Cut(rest, "_|-")
	return stateRef{mod, id}
}

// failureHandlers maps a state to those that name it in onfail and have
// onfail_stop: False, whose success makes up for its failure.
func failureHandlers(high *value.Map) map[stateRef][]stateRef {
	handlers := map[stateRef][]stateRef{}
	for id, body := range high.All() {
		for mod, v := range asMap(body).All() {
			args, _ := value.Items(v)
			if !slices.ContainsFunc(args, func(arg any) bool { return asMap(arg).Get("onfail_stop") == false }) {
				continue
			}
			for _, arg := range args {
				for _, requisite := range asMap(arg).List("onfail") {
					for theirMod, theirID := range asMap(requisite).All() {
						failed := stateRef{value.Str(theirMod), value.Str(theirID)}
						handlers[failed] = append(handlers[failed], stateRef{value.Str(mod), value.Str(id)})
					}
				}
			}
		}
	}
	return handlers
}

// judge sets the return code of a run. As in Salt, one of no states has failed.
func judge(ctx context.Context, results *value.Map, handlers map[stateRef][]stateRef) {
	succeeded, failed := map[stateRef]bool{}, map[stateRef]bool{}
	for tag, result := range results.All() {
		switch asMap(result).Get("result") {
		case true:
			succeeded[refOfTag(tag)] = true
		case false:
			failed[refOfTag(tag)] = true
		}
	}
	ok := results.Len() > 0
	for ref := range failed {
		ok = ok && len(handlers[ref]) > 0 && !slices.ContainsFunc(handlers[ref], func(h stateRef) bool { return failed[h] || !succeeded[h] })
	}
	if !ok {
		module.SetRetcode(ctx, codeFailure)
	}
}

// eventful returns the results that changed something or did not succeed.
func eventful(results *value.Map) *value.Map {
	kept := value.NewMap()
	for tag, v := range results.All() {
		if result := asMap(v); !result.Bool("result") || result.Bool("changes") {
			kept.Set(tag, result)
		}
	}
	return kept
}

// noStates is the result of a highstate that found nothing to apply.
func noStates(ctx context.Context, comment string) *value.Map {
	module.SetRetcode(ctx, codeFailure)
	return value.NewMap("no_|-states_|-states_|-None", value.NewMap(
		"result", false, "comment", comment, "name", "No States", "changes", value.NewMap(), "__run_num__", 0))
}
