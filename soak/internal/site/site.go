// Package site is a small site that repeats state.apply: a master with gitfs,
// git_pillar and a gpg pillar value, and twelve minions that use the mine and have
// one of their number sign their certificates. Each manages a folder under its root_dir.
package site

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
)

const (
	// Size is the full number of minions.
	Size        = 12
	authorityID = "ca" // the minion that also signs certificates
)

// A Site is a master, its git remotes and its minions. Commit and Current may be
// called beside Apply.
type Site struct {
	Master  *fleet.Master
	Minions []*fleet.Minion

	fleet        *fleet.Fleet
	states, data string // the remotes of gitfs and git_pillar
	ciphertext   string
	revision     atomic.Int64 // the latest commit to have been begun
	authority    *x509.CertPool
	jobs         load.Jobs
	hosts        map[string]*host
	runs         int
}

// Start makes the remotes and the authority, and starts the daemons. They end with the fleet.
func Start(ctx context.Context, f *fleet.Fleet, master, minion fleet.Impl, size int, transport fleet.Transport) (s *Site, err error) {
	s = &Site{fleet: f, states: filepath.Join(f.Root, "states"), data: filepath.Join(f.Root, "pillar"), hosts: map[string]*host{}}
	keys := filepath.Join(f.Root, "gpgkeys")
	if s.ciphertext, err = f.Encrypt(ctx, keys, password); err != nil {
		return nil, err
	}
	if err := s.Commit(ctx); err != nil {
		return nil, err
	}
	s.Master, err = f.Master(master, transport, fleet.Config{
		"worker_threads":             fleet.Unset,
		"fileserver_backend":         []string{"roots", "gitfs"},
		"gitfs_remotes":              []string{"file://" + s.states},
		"gitfs_update_interval":      2,
		"ext_pillar":                 []fleet.Config{{"git": []string{"master file://" + s.data}}},
		"git_pillar_update_interval": 2,
		"gpg_keydir":                 keys,
		"peer":                       fleet.Config{".*": []string{"x509.sign_remote_certificate"}},
	})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(fleet.WriteFile(filepath.Join(s.Master.FileRoot, "motd"), motd), s.addMinions(minion, size)); err != nil {
		return nil, err
	}
	if err := load.Launch(ctx, s.Master, s.Minions...); err != nil {
		return nil, err
	}
	return s, s.prepare(ctx)
}

func (s *Site) addMinions(impl fleet.Impl, size int) error {
	s.jobs.Master = s.Master
	for i := range size {
		id := fmt.Sprintf("web%02d", i)
		if i == 0 {
			id = authorityID
		}
		n, err := s.Master.Minion(impl, id, nil)
		if err != nil {
			return err
		}
		s.Minions, s.jobs.Minions = append(s.Minions, n), append(s.jobs.Minions, id)
		s.hosts[id] = &host{Minion: n, site: s, sums: map[string][sha256.Size]byte{}, revisions: map[string]int64{}}
	}
	ca := s.hosts[authorityID]
	return ca.Configure(fleet.Config{"x509_signing_policies": fleet.Config{"site": fleet.Config{
		"minions": "*", "days_valid": 1,
		"signing_private_key": filepath.Join(ca.Dir, "ca.key"), "signing_cert": filepath.Join(ca.Dir, "ca.crt"),
	}}})
}

// prepare fills the mine, and has the authority make its key and certificate.
func (s *Site) prepare(ctx context.Context) error {
	desk, err := load.OpenDesk(ctx, s.Master)
	if err != nil {
		return err
	}
	defer desk.Close()
	for id := range s.hosts {
		if err := desk.Expect(ctx, true, id, "mine.send", "run", load.Keywords("mine_function", "test.echo", "text", id+" 0")); err != nil {
			return err
		}
	}
	ret, err := desk.Run(ctx, authorityID, "state.apply", "authority")
	if err != nil {
		return err
	}
	text, err := os.ReadFile(filepath.Join(s.hosts[authorityID].Dir, "ca.crt"))
	if s.authority = x509.NewCertPool(); !s.authority.AppendCertsFromPEM(text) {
		return errors.Join(fmt.Errorf("the authority has no certificate: %v", ret), err)
	}
	return nil
}

// Apply runs salt '*' state.apply, and checks and counts each minion's run.
func (s *Site) Apply(ctx context.Context, runs *load.Tally) {
	s.runs++
	runs.Add(len(s.Minions), 0)
	runs.Fault(s.jobs.Each(ctx, func(id string, ret any) error {
		err := s.hosts[id].check(ret)
		if err == nil {
			runs.Add(0, 1)
		}
		return err
	}, "state.apply", fmt.Sprintf("pillar={run: %d}", s.runs)))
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
	for id, h := range s.hosts {
		if has, latest := h.applied.Load(), s.revision.Load(); has != latest {
			return fmt.Errorf("%s has revision %d, not %d", id, has, latest)
		}
	}
	return nil
}
