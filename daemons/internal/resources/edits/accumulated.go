package edits

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// accumulators holds what the file.accumulated states of one run have gathered.
type accumulators struct {
	mu  sync.Mutex
	all []*accumulator
}

type accumulator struct {
	file, name string
	texts      []any
	readers    []string // the IDs of the states that it is meant for
}

// Accumulated returns a copy of what this run has gathered for a file, as a
// list of texts under each accumulator's name, or nil if there is nothing.
func Accumulated(c *state.Call, filename string) *value.Map {
	gathered := value.NewMap()
	for _, acc := range accumulatorsOf(c, filename) {
		gathered.Set(acc.name, value.NewList(acc.texts...))
	}
	if gathered.Len() == 0 {
		return nil
	}
	return gathered.Clone()
}

func accumulatorsOf(c *state.Call, filename string) []accumulator {
	run := modules.Shared[accumulators](c.Env)
	run.mu.Lock()
	defer run.mu.Unlock()
	var found []accumulator
	for _, acc := range run.all {
		if acc.file == filename {
			found = append(found, *acc) // its lists only grow, so the copy stays as it is
		}
	}
	return found
}

// accumulatedFor returns the texts that are meant for the calling state, or,
// if no accumulator names it, all those of the file.
func accumulatedFor(c *state.Call, filename string) []string {
	var own, all []string
	for _, acc := range accumulatorsOf(c, filename) {
		lines := texts(value.Tuple(acc.texts))
		all = append(all, lines...)
		if slices.Contains(acc.readers, value.Str(c.Low.Get("__id__"))) {
			own = append(own, lines...)
		}
	}
	if own == nil {
		return all
	}
	return own
}

// add reports whether any of the texts was new.
func (run *accumulators) add(file, name string, texts []any, readers []string) bool {
	run.mu.Lock()
	defer run.mu.Unlock()
	i := slices.IndexFunc(run.all, func(acc *accumulator) bool { return acc.file == file && acc.name == name })
	if i < 0 {
		i, run.all = len(run.all), append(run.all, &accumulator{file: file, name: name})
	}
	acc := run.all[i]
	acc.readers = append(acc.readers, readers...)
	had := len(acc.texts)
	for _, text := range texts {
		if !slices.ContainsFunc(acc.texts, func(held any) bool { return value.Equal(held, text) }) {
			acc.texts = append(acc.texts, text)
		}
	}
	return len(acc.texts) > had
}

// readersOf returns the states that a chunk comes before, where they may be file states.
func readersOf(low *value.Map) []string {
	var ids []string
	for _, requisite := range slices.Concat(low.List("require_in"), low.List("watch_in")) {
		if typed, ok := requisite.(*value.Map); !ok {
			ids = append(ids, value.Str(requisite))
		} else if typed.Has("file") {
			ids = append(ids, value.Str(typed.Get("file")))
		}
	}
	return ids
}

// planAccumulated gathers while it plans: that changes only the run's memory,
// and a test run needs the texts too.
func planAccumulated(_ context.Context, c *state.Call, a struct {
	Name     string `salt:"name,required" doc:"The accumulator's name."`
	Filename string `salt:"filename,required" doc:"The file whose template or block gets the text."`
	Text     any    `salt:"text,required" doc:"A text, or a list of them."`
	state.Lenient
}) (state.Plan, error) {
	readers := readersOf(c.Low)
	switch {
	case a.Text == nil:
		return state.Plan{}, module.Failf("No text supplied for accumulator")
	case readers == nil:
		return state.Plan{}, module.Failf("Orphaned accumulator %s in %s:%s", a.Name, c.Low.Text("__sls__"), value.Str(c.Low.Get("__id__")))
	case modules.Shared[accumulators](c.Env).add(a.Filename, a.Name, items(a.Text), readers):
		return state.Done(fmt.Sprintf("Accumulator %s for file %s was charged by text", a.Name, a.Filename))
	}
	return state.Done("")
}
