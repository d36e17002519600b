package main

import (
	"context"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/verdict"
)

const (
	floodRate = 5700
	// A stall lasts about five seconds at that rate. The time between two shows
	// the level that the master comes back to.
	stallEvery = 30 * time.Second
	stallRoom  = 10 * time.Second
)

var flood = scenario{
	name: "flood",
	about: `5,700 events of 1 KiB a second go to a healthy subscriber, while others stall
or come and go, and commands run in loops on three minions.`,
	run: runFlood,
}

func runFlood(ctx context.Context, r *rig) error {
	master, err := r.fleet.Master(r.brine, r.transport, nil)
	if err != nil {
		return err
	}
	jobs := load.Jobs{Master: master, Minions: []string{"minion1", "minion2", "minion3"}}
	minions, err := load.Start(ctx, master, jobs.Minions...)
	if err != nil {
		return err
	}
	r.watch("master", master.Daemon, verdict.Limits{Peak: 100 * verdict.MB, Growth: 4 * verdict.MB, Files: storeFiles})
	for _, n := range minions {
		r.watch(n.ID, n.Daemon, verdict.Limits{Peak: 20 * verdict.MB, Growth: 2 * verdict.MB})
	}

	stream := load.Stream{
		SockDir: master.SockDir, Rate: floodRate, Count: int(floodRate * r.duration.Seconds()),
		Tally: r.tally("events received in order"),
	}
	drivers := []driver{
		func(ctx context.Context, _ time.Time) { stream.Run(ctx) },
		stalls(master, r.tally("stalled subscribers cut and logged")),
		churn(master, r.tally("subscribers that came and went")),
	}
	for _, loop := range jobs.Loops() {
		tally := r.tally(loop.Name)
		drivers = append(drivers, func(ctx context.Context, until time.Time) {
			load.Repeat(ctx, until, loop.Interval, func(ctx context.Context) { tally.Count(loop.Step(ctx)) })
		})
	}
	return r.measure(ctx, drivers...)
}

func stalls(master *fleet.Master, tally *load.Tally) driver {
	return func(ctx context.Context, until time.Time) {
		load.Repeat(ctx, until.Add(-stallRoom), stallEvery, func(ctx context.Context) {
			subscriber, err := load.Stall(master)
			if err == nil {
				defer subscriber.Close()
				err = subscriber.WaitCut(ctx)
			}
			tally.Count(err)
		})
	}
}

// churn ends a little before the stream, on which its subscribers depend.
func churn(master *fleet.Master, tally *load.Tally) driver {
	return func(ctx context.Context, until time.Time) {
		turn := 0
		load.Repeat(ctx, until.Add(-2*time.Second), 20*time.Millisecond, func(ctx context.Context) {
			tally.Count(load.Visit(ctx, master.SockDir, turn))
			turn++
		})
	}
}
