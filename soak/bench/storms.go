package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/sim"
)

const (
	// aboutOnce lets one minion in ten sign in twice.
	aboutOnce = 1.1
	// usable is the salt command's default timeout, in seconds.
	usable = 5

	leaverID = "leaver"
)

// A storm is an event after which every minion must sign in again.
type storm struct {
	name                    string
	cause                   func(crowd, context.Context) error
	over                    func(before, now sim.Counts) bool // for one minion
	took, signIns, cliWorst *measure
}

func newStorm(name string, cause func(crowd, context.Context) error, over func(before, now sim.Counts) bool) storm {
	after := "After " + name + ": "
	return storm{
		name, cause, over,
		newMeasure(after+"until all are back", seconds, inProportion),
		newMeasure(after+"sign-ins for each minion", plain, atMost(fullSide, aboutOnce)),
		newMeasure(after+"slowest salt --async meanwhile", seconds, atMost(fullSide, usable)),
	}
}

var storms = []storm{
	newStorm("a key deletion", crowd.deleteKey, func(before, now sim.Counts) bool {
		return now.SignIns > before.SignIns && now.Returns > before.Returns
	}),
	newStorm("a restart", crowd.restart, func(before, now sim.Counts) bool { return now.SignIns > before.SignIns && now.Ready }),
}

// storms plays each once, since one takes about as long as all the rounds.
func (c crowd) storms(ctx context.Context, take note) error {
	var peak int64
	for _, s := range storms {
		fmt.Fprintf(c.out, "  all sign in again after %s\n", s.name)
		if err := c.weather(ctx, s, take); err != nil {
			return fmt.Errorf("after %s: %w", s.name, err)
		}
		usage, err := c.master.Sample()
		if err != nil {
			return err
		}
		peak = max(peak, usage.PeakRSS)
	}
	take(fleetPeak, float64(peak))
	return nil
}

func (c crowd) weather(ctx context.Context, s storm, take note) error {
	before, err := c.minions.Counts(ctx)
	if err != nil {
		return err
	}
	began := time.Now()
	if err := s.cause(c, ctx); err != nil {
		return err
	}
	group, running := errgroup.WithContext(ctx)
	raging, calm := context.WithCancel(running)
	defer calm()
	var took time.Duration
	group.Go(func() error {
		defer calm()
		err := c.minions.Wait(running, "signed in again", func(id string, now sim.Counts) bool { return s.over(before[id], now) })
		took = time.Since(began)
		return err
	})
	var latencies []float64
	group.Go(func() error {
		for {
			latency, err := c.publish(running, c.minions.IDs[0])
			latencies = append(latencies, latency)
			if load.SleepUntil(raging, time.Now().Add(2*time.Second)); err != nil || raging.Err() != nil {
				return err
			}
		}
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if _, err := c.pingAll(ctx); err != nil {
		return err
	}
	after, err := c.minions.Counts(ctx)
	if err != nil {
		return err
	}
	signIns := 0
	for id, now := range after {
		signIns += now.SignIns - before[id].SignIns
	}
	take(s.took, took.Seconds())
	take(s.signIns, float64(signIns)/float64(len(after)))
	take(s.cliWorst, slices.Max(latencies))
	return nil
}

// publish times a salt command that publishes a ping and waits for no answer.
func (c crowd) publish(ctx context.Context, target string) (float64, error) {
	began := time.Now()
	result, err := c.master.Run(ctx, "salt", "--async", target, "test.ping")
	if err == nil && (result.Code != 0 || !strings.Contains(result.Stdout, "job ID")) {
		err = fmt.Errorf("salt --async: %.1000s", result)
	}
	return time.Since(began).Seconds(), err
}

func (c crowd) restart(ctx context.Context) error {
	if err := c.master.Restart(ctx); err != nil {
		return err
	}
	return c.master.WaitReady(ctx)
}

// deleteKey deletes the key of one more minion, which must then be out. The
// others learn of the new shared key from the next job, which they cannot open.
func (c crowd) deleteKey(ctx context.Context) error {
	leaver, err := sim.NewMinion(c.master, leaverID)
	if err != nil {
		return err
	}
	defer leaver.Close()
	if err := sim.Accept(c.master, []string{leaverID}); err != nil {
		return err
	}
	if _, err := leaver.Pillar(ctx); err != nil {
		return err
	}
	if result, err := c.master.Run(ctx, "salt-key", "-y", "-d", leaverID); err != nil || result.Code != 0 {
		return errors.Join(err, fmt.Errorf("salt-key -d: %s", result))
	}
	if _, err := leaver.Pillar(ctx); !errors.Is(err, channel.ErrPending) {
		return errors.Join(errors.New("the minion whose key was deleted was not turned away"), err)
	}
	_, err = c.publish(ctx, "*")
	return err
}
