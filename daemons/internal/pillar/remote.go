package pillar

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/brine/brine/daemons/internal/gitrepo"
	"github.com/brine/brine/framing/value"
)

// firstFetchGrace is how long after a start requests wait for a remote that has
// no mirror yet. After that a silent remote holds up no worker.
const firstFetchGrace = 20 * time.Second

// Remote is one entry of the external pillar git.
type Remote struct {
	// ID is the entry as it is written, less any password. Name is its option.
	ID, URL, Name, Branch string

	// label is what minions are told in place of the URL.
	label  string
	env    string
	remote gitrepo.Remote
	repo   *gitrepo.Repo
}

// Update fetches the remote and reports whether it changed. Every process with
// the same settings sees the result at once. A failure keeps the last good tree.
func (r *Remote) Update(ctx context.Context) (changed bool, err error) { return r.repo.Update(ctx) }

type gitState struct {
	remotes []*Remote
	// tried holds, by mirror, a channel that closes after its first fetch. Updater
	// fills it, and sets the time when waiting for one ends.
	tried    map[string]chan struct{}
	graceEnd time.Time
}

// Remotes returns the git remotes, in order.
func (c *Compiler) Remotes() []*Remote { return c.remotes }

func (c *Compiler) mirrors() string { return filepath.Join(c.cfg.CacheDir, "brine", "git_pillar") }

func (c *Compiler) gitSource(args any) (source, error) {
	list, ok := value.Items(args)
	if _, single := args.(string); single {
		list = []any{args}
	} else if !ok {
		return nil, errors.New("expected a list of remotes")
	}
	parsed, err := gitrepo.ParseRemotes(c.cfg.Opts, "git_pillar", list, "env")
	if err != nil {
		return nil, err
	}
	var remotes []*Remote
	for _, given := range parsed {
		r := &Remote{
			ID: given.URL, URL: given.URL, Name: given.Name, Branch: cmp.Or(given.Branch, c.cfg.GitPillarBranch),
			label: cmp.Or(given.Name, strconv.Itoa(len(c.remotes)+1)), remote: given, repo: gitrepo.Open(c.mirrors(), given),
		}
		if given.Branch != "" {
			r.ID = given.Branch + " " + given.URL
		}
		if env := given.Options.Get("env"); env != nil {
			r.env = value.Str(env)
		}
		remotes, c.remotes = append(remotes, r), append(c.remotes, r)
	}
	return func(ctx context.Context, p *compilation) (*value.Map, error) { return p.gitPillar(ctx, remotes), nil }, nil
}

// gitFollowsEnv reports whether what a remote serves depends on the saltenv.
func (c *Compiler) gitFollowsEnv() bool {
	return slices.ContainsFunc(c.remotes, func(r *Remote) bool { return r.Branch == anyEnv || r.env == anyEnv })
}

// Updater returns a function that fetches each remote at once and then at its
// interval, until ctx ends. A master calls Updater once, before it compiles.
func (c *Compiler) Updater() func(ctx context.Context) error {
	c.tried, c.graceEnd = map[string]chan struct{}{}, time.Now().Add(firstFetchGrace)
	// Branches of one repository share a mirror, which the most eager one updates.
	remotes := slices.SortedStableFunc(slices.Values(c.remotes), func(a, b *Remote) int { return cmp.Compare(a.remote.Interval, b.remote.Interval) })
	var updated []*Remote
	var mirrors []*gitrepo.Repo
	for _, r := range remotes {
		if c.tried[r.repo.Dir()] == nil {
			c.tried[r.repo.Dir()] = make(chan struct{})
			updated, mirrors = append(updated, r), append(mirrors, r.repo)
		}
	}
	return func(ctx context.Context) error {
		var wg sync.WaitGroup
		for _, r := range updated {
			wg.Go(func() { c.keepUpdated(ctx, r) })
		}
		if _, err := gitrepo.Sweep(c.mirrors(), mirrors); err != nil {
			c.log.Warn("Cannot remove the mirror of a former git_pillar remote", "error", err)
		}
		<-ctx.Done()
		wg.Wait()
		return nil
	}
}

func (c *Compiler) keepUpdated(ctx context.Context, r *Remote) {
	c.fetch(ctx, r)
	close(c.tried[r.repo.Dir()])
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(r.remote.Interval):
			c.fetch(ctx, r)
		}
	}
}

func (c *Compiler) fetch(ctx context.Context, r *Remote) {
	if _, err := r.Update(ctx); err != nil && ctx.Err() == nil {
		c.log.Error("Cannot fetch a git_pillar remote", "error", err)
	}
}

// fetchAll is how a minion, which has no updater, keeps up.
func (c *Compiler) fetchAll(ctx context.Context) {
	done := map[string]bool{}
	for _, r := range c.remotes {
		if !done[r.repo.Dir()] {
			done[r.repo.Dir()] = true
			c.fetch(ctx, r)
		}
	}
}

// awaitFirstFetch lets a master that has just started get a mirror of r.
func (c *Compiler) awaitFirstFetch(ctx context.Context, r *Remote) {
	if _, err := r.repo.Refs(); err != nil && time.Now().Before(c.graceEnd) {
		select {
		case <-c.tried[r.repo.Dir()]:
		case <-time.After(time.Until(c.graceEnd)):
		case <-ctx.Done():
		}
	}
}
