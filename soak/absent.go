package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/sim"
	"github.com/brine/brine/soak/internal/verdict"
)

var offlineMinions = scenario{
	name: "offline", waits: true,
	about: `Of 1,000 accepted minions 100 are running, and half of those are cut off. At full
length 10,000 jobs go to all of them, and the other half must answer each.
A short run has a fifth of the minions and jobs.`,
	run: runOffline,
}

var frozenMinions = scenario{
	name: "frozen", waits: true,
	about: `Of 50 minions 5 are suspended, while up to 2,000 jobs with arguments of 100 KB go to
all. The others must answer each, no slower than before, and the 5 must come
back. A short run has a fifth of the minions.`,
	run: runFrozen,
}

// fewer returns a number of simulated minions or jobs, or a fifth of it in a short run.
func (r *rig) fewer(full int) int {
	if r.judgesGrowth() {
		return full
	}
	return full / 5
}

// simMaster configures a master for simulated minions.
func (r *rig) simMaster(settings fleet.Config) (*fleet.Master, error) {
	return r.fleet.Master(r.masterImpl, r.transport, sim.Settings(r.masterImpl, r.transport, settings))
}

// simulate starts a master that has accepted some keys, and a simulated fleet for
// each group of ids. The caller closes those, even after an error.
func (r *rig) simulate(ctx context.Context, settings fleet.Config, accepted []string, groups ...[]string) (*fleet.Master, sims, error) {
	master, err := r.simMaster(settings)
	if err == nil {
		err = sim.Accept(master, accepted)
	}
	if err == nil {
		err = load.Launch(ctx, master)
	}
	var all sims
	for i := 0; i < len(groups) && err == nil; i++ {
		var s *sim.Fleet
		if s, err = sim.Start(ctx, r.fleet, master, groups[i]); err == nil {
			all, err = append(all, s), s.WaitReady(ctx)
		}
	}
	return master, all, err
}

type sims []*sim.Fleet

func (all sims) close() {
	for _, s := range all {
		s.Close()
	}
}

// askAll publishes a job to '*', and waits for the answers of ids.
func askAll(ctx context.Context, desk *load.Desk, ids []string, want any, fun string, args ...any) error {
	job, err := desk.Publish(ctx, "*", fun, args...)
	if err != nil {
		return err
	}
	tags := make([]string, len(ids))
	for i, id := range ids {
		tags[i] = job.ReturnTag(id)
	}
	events, err := desk.Await(ctx, tags...)
	for tag, data := range events {
		if got := data.Get("return"); got != want {
			return fmt.Errorf("%s holds %.200v", tag, got)
		}
	}
	return err
}

func runOffline(ctx context.Context, r *rig) error {
	ids, half := sim.IDs("sim", r.fewer(1000)), r.fewer(50)
	master, fleets, err := r.simulate(ctx, nil, ids, ids[:half], ids[half:2*half])
	defer fleets.close()
	if err != nil {
		return err
	}
	r.watch("master", master.Daemon, masterLimits)
	jobs, count := r.tally("jobs that all in reach answered"), r.fewer(r.scale(10_000))
	return r.measure(ctx, atDesk(master, jobs, func(ctx context.Context, desk *load.Desk) {
		jobs.Fault(fleets[1].Cut(ctx))
		load.Times(ctx, count, time.Now(), r.pace(count), func(ctx context.Context, _ int) {
			jobs.Count(askAll(ctx, desk, ids[:half], true, "test.ping"))
		})
		jobs.Fault(fleets[1].Wait(ctx, "without a job", func(_ string, c sim.Counts) bool { return c.Jobs == 0 }))
	}))
}

func runFrozen(ctx context.Context, r *rig) error {
	ids, few := sim.IDs("sim", r.fewer(50)), r.fewer(5)
	// A return repeats its job's arguments, so the full run would store 9 GB.
	master, fleets, err := r.simulate(ctx, fleet.Config{"job_cache": false}, ids, ids[few:], ids[:few])
	defer fleets.close()
	if err != nil {
		return err
	}
	// The suspended minions' queues may fill, and then be collected: no level is judged.
	r.watch("master", master.Daemon, verdict.Limits{Peak: masterLimits.Peak + 80*verdict.MB, Files: storeFiles})
	jobs, speed := r.tally("jobs that all the others answered"), r.tally("comparisons of their speed")
	back := r.tally("suspended minions that came back")
	count, filler := r.scale(2000), strings.Repeat("x", 100_000)
	slack := 250 * time.Millisecond // a short run's scenarios all share the machine
	if r.judgesGrowth() {
		slack /= 5
	}
	return r.measure(ctx, atDesk(master, jobs, func(ctx context.Context, desk *load.Desk) {
		timed := func(n int) (took []time.Duration) {
			load.Times(ctx, n, time.Now(), r.pace(count), func(ctx context.Context, _ int) {
				began := time.Now()
				jobs.Count(askAll(ctx, desk, ids[few:], "x", sim.Sized, 1, filler))
				took = append(took, time.Since(began))
			})
			return took
		}
		before := timed(10)
		jobs.Fault(fleets[1].Freeze())
		speed.Count(checkNoSlower(before, timed(count), slack))
		back.CountMany(few, errors.Join(fleets[1].Thaw(), awaitAnswers(ctx, desk, fleets[1])))
	}))
}

// checkNoSlower compares the median of the last half of during, when the suspended
// minions' sockets are full, with that of before. slack allows for a busy machine.
func checkNoSlower(before, during []time.Duration, slack time.Duration) error {
	if len(before) == 0 || len(during) == 0 {
		return errors.New("no job was timed")
	}
	median := func(times []time.Duration) time.Duration { return slices.Sorted(slices.Values(times))[len(times)/2] }
	if was, is := median(before), median(during[len(during)/2:]); is > 3*was+slack {
		return fmt.Errorf("a job took %v, and %v before the freeze", is, was)
	}
	return nil
}

// awaitAnswers pings until minions that may have been dropped answer again.
func awaitAnswers(ctx context.Context, desk *load.Desk, s *sim.Fleet) error {
	return fleet.Wait(ctx, "the suspended minions to answer", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		return askAll(ctx, desk, s.IDs, true, "test.ping")
	})
}
