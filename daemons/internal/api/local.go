package api

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/framing/value"
)

const (
	noReturn = "Minion did not return. [No response]\n" +
		"The minions may not have all finished running and any remaining minions will return upon completion. " +
		"To look up the return data for this job later, run the following command:\n\nsalt-run jobs.lookup_jid "
	defaultSubset = 3
)

// jobOptions are the fields that are passed on to the minions.
var jobOptions = []string{"metadata", "ret_config", "ret_kwargs", "module_executors", "executor_opts", "start_event"}

// request reads a job from the fields that are left. It must be the last to read any.
func (c *call) request() (client.Request, error) {
	r := client.Request{
		Target:    roster.Target{Expr: c.take("tgt"), Type: c.text("tgt_type"), Delimiter: c.text("delimiter")},
		Returners: c.text("ret"), JID: c.text("jid"), Options: pick(c.low, jobOptions...),
		Timeout: c.seconds("timeout"), GatherTimeout: c.seconds("gather_job_timeout"),
	}
	if _, isList := value.Items(r.Target.Expr); !isList {
		if _, isText := r.Target.Expr.(string); !isText {
			c.wrong("tgt", "text or a list", r.Target.Expr)
		}
	}
	if _, several := value.Items(c.low.Get("fun")); several {
		r.Fun = c.take("fun")
	} else {
		r.Fun = c.function()
	}
	r.Arg = value.NewList(args.Join(listOf(c.take("arg")), c.mapping("kwarg"))...)
	var unused []string
	for name, v := range c.low.All() {
		// Salt takes any field here, and clients send some that it has no use for.
		if v != nil && !r.Options.Has(name) && name != "full_return" {
			unused = append(unused, value.Str(name))
		}
	}
	if len(unused) > 0 && c.fault == nil { // in one line, since the caller may be a stranger
		c.Log.Warn("Some fields of a job have no effect", "fields", fmt.Sprintf("%.200s", strings.Join(unused, " ")))
	}
	return r, c.fault
}

func (c *call) start(ctx context.Context, r client.Request) (*client.Job, error) {
	job, err := c.Start(ctx, r)
	if err == nil {
		c.interest.jid.Store(&job.JID)
	}
	return job, err
}

// gather runs a job, and gives each minion's return, or the lack of one, to take.
func (c *call) gather(ctx context.Context, r client.Request, take func(jid string, ret client.Return)) error {
	job, err := c.start(ctx, r)
	if err != nil {
		return err
	}
	defer job.Close()
	for ret, err := range job.Returns(ctx) {
		if err != nil {
			return err
		}
		take(job.JID, ret)
	}
	return nil
}

func (c *call) local(ctx context.Context) ([]any, error) {
	full := c.flag("full_return")
	r, err := c.request()
	if err != nil {
		return nil, err
	}
	return c.collect(ctx, r, full)
}

func (c *call) collect(ctx context.Context, r client.Request, full bool) ([]any, error) {
	all := value.NewMap()
	err := c.gather(ctx, r, func(jid string, ret client.Return) {
		shown := value.NewMap("ret", ret.Load.Get("return"))
		shown.Update(pick(ret.Load, "out", "retcode", "jid"))
		if ret.Load == nil {
			shown = value.NewMap("out", "no_return", "ret", noReturn+jid, "retcode", 1)
		}
		if all.Set(ret.Minion, shown); !full {
			all.Set(ret.Minion, shown.Get("ret"))
		}
	})
	return []any{all}, err
}

func (c *call) localAsync(ctx context.Context) ([]any, error) {
	r, err := c.request()
	if err != nil {
		return nil, err
	}
	p, err := c.Publish(ctx, r)
	return []any{value.NewMap("jid", p.JID, "minions", p.Minions)}, err
}

// localSubset runs the job on a random few of the minions that have its function.
func (c *call) localSubset(ctx context.Context) ([]any, error) {
	size, full := cmp.Or(c.number("sub"), c.number("subset"), defaultSubset), c.flag("full_return")
	r, err := c.request()
	if err != nil {
		return nil, err
	}
	if r.Target, err = client.Subset(ctx, c.start, r, int(min(max(size, 1), math.MaxInt32))); err != nil {
		return nil, err
	}
	return c.collect(ctx, r, full)
}
