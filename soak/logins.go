package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/verdict"
)

const (
	storedTokens = 1_000_000
	fewestTokens = 100_000 // a shorter sweep would span too few logins
	pythonTokens = 20_000  // each is a file
	loginEvery   = 100 * time.Millisecond
	// sweepDelay, the master's loop_interval, lets the baselines be taken first.
	sweepDelay = 6
	// A login has stalled if it waits while this share of the tokens is swept.
	// Unlike a limit in seconds, that holds on a slow or busy machine.
	stallShare = 0.25
	// stallFloor keeps one slow write to the disk from failing a short sweep.
	stallFloor = time.Second
)

var loginGrowth = scenario{
	name: "logins", paced: true,
	about: `Ten logins a second go through the API while the master sweeps expired tokens
out of its store. Each must show the same perms, none may wait over a second and
over a quarter of the sweep, and the master may grow by at most 10 MB.`,
	run: runLogins,
}

func runLogins(ctx context.Context, r *rig) error {
	s, err := r.startAPI(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(s.master.Stop(ctx), s.master.Configure(fleet.Config{"loop_interval": sweepDelay})); err != nil {
		return err
	}
	count := r.fewerIfPython(r.masterImpl, "tokens", min(max(r.scale(storedTokens), fewestTokens), storedTokens), max(r.scale(pythonTokens), 1000))
	tokens, err := load.PlantTokens(ctx, s.master, count)
	if err != nil {
		return err
	}
	defer tokens.Close()
	fmt.Fprintf(r.out, "  The store holds %d expired tokens.\n", count)
	if err := load.Launch(ctx, s.master); err != nil {
		return err
	}
	if err := s.user.Warm(ctx); err != nil {
		return err
	}
	r.watch("master", s.master.Daemon, verdict.Limits{Peak: 10 * verdict.MB, Growth: 4 * verdict.MB, Files: storeFiles})
	r.watch("api", s.api.Daemon, verdict.Limits{Peak: 20 * verdict.MB, Growth: 4 * verdict.MB})
	swept, logins := r.tally("expired tokens swept"), r.tally("logins with the same perms")
	unstalled := r.tally("sweeps that stalled no login")

	var sweeping atomic.Bool
	var sweep time.Duration
	waits := map[bool][]time.Duration{} // by whether the sweep was under way
	err = r.measure(ctx, func(ctx context.Context, until time.Time) {
		swept.Fault(tokens.Expose())
		running, stop := context.WithCancel(ctx)
		var loggingIn sync.WaitGroup
		loggingIn.Go(func() {
			defer s.user.Disconnect()
			load.Repeat(running, time.Now().Add(r.duration+time.Hour), loginEvery, func(context.Context) {
				limited, cancel := context.WithTimeout(ctx, fleet.Patience)
				defer cancel()
				began, before := time.Now(), sweeping.Load()
				_, err := s.user.Login(limited)
				logins.Count(err)
				during := before || sweeping.Load()
				waits[during] = append(waits[during], time.Since(began))
			})
		})
		var err error
		sweep, err = followSweep(ctx, tokens, count, swept, &sweeping)
		if swept.Fault(err); err == nil && r.judgesGrowth() {
			load.SleepUntil(ctx, until)
		}
		stop()
		loggingIn.Wait()
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(r.out, "  The sweep took %.1f s.\n  Logins during it: %s.\n  Logins outside it: %s.\n\n", sweep.Seconds(), spread(waits[true]), spread(waits[false]))
	unstalled.Count(checkStall(sweep, waits[true], waits[false]))
	return nil
}

// followSweep returns how long the master took over the tokens, once it had begun.
func followSweep(ctx context.Context, tokens load.Tokens, count int, swept *load.Tally, sweeping *atomic.Bool) (time.Duration, error) {
	defer sweeping.Store(false)
	swept.Add(count, 0)
	var began time.Time
	for last, moved, first := count, time.Now(), true; last > 0; first = false {
		if !first { // counting takes longer the more there are
			load.SleepUntil(ctx, time.Now().Add(max(time.Duration(count)*time.Microsecond/2, 50*time.Millisecond)))
		}
		left, err := tokens.Left(ctx)
		switch {
		case err != nil:
			return 0, err
		case first && left != count:
			return 0, errors.New("the sweep began before the baseline was taken; is the machine busy?")
		case left < last:
			swept.Add(0, last-left)
			if last, moved = left, time.Now(); !sweeping.Swap(true) {
				began = moved
			}
		case time.Since(moved) > restPatience:
			return 0, fmt.Errorf("the sweep has stopped with %d tokens left", left)
		}
	}
	return time.Since(began), nil
}

// checkStall judges the logins outside the sweep too: one that is a single
// transaction shows only at its end, after the login that it held up.
func checkStall(sweep time.Duration, during, outside []time.Duration) error {
	if len(during) == 0 {
		return errors.New("no login was made during the sweep")
	}
	if longest := slices.Max(slices.Concat(during, outside)); longest > stallFloor && longest.Seconds() > stallShare*sweep.Seconds() {
		return fmt.Errorf("a login took %v of the sweep's %v", longest, sweep)
	}
	return nil
}

func spread(waits []time.Duration) string {
	if len(waits) == 0 {
		return "none"
	}
	sorted := slices.Sorted(slices.Values(waits))
	at := func(percent int) float64 { return sorted[(len(sorted)-1)*percent/100].Seconds() * 1000 }
	return fmt.Sprintf("%d; median %.1f ms, 99th percentile %.1f ms, longest %.1f ms", len(sorted), at(50), at(99), at(100))
}
