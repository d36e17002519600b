package main

import (
	"context"
	"time"

	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/verdict"
)

const stalledEvents = 300_000

var stalled = scenario{
	name: "stalled",
	about: `One subscriber never reads, while 300,000 events of 1 KiB go to a healthy one
as fast as it takes them, at most 4,000 ahead. The master must cut the first,
grow by at most 80 MB, and be back within 15 MB of idle inside a minute.`,
	run: runStalled,
}

func runStalled(ctx context.Context, r *rig) error {
	master, err := r.loneMaster(ctx, nil)
	if err != nil {
		return err
	}
	count := r.fewerIfPython(r.masterImpl, "events", stalledEvents, max(r.scale(stalledEvents), enoughToStall))
	r.watch("master", master.Daemon, verdict.Limits{Peak: 80 * verdict.MB, Rest: 15 * verdict.MB})
	events, cuts := r.tally("events received in order"), r.tally("stalled subscribers cut and logged")
	return r.measure(ctx, func(ctx context.Context, _ time.Time) {
		subscriber, err := load.Stall(master)
		if err != nil {
			cuts.Count(err)
			return
		}
		defer subscriber.Close()
		load.Stream{SockDir: master.SockDir, Count: count, Tally: events}.Run(ctx)
		if _, err = subscriber.Cut(); err != nil && r.masterImpl.IsPython() { // which goes by time, not by bytes
			err = subscriber.WaitCut(ctx)
		}
		cuts.Count(err)
	})
}
