package api

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/framing/value"
)

// A batch runs one job on a few minions at a time.
type batch struct {
	*call
	request       client.Request
	rest          time.Duration // of a slot, after each return
	failhard, raw bool

	job   *client.Job
	queue []string
	// Each of size slots is active, resting or free.
	size    int
	active  map[string]bool
	resting []time.Time // when each comes free, in order
}

// batchSize reads a count or a percentage, and returns what it comes to for so many minions.
func (c *call) batchSize() func(minions int) int {
	v := c.take("batch")
	if v == nil {
		v = "10%"
	}
	text, percent := strings.CutSuffix(value.Str(v), "%")
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !(n > 0) {
		c.wrong("batch", "a positive number or percentage", v)
	}
	return func(minions int) int {
		if percent {
			return max(int(min(n, 100)*float64(minions)/100), 1)
		}
		return max(int(min(n, float64(minions))), 1)
	}
}

func (c *call) localBatch(ctx context.Context) ([]any, error) {
	b := &batch{call: c, rest: c.seconds("batch_wait"), raw: c.flag("raw"), failhard: c.b.cfg.Opts.Bool("failhard"), active: map[string]bool{}}
	if c.low.Has("failhard") {
		b.failhard = c.flag("failhard")
	}
	size := c.batchSize()
	r, err := c.request()
	if err != nil {
		return nil, err
	}
	err = c.gather(ctx, client.Request{Target: r.Target, Fun: "test.ping", Timeout: r.Timeout, GatherTimeout: r.GatherTimeout}, func(_ string, ret client.Return) {
		if ret.Load != nil {
			b.queue = append(b.queue, ret.Minion)
		}
	})
	if err != nil && !errors.Is(err, client.ErrNoMinions) {
		return nil, err
	}
	slices.Sort(b.queue)
	b.request, b.size = r, size(len(b.queue))
	results, err := b.run(ctx)
	if b.job != nil {
		b.job.Close()
		if err != nil {
			c.Log.Warn("A batch was cut short", "jid", b.job.JID, "minions_not_run", len(b.queue), "error", err)
		}
	}
	return results, err
}

func (b *batch) run(ctx context.Context) (results []any, err error) {
	for len(b.queue)+len(b.active) > 0 {
		if err := b.fill(ctx); err != nil {
			return nil, err
		}
		ret, err := b.next(ctx)
		if errors.Is(err, client.ErrNotYet) || err == nil && !b.active[ret.Minion] {
			continue
		} else if err != nil {
			return nil, err
		}
		delete(b.active, ret.Minion)
		b.resting = append(b.resting, time.Now().Add(b.rest))
		if results = append(results, b.result(ret)); b.failhard && (ret.Load == nil || ret.Retcode() != 0) {
			break
		}
	}
	return results, nil
}

// fill sends the job to as many more minions as there are free slots.
func (b *batch) fill(ctx context.Context) (err error) {
	b.resting = slices.DeleteFunc(b.resting, func(t time.Time) bool { return time.Until(t) <= 0 })
	next := b.queue[:min(b.size-len(b.active)-len(b.resting), len(b.queue))]
	switch {
	case len(next) == 0:
	case b.job != nil:
		err = b.job.Extend(ctx, next)
	default:
		b.request.Target = listed(next)
		b.job, err = b.start(ctx, b.request)
	}
	if err != nil {
		return err
	}
	for _, id := range next {
		b.active[id] = true
	}
	b.queue = b.queue[len(next):]
	return nil
}

// next waits for a return, or gives [client.ErrNotYet] when a slot comes free first.
func (b *batch) next(ctx context.Context) (client.Return, error) {
	wait := time.Hour
	if len(b.resting) > 0 {
		wait = time.Until(b.resting[0])
	}
	if len(b.active) > 0 {
		return b.job.Poll(ctx, wait)
	}
	select {
	case <-ctx.Done():
		return client.Return{}, ctx.Err()
	case <-time.After(wait):
		return client.Return{}, client.ErrNotYet
	}
}

// result gives Salt's shapes, in which a minion that did not return has an empty map.
func (b *batch) result(ret client.Return) *value.Map {
	switch {
	case b.raw && ret.Load == nil:
		return value.NewMap("data", value.NewMap("id", ret.Minion, "return", value.NewMap(), "retcode", 0))
	case b.raw:
		return value.NewMap("data", ret.Load, "tag", "salt/job/"+b.job.JID+"/ret/"+ret.Minion)
	case ret.Load == nil:
		return value.NewMap(ret.Minion, value.NewMap())
	}
	return value.NewMap(ret.Minion, ret.Load.Get("return"))
}
