package engine

import (
	"context"
	"fmt"
	"sync"

	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// maxParallel bounds the parallel states that run at once, unless
// state_max_parallel does.
const maxParallel = 64

// progress is a step's part in a run. Only the run's own goroutine touches it.
type progress struct {
	waiting  int  // for so many of the steps it depends on
	deferred bool // passed over, until waiting is zero
	number   int  // its __run_num__ plus one; a parallel step gets it on starting
	outcome  *outcome
}

// run takes the steps of a graph in order.
type run struct {
	*caller
	graph   *graph
	results *value.Map
	count   int // the next __run_num__
	total   int // of the steps in hand, for events

	halted   bool    // by failhard or a kill
	ready    []*step // deferred steps that wait no longer
	inFlight int
	workers  int
	queue    chan func()
	ended    chan ending
	group    sync.WaitGroup
}

type ending struct {
	step    *step
	outcome *outcome
}

func newRun(env *modules.Env, states *state.Table, g *graph, o Options) *run {
	c := newCaller(env, states, o)
	for _, s := range g.steps {
		c.chunks = append(c.chunks, s.low)
	}
	return &run{caller: c, graph: g, results: value.MakeMap(len(g.steps))}
}

// all runs the states, and then what listens to them and their beacons.
func (r *run) all(ctx context.Context) *value.Map {
	r.loadSettings(ctx)
	steps := r.graph.steps
	if r.ID != "" {
		steps = r.graph.needed(r.ID)
	}
	for _, s := range steps {
		if r.OrchestrationJid != "" {
			s.low.Set("__orchestration_jid__", r.OrchestrationJid)
		}
	}
	r.take(ctx, steps)
	if r.ID != "" || ctx.Err() != nil {
		return r.results
	}
	listeners, faults := r.listeners()
	r.take(ctx, listeners)
	for _, s := range faults {
		r.record(s, s.outcome)
	}
	r.take(ctx, r.beacons(ctx))
	return r.results
}

// take runs steps, and returns when none is running.
func (r *run) take(ctx context.Context, steps []*step) {
	r.halted, r.total, r.ready, r.workers = false, len(steps), nil, 0
	r.queue, r.ended = make(chan func(), len(steps)), make(chan ending, len(steps))
	defer r.group.Wait()
	defer close(r.queue)
	for _, s := range steps {
		s.waiting = len(s.in)
	}
	for _, s := range steps {
		for len(r.ended) > 0 || len(r.ready) > 0 {
			r.advance(ctx)
		}
		s.deferred = s.waiting > 0 && mayDefer(s)
		for s.waiting > 0 && !s.deferred && !r.halted {
			r.advance(ctx)
		}
		if !s.deferred {
			r.start(ctx, s)
		}
	}
	for r.inFlight > 0 || len(r.ready) > 0 {
		r.advance(ctx)
	}
}

// mayDefer reports whether later states may pass a step that has to wait: it is
// parallel, or waits for one that was passed.
func mayDefer(s *step) bool {
	for _, e := range s.in {
		if e.from.deferred {
			return true
		}
	}
	return s.low.Bool("parallel")
}

// advance starts a deferred step, or else waits for a parallel one to end.
func (r *run) advance(ctx context.Context) {
	if len(r.ready) > 0 {
		s := r.ready[0]
		r.ready, s.deferred = r.ready[1:], false
		r.start(ctx, s)
		return
	}
	e := <-r.ended
	r.inFlight--
	r.finish(ctx, e.step, e.outcome)
}

// start runs a step whose requisites have ended, or hands it to a worker.
func (r *run) start(ctx context.Context, s *step) {
	switch {
	case r.halted:
		return
	case s.outcome != nil: // settled when its rehearsal was due
		r.release(s)
		return
	case ctx.Err() != nil:
		r.record(s.reported(), stopped(s.low))
		r.halted = true
		return
	}
	v := judge(s)
	if glob := r.disabledBy(s.low); glob != "" {
		v.broken, v.skip = true, fmt.Sprintf(`The state function "%s" is currently disabled by "%s", to re-enable, run state.enable %[2]s.`, functionOf(s.low), glob)
	}
	switch changes := watchedChanges(s); {
	case v.skip != "":
		r.skip(ctx, s, v)
	case s.real != nil:
		s.outcome = r.rehearse(ctx, s.low)
		r.release(s)
	case s.low.Bool("parallel"):
		r.fork(ctx, s, func() *outcome { return r.perform(ctx, s.low, v, changes, nil) })
	default:
		r.finish(ctx, s, r.perform(ctx, s.low, v, changes, r.results))
	}
}

func stopped(low *value.Map) *outcome {
	return notRun(low, false, "State was not run because the job was stopped")
}

// reported returns the step under whose tag the result of s belongs.
func (s *step) reported() *step {
	if s.real != nil {
		return s.real
	}
	return s
}

// skip ends a step that its requisites keep from running.
func (r *run) skip(ctx context.Context, s *step, v verdict) {
	o := notRun(s.low, !v.broken, v.skip)
	switch {
	case s.real != nil:
		s.outcome, s.real.outcome = o, o
		r.report(ctx, s.real, o)
		r.release(s)
		return
	case v.broken && s.rehearsal != nil && s.rehearsal.outcome != nil:
		o = &outcome{fields: s.rehearsal.outcome.fields.Copy(), calls: 1, withheld: true}
		o.fields.Set("changes", value.NewMap())
		o.fields.Delete("start_time")
		o.fields.Delete("duration")
	}
	r.finish(ctx, s, o)
}

func (r *run) fork(ctx context.Context, s *step, work func() *outcome) {
	r.count++
	s.number = r.count
	r.inFlight++
	r.queue <- func() {
		o := stopped(s.low)
		if ctx.Err() == nil {
			o = work()
			o.fields.Set("__parallel__", true)
		}
		r.ended <- ending{s, o}
	}
	limit := int(r.env.Opts.Int("state_max_parallel"))
	if limit <= 0 {
		limit = maxParallel
	}
	if queue := r.queue; r.workers < min(limit, r.inFlight) {
		r.workers++
		r.group.Go(func() {
			for job := range queue {
				job()
			}
		})
	}
}

func (r *run) finish(ctx context.Context, s *step, o *outcome) {
	s.outcome = o
	r.report(ctx, s, o)
	r.release(s)
}

// release tells the dependents of s that it has ended.
func (r *run) release(s *step) {
	for _, e := range s.out {
		if e.to.waiting--; e.to.waiting == 0 && e.to.deferred {
			r.ready = append(r.ready, e.to)
		}
	}
}
