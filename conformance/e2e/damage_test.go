package e2e

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
)

// readAll returns nil for a file that is missing.
func (s *site) readAll(path string) []byte {
	s.t.Helper()
	content, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		s.check(err)
	}
	return content
}

// noisy returns a copy of content with seeded noise from one offset to another.
func noisy(content []byte, from, to int) []byte {
	content = bytes.Clone(content)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content[from:to]) // it cannot fail
	return content
}

// refuses runs a program that must fail, say all of parts, and leave files as they are.
func (s *site) refuses(d *fleet.Daemon, command string, files map[string][]byte, parts ...string) {
	s.t.Helper()
	words := strings.Fields(command)
	r, err := d.Run(s.t.Context(), words[0], words[1:]...)
	if s.check(err, contains(r.Stdout+r.Stderr, parts...)); r.Code != 1 {
		s.t.Errorf("%s: %s", command, r)
	}
	for path, content := range files {
		if !bytes.Equal(s.readAll(path), content) {
			s.t.Errorf("%s changed %s", command, path)
		}
	}
}

func TestADamagedStoreIsReportedAndLeftAsItIs(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t, fleet.ZeroMQ, nil, nil), t.Context()
	path := filepath.Join(s.master.CacheDir, "brine", "store.db")
	work := func() {
		s.start()
		for range 5 {
			s.call("test.echo", strings.Repeat("x", 20_000))
		}
	}
	work()
	s.check(s.master.Stop(ctx))
	clean := s.readAll(path)
	work()
	s.check(s.master.Kill(ctx))
	file, log := s.readAll(path), s.readAll(path+"-wal")

	const page, damaged = 4096, "restore it from a backup, or move it aside"
	newer := bytes.Clone(clean)
	binary.BigEndian.PutUint32(newer[60:], 2) // SQLite's user_version
	// This page is in the middle of an early job, so the log has no later copy to mend it with.
	early := bytes.Index(clean, bytes.Repeat([]byte("x"), page-4)) / page * page
	for name, c := range map[string]struct {
		file, log []byte
		advice    string
		deep      bool // only the master looks that far
	}{
		"garbage header":      {noisy(clean, 0, 100), nil, damaged, false},
		"emptied, a log":      {nil, log, damaged, false},
		"truncated":           {clean[:len(clean)/2], nil, damaged, false},
		"damaged page":        {noisy(clean, early, early+page), nil, damaged, true},
		"damaged page, a log": {noisy(file, early, early+page), log, damaged, true},
		"log's header":        {file, noisy(log, 0, 32), "-wal file is bad", false},
		"log's middle":        {file, noisy(log, len(log)/2, len(log)/2+100), "-wal file is bad", false},
		"newer format":        {newer, nil, "run that version", false},
	} {
		t.Log(name)
		files := map[string][]byte{path: c.file, path + "-wal": c.log}
		for name, content := range files {
			s.check(os.WriteFile(name, content, 0o600))
		}
		s.refuses(s.master.Daemon, "salt-master", files, path, c.advice)
		if !c.deep {
			s.refuses(s.master.Daemon, "salt-run jobs.list_jobs", files, path, c.advice)
		}
	}
	for _, suffix := range []string{"", "-wal", "-shm"} {
		s.check(os.RemoveAll(path + suffix))
	}
	s.start()
}

func TestDamagedKeysAreReportedAndLeftAsTheyAre(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t, fleet.ZeroMQ, nil, nil), t.Context()
	s.start()
	s.check(s.minion.Stop(ctx), s.master.Stop(ctx))
	halve := func(path string) (files map[string][]byte, mend func()) {
		whole := s.readAll(path)
		put := func(content []byte) { s.check(os.Remove(path), os.WriteFile(path, content, 0o600)) }
		put(whole[:len(whole)/2])
		return map[string][]byte{path: whole[:len(whole)/2]}, func() { put(whole) }
	}
	for _, c := range []struct {
		daemon       *fleet.Daemon
		path, advice string
	}{
		{s.master.Daemon, filepath.Join(s.master.PKIDir, "master.pem"), "restore the file"},
		{s.master.Daemon, filepath.Join(s.master.CacheDir, "brine", "session.key"), "remove it"},
		{s.minion.Daemon, filepath.Join(s.minion.PKIDir, "minion.pem"), "restore the file"},
		{s.minion.Daemon, filepath.Join(s.minion.PKIDir, "minion_master.pub"), "replace the file"},
	} {
		files, mend := halve(c.path)
		s.refuses(c.daemon, "salt-"+c.daemon.Role(), files, c.path, c.advice)
		mend()
	}

	// The minion waits while the master's copy of its key is damaged, even under auto_accept.
	accepted := filepath.Join(s.master.PKIDir, "minions", "web")
	files, _ := halve(accepted)
	s.check(s.master.Start(), s.minion.Start(), s.master.WaitKey(ctx, "minions_denied", "web"))
	s.check(s.master.WaitLog(ctx, "--include-denied"), s.minion.WaitLog(ctx, "turned this minion away"), holds(accepted, string(files[accepted])))
	s.Output(s.master.Command(s.master.Impl(), "salt-key", "-y", "--include-denied", "-a", "web"))
	s.start()
}

func TestADamagedJournalIsSetAsideAndNoJobRunsAgain(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t, fleet.ZeroMQ, nil, nil), t.Context()
	s.start()
	s.awaitNone(s.journal("*.job"))
	jobs := []gatedJob{s.beginGated(), s.beginGated(), s.beginGated()}
	s.check(s.master.Stop(ctx))
	for _, j := range jobs {
		s.check(j.open(), s.minion.WaitLog(ctx, j.JID)) // it says that it holds the return
	}
	s.check(s.minion.Kill(ctx))
	files, err := filepath.Glob(s.journal("*.job"))
	s.check(err)
	aside := map[string][]byte{}
	for _, path := range files {
		switch content := s.readAll(path); {
		case bytes.Contains(content, []byte(jobs[0].JID)):
			aside[path] = noisy(content, 0, len(content))
		case bytes.Contains(content, []byte(jobs[1].JID)):
			aside[path] = content[:len(content)-5]
		}
	}
	for path, content := range aside {
		s.check(os.WriteFile(path, content, 0o600))
	}
	s.check(os.WriteFile(s.journal("seen"), []byte("garbage"), 0o600))

	s.start()
	s.awaitNone(s.journal("*.job"))
	for i, want := range []string{"<nil>", "cut short", "late"} {
		s.check(contains(fmt.Sprint(s.stored(jobs[i].JID)), want), jobs[i].ranOnce())
	}
	for path, content := range aside {
		kept := s.journal(filepath.Join("aside", filepath.Base(path)))
		s.check(holds(kept, string(content)), contains(s.minion.LogTail(100), kept, "starts afresh"))
	}
}
