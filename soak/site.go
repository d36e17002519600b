package main

import (
	"context"
	"time"

	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/site"
	"github.com/brine/brine/soak/internal/verdict"
)

const (
	runsInDay    = 1152
	commitsInDay = 12
	pythonSite   = 3
)

// After each commit a minion holds both versions of a file of 1.4 MB, line by line, for its diff.
var siteLimits = verdict.Limits{Peak: 30 * verdict.MB, Growth: minionLimits.Growth}

var smallSite = scenario{
	name: "site", waits: true,
	about: `Twelve minions repeat state.apply, with gitfs, git_pillar, a gpg value, the mine
and x509 signing by peer publish, while commits land in both git remotes. A day of
runs at fifteen minutes is 1,152. Every result and every file is checked.`,
	run: runSite,
}

func runSite(ctx context.Context, r *rig) error {
	size := r.fewerIfPython(r.minionImpl, "minions", site.Size, pythonSite)
	s, err := site.Start(ctx, r.fleet, r.masterImpl, r.minionImpl, size, r.transport)
	if err != nil {
		return err
	}
	r.watch("master", s.Master.Daemon, masterLimits)
	for _, n := range s.Minions {
		r.watch(n.ID, n.Daemon, siteLimits)
	}
	runs, served := r.tally("state runs"), r.tally("commits that reached every minion")
	rounds, commits := r.scale(runsInDay)/site.Size, max(r.scale(commitsInDay), 2)
	committing, committed := context.WithCancel(ctx)
	defer committed()
	commit := driver(func(ctx context.Context, _ time.Time) {
		load.Times(ctx, commits, time.Now(), r.pace(commits), func(ctx context.Context, _ int) {
			err := s.Commit(ctx)
			if err == nil {
				err = s.Master.Wait(ctx, "a commit to be served", func(context.Context) error { return s.Current() })
			}
			served.Count(err)
		})
	})
	return r.measure(ctx, commit.then(committed), func(ctx context.Context, _ time.Time) {
		// Runs go on past their count while a commit needs them to.
		for i, began := 1, time.Now(); ctx.Err() == nil && (i <= rounds || committing.Err() == nil); i++ {
			s.Apply(ctx, runs)
			load.SleepUntil(ctx, began.Add(time.Duration(i)*max(r.pace(rounds), time.Second)))
		}
	})
}
