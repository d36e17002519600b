package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/verdict"
)

const (
	floodRate = 5700
	// A stall lasts about five seconds at that rate. The pause after it shows the
	// level that the master comes back to.
	stallPause = 25 * time.Second
	// None begins this near the end, so that the figures at rest show that level too.
	stallRoom = 10 * time.Second
)

var flood = scenario{
	name: "flood",
	about: `5,700 events of 1 KiB a second go to a healthy subscriber, while others stall
or come and go, and highstates, commands and API calls run in loops on three minions.`,
	run: runFlood,
}

func runFlood(ctx context.Context, r *rig) error {
	s, err := r.startAPI(ctx, "minion1", "minion2", "minion3")
	if err != nil {
		return err
	}
	master, jobs := s.master, load.Jobs{Master: s.master, Minions: s.user.Minions}
	states, err := load.NewHighstate(master, s.minions)
	if err != nil {
		return err
	}
	r.watch("master", master.Daemon, verdict.Limits{Peak: 100 * verdict.MB, Growth: 4 * verdict.MB, Files: storeFiles})
	r.watch("api", s.api.Daemon, verdict.Limits{Peak: 40 * verdict.MB, Growth: 4 * verdict.MB})
	for _, n := range s.minions {
		r.watch(n.ID, n.Daemon, minionLimits)
	}

	events := r.tally("events received in order")
	cuts, visits := r.tally("stalled subscribers cut and logged"), r.tally("subscribers that came and went")
	// The stream outlasts the subscribers that wait for its events.
	stop := make(chan struct{})
	drivers := []driver{
		func(ctx context.Context, _ time.Time) {
			load.Stream{SockDir: master.SockDir, Count: math.MaxInt, Stop: stop, Rate: floodRate, Tally: events}.Run(ctx)
		},
		func(ctx context.Context, until time.Time) {
			defer close(stop)
			var subscribers sync.WaitGroup
			subscribers.Go(func() { stall(ctx, until, master, cuts) })
			subscribers.Go(func() { churn(ctx, until, master, visits) })
			subscribers.Wait()
		},
	}
	for _, loop := range slices.Concat(jobs.Loops(), states.Loops(), s.user.Loops()) {
		tally := r.tally(loop.Name)
		drivers = append(drivers, func(ctx context.Context, until time.Time) {
			load.Repeat(ctx, until, loop.Interval, func(ctx context.Context) { tally.Count(loop.Step(ctx)) })
			s.user.Disconnect()
		})
	}
	if err := r.measure(ctx, drivers...); err != nil {
		return err
	}
	if rate := float64(events.Work().Done) / r.series[0].Length.Seconds(); rate < 0.9*floodRate {
		fmt.Fprintf(r.out, "  Note: the flood reached only %.0f events a second. Is the machine busy?\n\n", rate)
	}
	return nil
}

func stall(ctx context.Context, until time.Time, master *fleet.Master, tally *load.Tally) {
	running, stop := context.WithDeadline(ctx, until.Add(-stallRoom))
	defer stop()
	for running.Err() == nil {
		subscriber, err := load.Stall(master)
		if err == nil {
			err = subscriber.WaitCut(ctx)
			subscriber.Close()
		}
		tally.Count(err)
		select {
		case <-running.Done():
		case <-time.After(stallPause):
		}
	}
}

func churn(ctx context.Context, until time.Time, master *fleet.Master, tally *load.Tally) {
	turn := 0
	load.Repeat(ctx, until, 20*time.Millisecond, func(ctx context.Context) {
		tally.Count(load.Visit(ctx, master.SockDir, turn))
		turn++
	})
}
