package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
)

// glance is the shortest time over which CPU is compared.
const glance = 200 * time.Millisecond

// A meter finds what work costs a process tree, beyond what it uses when idle.
type meter struct {
	process *fleet.Process
	glance  time.Duration
	idle    float64 // cores
}

func (r *rig) newMeter(ctx context.Context, p *fleet.Process) (*meter, error) {
	m := &meter{process: p, glance: r.pause(glance)}
	// Python's workers go on loading for a while after the ports are open.
	err := fleet.Wait(ctx, "a daemon to come to rest", func(ctx context.Context) error {
		var shares []float64
		for range 5 {
			share, err := cores(ctx, p, m.glance)
			if err != nil {
				return err
			}
			shares = append(shares, share)
		}
		if m.idle = median(shares); m.idle > 0.05 {
			return fmt.Errorf("it uses %s of a core", coreShare.format(m.idle))
		}
		return nil
	})
	return m, err
}

// cores returns the share of a core that a process tree uses over the next while.
func cores(ctx context.Context, p *fleet.Process, while time.Duration) (float64, error) {
	began := time.Now()
	before, err := p.CPU()
	if err != nil {
		return 0, err
	}
	load.SleepUntil(ctx, began.Add(while))
	after, err := p.CPU()
	return float64(after-before) / float64(time.Since(began)), errors.Join(err, ctx.Err())
}

// cost returns the seconds that work took, and the processor seconds that the
// tree spent on it, those of what it put off for a moment included.
func (m *meter) cost(ctx context.Context, work func() error) (wall, cpu float64, err error) {
	before, err := m.process.CPU()
	if err != nil {
		return 0, 0, err
	}
	began := time.Now()
	if err := work(); err != nil {
		return 0, 0, err
	}
	wall = time.Since(began).Seconds()
	load.SleepUntil(ctx, time.Now().Add(m.glance))
	after, err := m.process.CPU()
	return wall, (after - before).Seconds() - m.idle*time.Since(began).Seconds(), err
}

// together calls step for each number below count, from so many workers at once.
func together(ctx context.Context, workers, count int, step func(ctx context.Context, worker, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for worker := range workers {
		group.Go(func() error {
			for i := worker; i < count; i += workers {
				if err := step(ctx, worker, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
