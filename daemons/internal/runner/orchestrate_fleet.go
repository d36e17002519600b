package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// fleetArgs are the arguments of a step that runs on minions.
type fleetArgs struct {
	Tgt         any        `salt:"tgt,required" doc:"The minions."`
	TgtType     string     `salt:"tgt_type" default:"glob" doc:"The type of the target."`
	Returners   string     `salt:"ret" doc:"Returners that also get the returns."`
	RetConfig   string     `salt:"ret_config" doc:"The returners' alternative configuration."`
	RetKwargs   *value.Map `salt:"ret_kwargs" doc:"Settings for the returners."`
	FailMinions []string   `salt:"fail_minions" doc:"Minions whose failure does not fail the step."`
	Timeout     float64    `salt:"timeout" doc:"Seconds to wait before asking who is still working."`
	Batch       string     `salt:"batch" doc:"How many minions, or what percentage, run at a time."`
	Subset      int        `salt:"subset" doc:"Run on this many minions, chosen at random."`
	Failhard    bool       `salt:"failhard" default:"false" doc:"Start no more minions of a batch after a failure."`
	_           any        `salt:"ssh,unsupported" default:"false"`
	_           any        `salt:"roster,unsupported"`
	state.Lenient
}

func (a fleetArgs) mayFail(minion string) bool {
	return slices.ContainsFunc(a.FailMinions, func(names string) bool {
		return slices.ContainsFunc(strings.Split(names, ","), func(name string) bool { return strings.TrimSpace(name) == minion })
	})
}

// A step is one job of an orchestration.
type step struct {
	fleetArgs
	kind, name, fun string
	args            []any
	kwargs          *value.Map
	expect          bool // a minion that does not return is among the returns
}

// runStep returns the minions' returns in the order of their ids, and the job's id.
func (env *Env) runStep(ctx context.Context, c *state.Call, s step) (_ []client.Return, jid *value.Map, err error) {
	r := client.Request{
		Target: roster.Target{Expr: s.Tgt, Type: s.TgtType}, Fun: s.fun, Arg: value.NewList(args.Join(s.args, s.kwargs)...),
		Returners: s.Returners, Timeout: client.Seconds(s.Timeout), Options: value.NewMap(),
	}
	if s.RetConfig != "" {
		r.Options.Set("ret_config", s.RetConfig)
	}
	if s.RetKwargs != nil {
		r.Options.Set("ret_kwargs", s.RetKwargs)
	}
	env.announceStep(ctx, c, value.NewMap("type", s.kind, "tgt", s.Tgt, "name", s.name,
		"args", value.NewMap("arg", s.args, "kwarg", s.kwargs, "tgt_type", s.TgtType, "expect_minions", s.expect)))

	returns := map[string]client.Return{}
	visit := func(ret client.Return) {
		if ret.Load != nil || s.expect {
			returns[ret.Minion] = ret
		}
		if ret.Load != nil {
			jid = cmp.Or(jid, value.NewMap("__jid__", ret.Load.Get("jid")))
		}
	}
	unknown := func(ret client.Return) { returns[ret.Minion] = ret } // expected or not, as in Salt
	switch {
	case s.Batch != "":
		err = env.inBatches(ctx, r, s.Batch, s.Failhard || c.Opts.Bool("failhard"), visit, unknown)
	case s.Subset > 0:
		if r.Target, err = client.Subset(ctx, env.Client.Start, r, s.Subset); err != nil {
			break
		}
		fallthrough
	default:
		err = env.gatherAll(ctx, r, visit, unknown)
	}
	if errors.Is(err, client.ErrNoMinions) {
		err = nil
	}
	return slices.SortedFunc(maps.Values(returns), func(a, b client.Return) int { return cmp.Compare(a.Minion, b.Minion) }), jid, err
}

func (env *Env) inBatches(ctx context.Context, r client.Request, size string, failhard bool, visit, unknown func(client.Return)) error {
	var share client.BatchSize
	if err := share.Set(size); err != nil {
		return fmt.Errorf("batch: %w", err)
	}
	b := &client.Batch{Start: env.Client.Start, Request: r}
	defer b.Close()
	err := env.gatherAll(ctx, client.Request{Target: r.Target, Fun: "test.ping", Timeout: r.Timeout}, func(ret client.Return) {
		if ret.Load == nil {
			visit(ret)
		} else {
			b.Queue = append(b.Queue, ret.Minion)
		}
	}, unknown)
	if err != nil {
		return err
	}
	slices.Sort(b.Queue)
	b.Size = share.Of(len(b.Queue))
	return b.Drain(ctx, failhard, visit)
}

// announceStep tells the bus what an orchestration is about to do.
func (env *Env) announceStep(ctx context.Context, c *state.Call, data *value.Map) {
	if jid := c.Low.Text("__orchestration_jid__"); jid != "" {
		env.announce(ctx, Tag(jid)+"/args", data)
	}
}
