package sim

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// Sized is a function that only simulated minions have. It returns text of as
// many bytes as its argument says.
const Sized = "sim.sized"

// matches knows glob and list targets, and grain targets on a grain of the top level.
func matches(id string, job *value.Map) (bool, error) {
	target := job.Text("tgt")
	switch kind := job.Text("tgt_type"); kind {
	case "glob":
		return path.Match(target, id)
	case "list":
		return slices.Contains(job.List("tgt"), any(id)) || slices.Contains(strings.Split(target, ","), id), nil
	case "grain":
		name, pattern, _ := strings.Cut(target, ":")
		grain, ok := Grains(id).Lookup(name)
		if !ok {
			return false, nil
		}
		return path.Match(strings.ToLower(pattern), strings.ToLower(value.Str(grain)))
	default:
		return false, fmt.Errorf("a simulated minion cannot match a target of type %q", kind)
	}
}

// answer returns the result of a job.
func answer(id string, job *value.Map) (any, error) {
	args, keywords := slices.Clone(job.List("arg")), value.NewMap()
	if last := len(args) - 1; last >= 0 {
		if m, _ := args[last].(*value.Map); m.Bool("__kwarg__") {
			args, keywords = args[:last], m.Copy()
			keywords.Delete("__kwarg__")
		}
	}
	switch fun := job.Text("fun"); {
	case fun == "test.ping":
		return true, nil
	case fun == "test.arg":
		return value.NewMap("args", value.NewList(args...), "kwargs", keywords), nil
	case fun == "test.echo" && len(args) == 1:
		return args[0], nil
	case fun == "saltutil.find_job": // jobs run one at a time, so no other is running
		return value.NewMap(), nil
	case fun == "grains.items":
		return Grains(id), nil
	case fun == "grains.item":
		all, chosen := Grains(id), value.NewMap()
		for _, name := range args {
			chosen.Set(value.Str(name), "")
			if grain, ok := all.Lookup(value.Str(name)); ok {
				chosen.Set(value.Str(name), grain)
			}
		}
		return chosen, nil
	case fun == Sized && len(args) > 0:
		if size, ok := args[0].(int64); ok && size >= 0 {
			return strings.Repeat("x", int(size)), nil
		}
	}
	return nil, fmt.Errorf("a simulated minion cannot run %s with the arguments %.200s", value.Str(job.Get("fun")), value.Repr(job.Get("arg")))
}
