// Package engine compiles high data to ordered chunks, and runs them under
// their requisites and conditions. It is Salt's State class.
//
// High data maps each ID to a body, which maps a state module to a list of
// arguments and a function's name. A chunk, or low state, is one call of one
// state function.
package engine

import (
	"context"
	"slices"

	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// Options say how to run states.
type Options struct {
	Test             bool   // change nothing
	Mock             bool   // call no state function
	Jid              string // for the tags of events
	OrchestrationJid string // given to each chunk as __orchestration_jid__
	// ID, if set, limits the run to the states of that ID and all that they need.
	ID string
}

// Compile returns the chunks of high in the order in which they would run. The
// target of a prereq is listed twice: for its test run, and for its real one.
// high is not changed.
func Compile(high, opts *value.Map) (chunks []*value.Map, errs []string) {
	c := compiler{opts: opts, verbatim: true}
	return listed(c.compile(high))
}

// CompileAsWritten is Compile without the effects of extend, exclude and the _in
// requisites, which is what state.show_low_sls shows.
func CompileAsWritten(high, opts *value.Map) (chunks []*value.Map, errs []string) {
	if errs := Verify(high); len(errs) > 0 {
		return nil, errs
	}
	return listed(compiler{opts: opts}.graph(high, exclusionsOf(nil)))
}

func listed(g *graph, errs []string) ([]*value.Map, []string) {
	if errs != nil {
		return nil, errs
	}
	chunks := make([]*value.Map, len(g.steps))
	for i, s := range g.steps {
		chunks[i] = s.low.Clone()
	}
	return chunks, nil
}

// Run compiles high and runs it. It returns each state's result under its tag,
// or else the errors that kept all of them from running.
//
// env is the run's own. reload_pillar calls its RefreshPillar, and
// reload_grains its RefreshGrains.
func Run(ctx context.Context, env *modules.Env, states *state.Table, high *value.Map, o Options) (results *value.Map, errs []string) {
	c := runCompiler(ctx, env, states)
	g, errs := c.compile(high)
	if errs != nil {
		return nil, errs
	}
	return newRun(env, states, g, o).all(ctx), nil
}

// RunChunks is Run for chunks, which keep their order as far as their
// requisites allow. They are not changed.
func RunChunks(ctx context.Context, env *modules.Env, states *state.Table, chunks []*value.Map, o Options) (results *value.Map, errs []string) {
	g := newGraph()
	for _, low := range chunks {
		for _, key := range []string{"state", "fun", "name"} {
			if !low.Has(key) {
				errs = append(errs, `Missing "`+key+`" data`)
			}
		}
		g.add(identified(low))
	}
	if errs == nil {
		errs = runCompiler(ctx, env, states).link(g)
	}
	if errs == nil {
		errs = g.sort(givenOrder(chunks, g))
	}
	if errs != nil {
		return nil, errs
	}
	return newRun(env, states, g, o).all(ctx), nil
}

// identified returns a copy of low that has an ID.
func identified(low *value.Map) *value.Map {
	if low = low.Copy(); !low.Has("__id__") {
		low.Set("__id__", low.Get("name"))
	}
	return low
}

// compiler turns high data into a sorted graph.
type compiler struct {
	opts *value.Map
	// mayReact reports whether a state module may have a mod_watch. It is nil if nothing will run.
	mayReact func(module string) bool
	// verbatim keeps the repeats that Salt shows in a requisite that comes from
	// an _in form. They mean nothing, and grow with the square of its length.
	verbatim bool
}

// runCompiler returns the compiler of a run. A module in Python is not asked for
// its mod_watch before it is needed, since an earlier state may be what lets it load.
func runCompiler(ctx context.Context, env *modules.Env, states *state.Table) compiler {
	c := &caller{env: env, states: states}
	return compiler{opts: env.Opts, mayReact: func(module string) bool { return !states.HasModule(module) || c.reacts(ctx, module) }}
}

func (c compiler) compile(high *value.Map) (*graph, []string) {
	high = high.Copy()
	if errs := append(Extend(high), Verify(high)...); len(errs) > 0 {
		return nil, errs
	}
	if errs := c.invert(high); errs != nil {
		return nil, errs
	}
	return c.graph(high, exclusionsOf(high))
}

func (c compiler) graph(high *value.Map, excluded exclusions) (*graph, []string) {
	g := newGraph()
	for id, body := range bodies(high) {
		if !excluded.covers(id, body) {
			for _, low := range chunksOf(id, body) {
				g.add(low)
			}
		}
	}
	errs := c.link(g)
	return g, append(errs, g.sort(declaredOrder(g))...)
}

// disabled reports whether disabled_requisites names a requisite.
func (c compiler) disabled(requisite string) bool {
	return slices.Contains(listOf(c.opts.Get("disabled_requisites")), any(requisite))
}

// watches reports whether watch is more than require to a state module.
func (c compiler) watches(module string) bool {
	return reactsInSalt(module) || c.mayReact != nil && c.mayReact(module)
}

// reactsInSalt names Salt's modules that have a mod_watch, so that one which
// lacks it here fails rather than does nothing.
func reactsInSalt(module string) bool {
	switch module {
	case "at", "cmd", "etcd", "event", "module", "mount", "pkg", "service", "test":
		return true
	}
	return false
}
