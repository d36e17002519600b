// Package site is a small site that repeats state.apply: a real master with
// gitfs, git_pillar, a gpg pillar value, the mine and a certificate authority
// reached by peer publish, and twelve simulated minions.
//
// The minions speak the real protocol over real sockets. They make the requests
// of a state run and check every answer, but render and change nothing.
package site

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
)

const (
	minions     = 12
	authorityID = "ca" // the minion that also signs certificates
)

// A Site is a master, its git remotes and its minions.
type Site struct {
	Master *fleet.Master
	// Requests counts what the minions ask of the master.
	Requests *load.Tally

	fleet        *fleet.Fleet
	states, data string // the remotes of gitfs and git_pillar
	ciphertext   string
	revision     atomic.Int64 // the latest commit to have been begun
	authority    *authority
	jobs         load.Jobs
	minions      []*minion
	stop         context.CancelFunc
	serving      sync.WaitGroup
}

// Start makes the remotes, starts the master and signs the minions in. Follow it
// with Close, unless it fails.
func Start(ctx context.Context, f *fleet.Fleet, impl fleet.Impl, transport fleet.Transport, requests *load.Tally) (s *Site, err error) {
	s = &Site{Requests: requests, fleet: f, states: filepath.Join(f.Root, "states"), data: filepath.Join(f.Root, "pillar")}
	keys := filepath.Join(f.Root, "gpgkeys")
	if s.ciphertext, err = f.Encrypt(ctx, keys, password); err != nil {
		return nil, err
	}
	if s.authority, err = newAuthority(); err != nil {
		return nil, err
	}
	if err := s.Commit(ctx); err != nil {
		return nil, err
	}
	s.Master, err = f.Master(impl, transport, fleet.Config{
		"worker_threads":             fleet.Unset,
		"fileserver_backend":         []string{"roots", "gitfs"},
		"gitfs_remotes":              []string{"file://" + s.states},
		"gitfs_update_interval":      2,
		"ext_pillar":                 []fleet.Config{{"git": []string{"master file://" + s.data}}},
		"git_pillar_update_interval": 2,
		"gpg_keydir":                 keys,
		"peer":                       fleet.Config{".*": []string{signFunction}},
	})
	if err != nil {
		return nil, err
	}
	if err := fleet.WriteFile(filepath.Join(s.Master.FileRoot, rootFile), motd); err != nil {
		return nil, err
	}
	if _, err := load.Start(ctx, s.Master); err != nil {
		return nil, err
	}
	if err := s.startMinions(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Site) startMinions(ctx context.Context) error {
	s.jobs = load.Jobs{Master: s.Master, Minions: []string{authorityID}}
	for n := 1; n < minions; n++ {
		s.jobs.Minions = append(s.jobs.Minions, fmt.Sprintf("web%02d", n))
	}
	ctx, s.stop = context.WithCancel(ctx)
	for _, id := range s.jobs.Minions {
		m, err := connect(ctx, s, id)
		if err != nil {
			return fmt.Errorf("%s: %w", id, err)
		}
		s.minions = append(s.minions, m)
		s.serving.Go(func() { m.serve(ctx) })
	}
	return s.Master.Wait(ctx, "the minions to answer", s.jobs.Ping)
}

// Close stops the minions. The rest ends with the fleet.
func (s *Site) Close() {
	s.stop()
	s.serving.Wait()
}

// Apply runs salt '*' state.apply, and counts each minion's run.
func (s *Site) Apply(ctx context.Context, runs *load.Tally) {
	runs.Add(minions, 0)
	runs.Fault(s.jobs.Salt(ctx, 0, func(_ string, ret any) bool {
		states, _ := ret.(map[string]any)
		ok := len(states) == statesInRun
		if ok {
			runs.Add(0, 1)
		}
		return ok
	}, "state.apply"))
}

// Commit lands the next revision in both remotes.
func (s *Site) Commit(ctx context.Context) error {
	revision := s.revision.Add(1)
	for remote, files := range map[string]map[string]string{s.states: stateTree(revision), s.data: pillarTree(revision, s.ciphertext)} {
		if err := s.fleet.Commit(ctx, remote, files); err != nil {
			return err
		}
	}
	return nil
}

// Current fails unless every minion's last run had the latest commits.
func (s *Site) Current() error {
	for _, m := range s.minions {
		if has, latest := m.applied.Load(), s.revision.Load(); has != latest {
			return fmt.Errorf("%s has revision %d, not %d", m.id, has, latest)
		}
	}
	return nil
}
