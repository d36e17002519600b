package main

import (
	"context"
	"errors"
	"time"

	"github.com/brine/brine/soak/internal/load"
)

const reactions = 5000

var reactorGrowth = scenario{
	name: "reactor", waits: true,
	about: `A tag that the reactor maps to a runner is fired 5,000 times at full length, ten
at once. The runner fires each event's number back, and must do so exactly once.`,
	run: runReactor,
}

func runReactor(ctx context.Context, r *rig) error {
	master, err := r.fleet.Master(r.masterImpl, r.transport, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(load.React(master, nil), load.Launch(ctx, master)); err != nil {
		return err
	}
	// The baseline is that of a master that has reacted.
	first, err := load.OpenReactions(ctx, master)
	if err != nil {
		return err
	}
	first.Close()
	r.watch("master", master.Daemon, masterLimits)
	runs, rounds := r.tally("runners run once"), r.scale(reactions)/load.ReactionRound
	return r.measure(ctx, func(ctx context.Context, _ time.Time) {
		reactor, err := load.OpenReactions(ctx, master)
		if runs.Fault(err); err != nil {
			return
		}
		defer reactor.Close()
		runs.Fault(r.rounds(ctx, rounds, func(ctx context.Context, round int) error { return reactor.Round(ctx, round, runs) }))
		runs.Fault(reactor.Quiet(ctx))
	})
}
