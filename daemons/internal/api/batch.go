package api

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/framing/value"
)

func (c *call) batchSize() client.BatchSize {
	size := client.BatchSize{Percent: 10}
	if v := c.take("batch"); v != nil && size.Set(strings.TrimSuffix(value.Str(v), ".0")) != nil {
		c.wrong("batch", "a positive number or percentage", v)
	}
	return size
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
	b.Request, b.Size = r, size.Of(len(b.Queue))
	defer b.Close()
	var results []any
	err = b.Drain(ctx, failhard, func(ret client.Return) { results = append(results, batchResult(b.Job.JID, ret, raw)) })
	if err != nil && b.Job != nil {
		c.Log.Warn("A batch was cut short", "jid", b.Job.JID, "minions_not_run", len(b.Queue), "error", err)
	}
	return results, err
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
