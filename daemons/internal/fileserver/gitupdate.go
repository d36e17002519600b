package fileserver

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/brine/brine/daemons/internal/gitrepo"
	"github.com/brine/brine/framing/value"
)

// Only so many fetches run at once, not counting those that have become slow:
// remotes that hang must not keep the others waiting.
const (
	fetchesAtOnce = 4
	slowFetch     = 2 * time.Second
)

// GitUpdateTag is the tag of the event that follows an update of gitfs.
const GitUpdateTag = "salt/fileserver/gitfs/update"

// GitUpdateEvent returns the data of that event.
func GitUpdateEvent(changed bool) *value.Map {
	return value.NewMap("changed", changed, "backend", "gitfs")
}

// Mirror is a remote and the mirror of it.
type Mirror struct {
	gitrepo.Remote
	Repo *gitrepo.Repo
}

// Mirrors returns the remotes, in order.
func (g *GitFS) Mirrors() []Mirror {
	mirrors := make([]Mirror, len(g.remotes))
	for i, r := range g.remotes {
		mirrors[i] = Mirror{r.Remote, r.repo}
	}
	return mirrors
}

// Fetched reports whether every remote has been fetched at least once.
func (g *GitFS) Fetched() bool {
	return !slices.ContainsFunc(g.remotes, func(r *gitRemote) bool {
		_, err := r.repo.Refs()
		return err != nil
	})
}

// Faults tells of each fetched remote that lacks the ref or the root of base, or
// of an environment in its settings. Minions see only files that are missing.
func (g *GitFS) Faults(ctx context.Context) (faults []string) {
	for _, r := range g.remotes {
		envs := slices.AppendSeq([]string{baseEnv}, maps.Keys(r.places))
		slices.Sort(envs)
		for _, env := range slices.Compact(envs) {
			p, ok := r.place(env)
			if !ok {
				continue
			}
			what := "gitfs remote " + r.URL + " serves nothing in the environment " + env
			switch tree, err := r.tree(ctx, p.ref); {
			case err != nil: // the fetch or the request reports it
			case tree == nil:
				faults = append(faults, what+": it has no branch or tag "+p.ref)
			case p.root != "" && len(tree.Entries(p.root)) == 0:
				faults = append(faults, what+": "+p.ref+" has no files under "+p.root)
			}
		}
	}
	return faults
}

// Sweep removes the mirrors of remotes that are no longer configured.
func (g *GitFS) Sweep() error {
	var keep []*gitrepo.Repo
	for _, r := range g.remotes {
		keep = append(keep, r.repo)
	}
	_, err := gitrepo.Sweep(g.dir, keep)
	return err
}

// Update fetches some of the Mirrors now, and reports whether any changed.
func (g *GitFS) Update(ctx context.Context, mirrors []Mirror) (changed bool, err error) {
	results := make([]fetched, len(mirrors))
	var wg sync.WaitGroup
	for i, m := range mirrors {
		wg.Go(func() { results[i] = g.fetch(ctx, m.Repo) })
	}
	wg.Wait()
	for _, f := range results {
		changed, err = changed || f.changed, errors.Join(err, f.err)
	}
	return changed, err
}

type fetched struct {
	repo    *gitrepo.Repo
	changed bool
	err     error
}

func (g *GitFS) fetch(ctx context.Context, repo *gitrepo.Repo) fetched {
	select {
	case g.starting <- struct{}{}:
	case <-ctx.Done():
		return fetched{repo, false, ctx.Err()}
	}
	release := sync.OnceFunc(func() { <-g.starting })
	defer release()
	defer time.AfterFunc(slowFetch, release).Stop()
	changed, err := repo.Update(ctx)
	return fetched{repo, changed, err}
}

// Run fetches each remote at once and then at its interval, until ctx ends.
// Remotes of one interval make a round, which is passed to report when all have
// been fetched or the next is due. One that is still being fetched is left to
// finish, and counts towards a later round.
func (g *GitFS) Run(ctx context.Context, report func(changed bool, err error)) {
	groups := map[time.Duration][]*gitrepo.Repo{}
	for _, r := range g.remotes {
		groups[r.Interval] = append(groups[r.Interval], r.repo)
	}
	var wg sync.WaitGroup
	for interval, repos := range groups {
		wg.Go(func() { g.runRounds(ctx, interval, repos, report) })
	}
	wg.Wait()
}

func (g *GitFS) runRounds(ctx context.Context, interval time.Duration, repos []*gitrepo.Repo, report func(bool, error)) {
	var wg sync.WaitGroup
	defer wg.Wait()
	tick := time.NewTicker(interval)
	defer tick.Stop()
	running, results := map[*gitrepo.Repo]bool{}, make(chan fetched, len(repos))
	for {
		for _, repo := range repos {
			if !running[repo] {
				running[repo] = true
				wg.Go(func() { results <- g.fetch(ctx, repo) })
			}
		}
		var round fetched
		for due, reported := false, false; !due; {
			select {
			case f := <-results:
				delete(running, f.repo)
				round.changed, round.err = round.changed || f.changed, errors.Join(round.err, f.err)
			case <-tick.C:
				due = true
			case <-ctx.Done():
			}
			if ctx.Err() != nil {
				return
			}
			if !reported && (due || len(running) == 0) {
				report(round.changed, round.err)
				reported = true
			}
		}
	}
}
