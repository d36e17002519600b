package fileserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/brine/brine/daemons/internal/gitrepo/gittest"
)

// branches returns a repository in which the file id names its ref.
func branches(t *testing.T) *gittest.Origin {
	o := gittest.New(t, "id", "v1", "sub/run", "#!/bin/sh", "sub/link", "-> ../id", "sub/deep/f", "f")
	o.Git("tag", "v1")
	for _, ref := range []string{"dev", "feature/x"} {
		o.Commit("id", ref)
		o.Git("branch", ref)
	}
	o.Commit("id", "master")
	return o
}

func (s site) fetch() {
	s.t.Helper()
	if _, err := s.Git.Update(s.t.Context(), s.Git.Mirrors()); err != nil {
		s.t.Fatal(err)
	}
}

func TestGitEnvironments(t *testing.T) {
	o := branches(t)
	sha := o.Git("rev-parse", "dev")
	for _, c := range []struct {
		global, own, envs string
		ids               map[string]string
	}{
		{"", "", "base dev feature/x v1", map[string]string{"base": "master", "feature/x": "feature/x", "v1": "v1", sha[:8]: "dev", "master": noFile, "none": noFile}},
		{"gitfs_base: v1", "", "base dev feature/x master", map[string]string{"base": "v1", "master": "master"}},
		{"gitfs_base: v1", "base: '" + sha + "', ref_types: [sha]", "base", map[string]string{"base": "dev", "dev": noFile}},
		{"gitfs_saltenv_whitelist: [base, 'feat*', 'v\\d']\ngitfs_saltenv_blacklist: v1", "", "base feature/x", map[string]string{"v1": noFile, "dev": noFile, sha: noFile}},
		{"gitfs_saltenv: [{qa: [{ref: dev}]}, {prod: [{ref: dev}]}]", "saltenv: [{prod: [{ref: v1}]}, {base: [{ref: feature/x}]}]", "base master prod qa",
			map[string]string{"qa": "dev", "prod": "v1", "base": "feature/x", "dev": noFile}},
		{"gitfs_disable_saltenv_mapping: true", "saltenv: [{qa: [{ref: dev}]}]", "base qa", map[string]string{"qa": "dev", "v1": noFile}},
		{"gitfs_fallback: v1", "", "base dev feature/x v1", map[string]string{"none": "v1", "dev": "dev"}},
		{"", "all_saltenvs: v1", "base dev feature/x v1", map[string]string{"base": "v1", "dev": "v1", "none": noFile}},
		{"gitfs_refspecs: ['+refs/heads/dev:refs/remotes/origin/dev']", "ref_types: branch", "dev", map[string]string{"base": noFile}},
	} {
		s := newSite(t, fmt.Sprintf("fileserver_backend: [gitfs]\ngitfs_remotes: [{%s: [{%s}]}]\n%s", o.Dir, c.own, c.global))
		s.fetch()
		if got := strings.Join(must(s.Git.Envs()), " "); got != c.envs {
			t.Errorf("%s %s: the environments are %s, want %s", c.global, c.own, got, c.envs)
		}
		for env, id := range c.ids {
			s.serves(env, "id", id)
		}
	}
	if _, err := trySite(t, "{fileserver_backend: [git], gitfs_remotes: [/r], gitfs_saltenv: [{qa: [{branch: dev}]}]}"); err == nil {
		t.Error("an unknown option of an environment is accepted")
	}
}

func TestGitTreesAndBackendOrder(t *testing.T) {
	o := branches(t)
	s := newSite(t, fmt.Sprintf(`
fileserver_backend: [roots, git]
gitfs_remotes:
  - %s: [{root: sub}, {mountpoint: "salt://m/n"}, {saltenv: [{dev: [{root: sub/deep}, {mountpoint: other}]}]}]
  - %s`, o.Dir, gittest.New(t, "m/n/run", "second", "second", "2", "shadowed", "-> second").Dir), "a/shadowed", "roots", "a/own", "-> shadowed")
	s.fetch()
	s.want("['m/n/deep/f', 'm/n/link', 'm/n/run', 'own', 'second', 'shadowed']", "_file_list")
	s.want("['own', 'shadowed']", "_file_list", "fsbackend", "-gitfs")
	s.want("['other/f']", "_file_list", "saltenv", "dev")
	s.want("['m', 'm/n', 'm/n/deep']", "_dir_list")
	s.want("{'own': 'shadowed', 'm/n/link': '../id'}", "_symlink_list")
	s.serves("base", "m/n/run", "#!/bin/sh", "m/n/link", "master", "shadowed", "roots", "second", "2",
		"id", noFile, "m/n", noFile, "m/nrun", noFile, "m/n/..", noFile, "m/n/../id", noFile, "m/n/deep", noFile)
	s.want("[{'hash_type': 'sha256', 'hsum': 'd4735e3a265e16eee03f59718b9b5d03019c07d8b6c51f90da3a666eec13ab35'}, [33188]]", "_file_hash_and_stat", "path", "second")

	o.Commit("sub/new", "new")
	s.fetch()
	s.want("['m/n/new']", "_file_list", "prefix", "m/n/ne")
}

func TestUnfetchedRemoteAffectsOnlyItsOwnPaths(t *testing.T) {
	s := newSite(t, fmt.Sprintf(`
fileserver_backend: [gitfs, roots]
file_roots: {base: [ROOT/a], dev: [ROOT/a]}
gitfs_remotes:
  - ROOT/missing: [{mountpoint: apps/web}, {saltenv_whitelist: base}]
  - %s`, gittest.New(t, "good/f", "good").Dir), "a/apps/web/f", "shadowed", "a/apps/db/f", "db")
	if _, err := s.Git.Update(t.Context(), s.Git.Mirrors()); err == nil || s.Git.Fetched() {
		t.Fatal("a missing remote is fetched")
	}
	s.serves("base", "good/f", "good", "apps/db/f", "db")
	s.serves("dev", "apps/web/f", "shadowed")
	s.want("['apps/db/f']", "_file_list", "prefix", "apps/db")
	if s.logs.Len() > 0 {
		t.Errorf("requests that it does not affect log: %s", s.logs)
	}
	s.want("['apps/db', 'good']", "_dir_list")
	s.want("''", "_file_hash", "path", "apps/web/f")
	s.want(`{'path': '', 'rel': '', 'error': "gitfs is unavailable; see the master's log"}`, "_file_find", "path", "apps/web/f")
	if _, err := s.try("_serve_file", "path", "apps/web/f", "loc", 0); !errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v", err)
	}
	if !strings.Contains(s.logs.String(), "/missing has never been fetched: git fetch") {
		t.Errorf("the log lacks the cause: %s", s.logs)
	}
}

func TestHungRemotesDelayNoOther(t *testing.T) {
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	o := gittest.New(t, "f", "one")
	settings := "fileserver_backend: [gitfs]\ngitfs_update_interval: 0.02\ngitfs_remotes:\n- " + o.Dir
	for i := range fetchesAtOnce {
		settings += fmt.Sprintf("\n- git://%s/%d", silent.Addr(), i)
	}
	s := newSite(t, settings, "state/gitfs/former/refs", "")
	must(0, s.Git.Sweep())
	if _, err := os.Stat(s.dir + "/state/gitfs/former"); err == nil {
		t.Error("a former remote's mirror is kept")
	}
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	changes := make(chan struct{}, 2)
	wg.Go(func() {
		s.Git.Run(ctx, func(changed bool, err error) {
			if err != nil {
				t.Error(err)
			}
			if changed {
				changes <- struct{}{}
			}
		})
	})
	<-changes
	s.serves("base", "f", "one")
	o.Commit("f", "two")
	<-changes
	s.serves("base", "f", "two")
}
