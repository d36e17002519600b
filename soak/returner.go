package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
)

const (
	absentReturner = "no_such_returner"
	returnerRate   = 2000
)

var missingReturner = scenario{
	name: "missing-returner", waits: true,
	about: `event_return names a returner that does not exist, while 2,000 events a second go
to a subscriber. The master must log one error as it starts, and then at most one
a minute.`,
	run: runMissingReturner,
}

func runMissingReturner(ctx context.Context, r *rig) error {
	master, err := r.loneMaster(ctx, fleet.Config{"event_return": absentReturner})
	if err != nil {
		return err
	}
	r.watch("master", master.Daemon, masterLimits)
	events := r.tally("events received in order")
	first, later := r.tally("starts with one error"), r.tally("floods with at most an error a minute")
	length := r.duration
	if !r.judgesGrowth() {
		length /= 5
	}
	return r.measure(ctx, func(ctx context.Context, _ time.Time) {
		began := time.Now()
		before, err := load.LoggedErrors(master.Daemon, absentReturner)
		if err == nil && len(before) != 1 {
			err = fmt.Errorf("%d errors name the returner", len(before))
		}
		first.Count(err)
		load.Stream{SockDir: master.SockDir, Count: int(length.Seconds() * returnerRate), Rate: returnerRate, Tally: events}.Run(ctx)
		all, err := load.LoggedErrors(master.Daemon, absentReturner)
		later.Count(errors.Join(err, checkRepeats(len(all)-len(before), time.Since(began))))
	})
}

func checkRepeats(count int, during time.Duration) error {
	if count > int(during/time.Minute) {
		return fmt.Errorf("%d more errors were logged in %v", count, during.Round(time.Second))
	}
	return nil
}
