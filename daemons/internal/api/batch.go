package api

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/framing/value"
)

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
	b := &client.Batch{Start: c.start, Rest: c.seconds("batch_wait")}
	raw, failhard := c.flag("raw"), c.b.cfg.Opts.Bool("failhard")
	if c.low.Has("failhard") {
		failhard = c.flag("failhard")
	}
	size := c.batchSize()
	r, err := c.request()
	if err != nil {
		return nil, err
	}
	err = c.gather(ctx, client.Request{Target: r.Target, Fun: "test.ping", Timeout: r.Timeout, GatherTimeout: r.GatherTimeout}, func(_ string, ret client.Return) {
		if ret.Load != nil {
			b.Queue = append(b.Queue, ret.Minion)
		}
	})
	if err != nil && !errors.Is(err, client.ErrNoMinions) {
		return nil, err
	}
	slices.Sort(b.Queue)
	b.Request, b.Size = r, size(len(b.Queue))
	defer b.Close()
	results, err := runBatch(ctx, b, raw, failhard)
	if err != nil && b.Job != nil {
		c.Log.Warn("A batch was cut short", "jid", b.Job.JID, "minions_not_run", len(b.Queue), "error", err)
	}
	return results, err
}

func runBatch(ctx context.Context, b *client.Batch, raw, failhard bool) (results []any, err error) {
	for halt := false; !halt && !b.Done(); {
		if err := b.Fill(ctx); err != nil {
			return nil, err
		}
		returns, err := b.Collect(ctx)
		if err != nil {
			return nil, err
		}
		for _, ret := range returns {
			results = append(results, batchResult(b.Job.JID, ret, raw))
		}
		halt = failhard && slices.ContainsFunc(returns, client.Return.Failed)
	}
	return results, nil
}

// batchResult gives Salt's shapes, in which a minion that did not return has an empty map.
func batchResult(jid string, ret client.Return, raw bool) *value.Map {
	switch {
	case raw && ret.Load == nil:
		return value.NewMap("data", value.NewMap("id", ret.Minion, "return", value.NewMap(), "retcode", 0))
	case raw:
		return value.NewMap("data", ret.Load, "tag", "salt/job/"+jid+"/ret/"+ret.Minion)
	case ret.Load == nil:
		return value.NewMap(ret.Minion, value.NewMap())
	}
	return value.NewMap(ret.Minion, ret.Load.Get("return"))
}
