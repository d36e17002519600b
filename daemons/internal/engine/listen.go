package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/brine/brine/framing/value"
)

// listening gathers the mod_watch calls that listen and listen_in bring about.
type listening struct {
	graph         *graph
	changed       map[ref]bool
	woken         map[ref]bool
	tags          map[string]bool
	steps, faults []*step
}

// listeners returns the steps to take once the states have run, and ended ones
// for the references that name nothing.
func (r *run) listeners() (steps, faults []*step) {
	l := listening{graph: r.graph, changed: map[ref]bool{}, woken: map[ref]bool{}, tags: map[string]bool{}}
	off := compiler{opts: r.env.Opts}.disabled
	for _, s := range r.graph.steps {
		self := ref{s.low.Text("state"), value.Str(s.low.Get("__id__"))}
		for _, item := range listOf(s.low.Get("listen")) {
			if source, ok := l.read(item); ok && !off("listen") && l.hasChanged(source) {
				l.wake(self)
			}
		}
		for _, item := range listOf(s.low.Get("listen_in")) {
			if listener, ok := l.read(item); ok && !off("listen_in") && l.hasChanged(self) {
				l.wake(listener)
			}
		}
	}
	return l.steps, l.faults
}

// read returns the reference in an item. As in Salt, a bare name may match nothing.
func (l *listening) read(item any) (ref, bool) {
	r, _ := refOf(item)
	_, bare := item.(string)
	return r, !bare || l.graph.find(r) != nil
}

// find is the graph's, and notes a fault if there is nothing.
func (l *listening) find(r ref) []*step {
	found := l.graph.find(r)
	if found == nil {
		low := value.NewMap("state", "Listen_Error", "fun", "Listen_Error", "__id__", "listen_"+r.name, "name", "listen_"+r.kind)
		o := failure(low, fmt.Sprintf("Referenced state %s: %s does not exist", r.kind, r.name))
		o.fields.Set("name", "listen_"+r.kind+":"+r.name)
		l.add(&l.faults, low, o)
	}
	return found
}

func (l *listening) add(to *[]*step, low *value.Map, o *outcome) {
	if tag := tagOf(low); !l.tags[tag] {
		l.tags[tag], *to = true, append(*to, &step{low: low, tag: tag, progress: progress{outcome: o}})
	}
}

func (l *listening) hasChanged(r ref) bool {
	changed, known := l.changed[r]
	if !known {
		changed = slices.ContainsFunc(l.find(r), func(s *step) bool { return s.outcome != nil && s.outcome.changed() })
		l.changed[r] = changed
	}
	return changed
}

func (l *listening) wake(r ref) {
	if l.woken[r] {
		return
	}
	l.woken[r] = true
	for _, s := range slices.SortedFunc(slices.Values(l.find(r)), func(a, b *step) int { return cmp.Compare(a.position, b.position) }) {
		l.add(&l.steps, redirected(s.low, "mod_watch", "listener_"), nil)
	}
}

// beacons returns a call of mod_beacon for each state that asks for a beacon.
// Where the module has no such function, the call fails and says so.
func (r *run) beacons(ctx context.Context) (steps []*step) {
	for _, s := range r.graph.steps {
		if s.real != nil || !s.low.Has("beacon") {
			continue
		}
		low := redirected(s.low, "mod_beacon", "beacon_")
		if _, err := r.find(ctx, functionOf(low)); err == nil || low.Bool("beacon") {
			steps = append(steps, &step{low: low, tag: tagOf(low)})
		}
	}
	return steps
}

// redirected returns a chunk that calls one of its module's hooks instead.
func redirected(low *value.Map, hook, idPrefix string) *value.Map {
	low = low.Copy()
	low.Set("sfun", low.Get("fun"))
	low.Set("fun", hook)
	low.Set("__id__", idPrefix+value.Str(low.Get("__id__")))
	return low
}
