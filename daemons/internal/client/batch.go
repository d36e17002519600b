package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/framing/value"
)

// gatherWindow is how long more returns are awaited after one, so that slots
// which come free together are filled by one publish.
const gatherWindow = 20 * time.Millisecond

// A Starter is [Client.Start], or wraps it.
type Starter func(context.Context, Request) (*Job, error)

// Subset returns a random choice of at most size among the minions that answer
// and have r's functions, or [ErrNoMinions].
func Subset(ctx context.Context, start Starter, r Request, size int) (roster.Target, error) {
	funs, compound := value.Items(r.Fun)
	if !compound {
		funs = []any{r.Fun}
	}
	job, err := start(ctx, Request{Target: r.Target, Fun: "sys.list_functions", Arg: value.NewList(funs...), Timeout: r.Timeout, GatherTimeout: r.GatherTimeout})
	if err != nil {
		return roster.Target{}, err
	}
	defer job.Close()
	var able []string
	for ret, err := range job.Returns(ctx) {
		if err != nil {
			return roster.Target{}, err
		}
		has := ret.Load.Strings("return")
		if !slices.ContainsFunc(funs, func(fun any) bool { return !slices.Contains(has, value.Str(fun)) }) {
			able = append(able, ret.Minion)
		}
	}
	if len(able) == 0 {
		return roster.Target{}, ErrNoMinions
	}
	rand.Shuffle(len(able), func(i, j int) { able[i], able[j] = able[j], able[i] })
	return roster.Target{Expr: value.Of(able[:min(size, len(able))]), Type: "list"}, nil
}

// A Batch runs a job on a few minions at a time, all under one id. Its user
// calls Fill and Collect in turn until it is Done, and must Close it.
type Batch struct {
	Start   Starter
	Request Request  // its target is ignored
	Queue   []string // the minions that have not been sent the job
	// Each of Size slots is active, free, or resting for Rest after a return.
	Size int
	Rest time.Duration
	// Sending, if set, is told of minions before they are sent the job.
	Sending func(minions []string)
	// Job is nil until the first are.
	Job *Job

	active  map[string]bool
	resting []time.Time // when each comes free, in order
}

// Done reports whether every minion has returned or been given up on.
func (b *Batch) Done() bool { return len(b.active)+len(b.Queue) == 0 }

// Close stops listening. The job goes on where it has been sent.
func (b *Batch) Close() {
	if b.Job != nil {
		b.Job.Close()
	}
}

// Fill sends the job to as many more minions as there are free slots.
func (b *Batch) Fill(ctx context.Context) (err error) {
	b.resting = slices.DeleteFunc(b.resting, func(t time.Time) bool { return time.Until(t) <= 0 })
	next := b.Queue[:min(b.Size-len(b.active)-len(b.resting), len(b.Queue))]
	if len(next) == 0 {
		return nil
	}
	if b.Sending != nil {
		b.Sending(next)
	}
	if b.Job != nil {
		err = b.Job.Extend(ctx, next)
	} else {
		b.active, b.Request.Target = map[string]bool{}, roster.Target{Expr: value.Of(next), Type: "list"}
		b.Job, err = b.Start(ctx, b.Request)
	}
	if err != nil {
		return err
	}
	b.Queue = b.Queue[len(next):]
	for _, id := range next {
		b.active[id] = true
	}
	return nil
}

// Collect waits for some returns, or for a resting slot to come free.
func (b *Batch) Collect(ctx context.Context) (returns []Return, err error) {
	until := time.Now().Add(time.Hour)
	if len(b.resting) > 0 {
		until = b.resting[0]
	}
	if len(b.active) == 0 {
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(until)):
		}
		return nil, ctx.Err()
	}
	for len(b.active) > 0 {
		ret, err := b.Job.Poll(ctx, time.Until(until))
		if errors.Is(err, ErrNotYet) {
			break
		} else if err != nil {
			return returns, err
		}
		if returns = append(returns, ret); len(returns) == 1 {
			until = time.Now().Add(gatherWindow)
		}
		if b.active[ret.Minion] {
			delete(b.active, ret.Minion)
			b.resting = append(b.resting, time.Now().Add(b.Rest))
		}
	}
	return returns, nil
}

// Drain runs the batch to its end, and visits each return. With failhard it
// ends early, at a failure.
func (b *Batch) Drain(ctx context.Context, failhard bool, visit func(Return)) error {
	for halt := false; !halt && !b.Done(); {
		if err := b.Fill(ctx); err != nil {
			return err
		}
		returns, err := b.Collect(ctx)
		if err != nil {
			return err
		}
		for _, ret := range returns {
			visit(ret)
		}
		halt = failhard && slices.ContainsFunc(returns, Return.Failed)
	}
	return nil
}
