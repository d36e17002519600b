package main

import (
	"context"
	"time"

	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/verdict"
)

var stalled = scenario{
	name: "stalled",
	about: `One subscriber never reads, while 300,000 events of 1 KiB go to a healthy one
as fast as it takes them, at most 4,000 ahead. The master must cut the first,
grow by at most 80 MB, and be back within 15 MB of idle inside a minute.`,
	run: runStalled,
}

func runStalled(ctx context.Context, r *rig) error {
	master, err := r.fleet.Master(r.masterImpl, r.transport, nil)
	if err != nil {
		return err
	}
	if err := load.Launch(ctx, master); err != nil {
		return err
	}
	r.watch("master", master.Daemon, verdict.Limits{Peak: 80 * verdict.MB, Rest: 15 * verdict.MB})
	events, cuts := r.tally("events received in order"), r.tally("stalled subscribers cut and logged")
	return r.measure(ctx, func(ctx context.Context, _ time.Time) {
		subscriber, err := load.Stall(master)
		if err != nil {
			cuts.Count(err)
			return
		}
		defer subscriber.Close()
		load.Stream{SockDir: master.SockDir, Count: 300_000, Tally: events}.Run(ctx)
		_, err = subscriber.Cut()
		cuts.Count(err)
	})
}
