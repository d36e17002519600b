package main

import (
	"context"
	"sync"
	"time"

	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/site"
	"github.com/brine/brine/soak/internal/verdict"
)

const (
	applyEvery  = 250 * time.Millisecond // at most: each round waits for the one before
	commitEvery = 5 * time.Second
)

var smallSite = scenario{
	name: "site",
	about: `Twelve minions repeat state.apply, with gitfs, git_pillar, a gpg value, the mine
and x509 signing by peer publish, while commits land in both git remotes. A day
of runs at fifteen minutes is 1,152. The master is real. The minions are
simulated: they make a state run's requests and check each answer, but apply nothing.`,
	run: runSite,
}

func runSite(ctx context.Context, r *rig) error {
	runs, commits := r.tally("state runs"), r.tally("commits that reached every minion")
	s, err := site.Start(ctx, r.fleet, r.brine, r.transport, r.tally("requests answered rightly"))
	if err != nil {
		return err
	}
	defer s.Close()
	r.watch("master", s.Master.Daemon, verdict.Limits{Peak: 60 * verdict.MB, Growth: 4 * verdict.MB, Files: storeFiles})
	return r.measure(ctx, func(ctx context.Context, until time.Time) {
		// Runs go on past the end if the last commit needs them to.
		applying, stop := context.WithCancel(ctx)
		var committing sync.WaitGroup
		defer committing.Wait()
		committing.Go(func() {
			defer stop()
			load.Repeat(ctx, until, commitEvery, func(ctx context.Context) {
				err := s.Commit(ctx)
				if err == nil {
					err = s.Master.Wait(ctx, "a commit to be served", func(context.Context) error { return s.Current() })
				}
				commits.Count(err)
			})
		})
		tick := time.NewTicker(applyEvery)
		defer tick.Stop()
		for applying.Err() == nil {
			s.Apply(ctx, runs)
			<-tick.C
		}
	})
}
