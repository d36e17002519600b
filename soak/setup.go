package main

import (
	"context"
	"fmt"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
)

// loneMaster starts a master that has no minion.
func (r *rig) loneMaster(ctx context.Context, settings fleet.Config) (*fleet.Master, error) {
	master, err := r.fleet.Master(r.masterImpl, r.transport, settings)
	if err != nil {
		return nil, err
	}
	return master, load.Launch(ctx, master)
}

// rounds calls step n times at the run's pace, and stops at the first failure.
func (r *rig) rounds(ctx context.Context, n int, step func(ctx context.Context, round int) error) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	load.Times(ctx, n, time.Now(), r.pace(n), func(ctx context.Context, round int) {
		if err = step(ctx, round); err != nil {
			stop()
		}
	})
	return err
}

// fewerIfPython returns a count for the implementation that bears it, and says
// when Python Salt gets less than Brine would.
func (r *rig) fewerIfPython(impl fleet.Impl, what string, count, most int) int {
	if !impl.IsPython() || count <= most {
		return count
	}
	fmt.Fprintf(r.out, "  With Python Salt there are %d %s, where Brine has %d.\n", most, what, count)
	return most
}
