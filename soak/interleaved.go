package main

import (
	"context"
	"time"

	"github.com/brine/brine/soak/internal/load"
)

const interleavedRounds = 400

var interleaved = scenario{
	name: "interleaved", waits: true,
	about: `Sixteen writers put events of 66 to 220 KB on the bus at once, round after round,
while another sends a corrupt frame. Two subscribers must get every good event
whole and in its writer's order, on the connections that they began with.`,
	run: runInterleaved,
}

func runInterleaved(ctx context.Context, r *rig) error {
	master, err := r.loneMaster(ctx, nil)
	if err != nil {
		return err
	}
	r.watch("master", master.Daemon, masterLimits)
	events, rounds := r.tally("large events received whole"), r.scale(interleavedRounds)
	return r.measure(ctx, func(ctx context.Context, _ time.Time) {
		writers, err := load.Interleave(ctx, master.SockDir)
		if events.Fault(err); err != nil {
			return
		}
		defer writers.Close()
		events.Fault(r.rounds(ctx, rounds, func(ctx context.Context, round int) error {
			err := writers.Round(ctx, round)
			events.CountMany(load.LargeRound, err)
			return err
		}))
	})
}
