package main

import (
	"context"
	"errors"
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
	// The master's cache fills for as long as it keeps jobs, so its growth is judged
	// only if warm-up outlasts that.
	floodKeepsJobs, floodCacheLoad = 5 * time.Minute, 30 * time.Minute
	// floodCacheGrowth leaves room for the sessions, which last for twelve hours.
	floodCacheGrowth = 32 * verdict.MB
)

// flood is the main scenario.
var flood = scenario{
	name: "flood",
	about: `5,700 events of 1 KiB a second go to a subscriber, while highstates, commands, API
calls and ten logins a second run in loops on three minions, beside beacons, a
reactor and an event returner.`,
	run: runFlood,
}

func (r *rig) startFlood(ctx context.Context, ids ...string) (s apiSite, bystander *load.Bystander, err error) {
	s.master, err = r.fleet.Master(r.masterImpl, r.transport, fleet.Config{
		"worker_threads": fleet.Unset,
		// Jobs expire within the run, so that the job cache can be seen to level off.
		"keep_jobs_seconds": int(floodKeepsJobs.Seconds()),
		// A master that falls behind the flood is slow, which is not the same as losing returns.
		"timeout": 120, "gather_job_timeout": 120,
	})
	if err != nil {
		return s, nil, err
	}
	if s.api, err = s.master.API(r.apiImpl, load.Grants...); err != nil {
		return s, nil, err
	}
	bystander, err = load.NewBystander(s.master, ids)
	for _, id := range ids {
		n, minionErr := s.master.Minion(r.minionImpl, id, load.BeaconSettings())
		s.minions, err = append(s.minions, n), errors.Join(err, minionErr)
	}
	if err != nil {
		return s, nil, err
	}
	if err := load.Launch(ctx, s.master, s.minions...); err != nil {
		return s, nil, err
	}
	s.user.Minions = ids
	s.user.Client, err = load.StartAPI(ctx, s.api)
	return s, bystander, err
}

func runFlood(ctx context.Context, r *rig) error {
	s, bystander, err := r.startFlood(ctx, "minion1", "minion2", "minion3")
	if err != nil {
		return err
	}
	states, err := load.NewHighstate(s.master, s.minions)
	if err != nil {
		return err
	}
	limits := verdict.Limits{Peak: 60 * verdict.MB, Growth: 4 * verdict.MB, Files: storeFiles, MaxRSS: 60 * verdict.MB, MaxDescriptors: 100}
	if r.duration >= floodCacheLoad {
		limits.CacheGrowth = floodCacheGrowth
	}
	r.watch("master", s.master.Daemon, limits)
	r.watch("api", s.api.Daemon, verdict.Limits{Peak: 30 * verdict.MB, Growth: 4 * verdict.MB, MaxRSS: 30 * verdict.MB})
	for _, n := range s.minions {
		r.watch(n.ID, n.Daemon, verdict.Limits{Peak: 40 * verdict.MB, Growth: 2 * verdict.MB, CacheGrowth: 2 * verdict.MB, MaxRSS: 40 * verdict.MB})
	}

	events, returned := r.tally("events received in order"), r.tally("other events, written by the returner")
	jobs := load.Jobs{Master: s.master, Minions: s.user.Minions, Python: r.minionImpl.IsPython()}
	loops := slices.Concat(jobs.Loops(), states.Loops(), s.user.Loops(), bystander.Loops())
	tallies := make([]*load.Tally, len(loops))
	for i, loop := range loops {
		tallies[i] = r.tally(loop.Name)
	}
	// The stream outlasts the loops, as some of them hear their answers through it.
	begun, stop := make(chan struct{}), make(chan struct{})
	streaming, end := context.WithCancel(ctx)
	defer end()
	ended := streaming.Done()
	stream := load.Stream{
		SockDir: s.master.SockDir, Count: math.MaxInt, Rate: floodRate, Tally: events,
		Begun: begun, Stop: stop, Others: bystander.See,
	}
	var rate float64
	err = r.measure(ctx,
		func(ctx context.Context, _ time.Time) {
			defer end()
			began := time.Now()
			stream.Run(ctx)
			rate = float64(events.Work().Done) / time.Since(began).Seconds()
		},
		func(ctx context.Context, _ time.Time) { bystander.FollowReturner(ctx, ended, returned) },
		func(_ context.Context, until time.Time) {
			defer close(stop)
			defer s.user.Disconnect()
			select {
			case <-begun:
			case <-ended:
				return
			}
			var looping sync.WaitGroup
			for i, loop := range loops {
				looping.Go(func() {
					load.Repeat(streaming, until, loop.Interval, func(ctx context.Context) { tallies[i].Count(loop.Step(ctx)) })
				})
			}
			looping.Wait()
		})
	if err == nil && r.judgesGrowth() {
		logins := tallies[slices.IndexFunc(loops, func(l load.Loop) bool { return l.Name == load.Logins })].Work().Done
		kept := r.tally("loads that kept their rate")
		kept.Count(checkRate("events", rate, floodRate))
		kept.Count(checkRate("logins", float64(logins)/r.duration.Seconds(), load.LoginRate))
	}
	return err
}

// checkRate fails a run whose load was much lighter than it claims.
func checkRate(what string, rate, want float64) error {
	if rate < 0.9*want {
		return fmt.Errorf("there were %.1f %s a second, not %.0f", rate, what, want)
	}
	return nil
}
