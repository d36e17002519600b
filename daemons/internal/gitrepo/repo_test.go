package gitrepo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/brine/brine/daemons/internal/gitrepo/gittest"
)

func TestRefs(t *testing.T) {
	o := gittest.New(t, "f", "one")
	first := o.Git("rev-parse", "HEAD")
	o.Git("tag", "--annotate", "--message=v", "both")
	o.Git("tag", "beef")
	o.Git("branch", "feature/x")
	o.Commit("f", "two")
	o.Git("branch", "both")
	dir := t.TempDir()
	r := open(dir, o.Dir)
	update(t, r, true)
	update(t, r, false)
	if refs := must(r.Refs()); fmt.Sprint(refs.Branches, refs.Tags) != "[both feature/x master] [beef both]" {
		t.Errorf("got %v and %v", refs.Branches, refs.Tags)
	}
	for ref, want := range map[string]string{"master": "two", "both": "two", "feature/x": "one", "beef": "one", first: "one", first[:7]: "one"} {
		wantContent(t, r, ref, "f", want)
	}
	wantContent(t, open(dir, o.Dir, "ref_types", "tag,branch"), "both", "f", "one")
	for types, refs := range map[string][]string{
		"branch,tag,sha": {"", "--all", "master~1", "HEAD", "FETCH_HEAD", ":/Change", "0000000", "../tags/beef"},
		"branch":         {"beef", first},
		"sha":            {"beef", "master"},
	} {
		for _, ref := range refs {
			if _, err := open(dir, o.Dir, "ref_types", types).Snapshot(t.Context(), ref); !errors.Is(err, ErrNoRef) {
				t.Errorf("%q as a %s: got %v", ref, types, err)
			}
		}
	}

	// Another process's update is seen at once, even where a name has become a folder's.
	o.Git("branch", "--move", "feature/x", "feature")
	o.Git("tag", "--delete", "beef", "both")
	o.Commit("f", "three")
	update(t, open(dir, o.Dir), true)
	wantContent(t, r, "master", "f", "three")
	if refs := must(r.Refs()); fmt.Sprint(refs.Branches, refs.Tags) != "[both feature master] []" {
		t.Errorf("got %v and %v", refs.Branches, refs.Tags)
	}
}

func TestSnapshot(t *testing.T) {
	big := strings.Repeat("0123456789abcde\n", 1<<17)
	o := gittest.New(t, "d/f", "text", "d/run", "#!/bin/sh", "d.x", "", "d0", "0", "odd \t\nname", "odd", "big", big,
		"d/up", "-> ../d0", "chain", "-> d/up", "folder", "-> d", "loop", "-> loop", "abs", "-> /d0", "out", "-> ../d0")
	o.Git("update-index", "--add", "--cacheinfo", "160000,"+o.Git("rev-parse", "HEAD")+",d/submodule")
	o.Git("commit", "--message=Submodule")
	r := open(t.TempDir(), o.Dir)
	update(t, r, true)
	s := must(r.Snapshot(t.Context(), "master"))
	var listed []string
	for _, e := range s.Entries("d") {
		listed = append(listed, fmt.Sprintf("%s %o %d %s", e.Path, e.Mode, e.Size, e.Target))
	}
	if got := strings.Join(listed, "|"); got != "d/f 100644 4 |d/run 100755 9 |d/up 120000 5 ../d0" {
		t.Errorf("d holds %s", got)
	}
	for name, want := range map[string][2]string{ // what File and Follow find
		"chain": {"d0", "d0"}, "folder/f": {"", "d/f"}, "folder/up": {"", "d0"}, "d": {"", "d"},
		"loop": {}, "abs": {}, "out": {}, "../d0": {}, "d0/x": {}, "d/submodule": {},
	} {
		var got [2]string
		for i, find := range []func(string) (Entry, bool){s.File, s.Follow} {
			if e, ok := find(name); ok {
				got[i] = e.Path
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	_, err := s.ReadFile(t.Context(), "big", 100)
	wantError(t, err, "longer than 100 bytes")
	if _, err := s.ReadFile(t.Context(), "d", 100); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading a folder: %v", err)
	}

	commands := spy(t)
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() { wantContent(t, r, "master", "d/f", "text") })
	}
	readers.Wait()
	for range 2 {
		wantContent(t, r, "master", "odd \t\nname", "odd")
		wantContent(t, r, "master", "d.x", "")
		wantContent(t, r, "master", "big", big)
	}
	if n := strings.Count(commands(), "\n"); n != 2 {
		t.Errorf("git ran %d times, want once for the small files and once for the big one", n)
	}

	e, _ := s.File("d/f")
	must(0, os.Truncate(filepath.Join(r.blobDir(), e.ID), 0))
	wantContent(t, r, "master", "d/f", "text")
}

func TestFailedFetchKeepsTheLastGoodTree(t *testing.T) {
	o, dir := gittest.New(t, "f", "good"), t.TempDir()
	hide := func(from, to string) { must(0, os.Rename(o.Dir+from, o.Dir+to)) }
	r := open(dir, o.Dir)
	hide("/.git", "/away")
	_, err := r.Update(t.Context())
	wantError(t, err, "remote "+o.Dir+": git fetch")
	_, err = r.Snapshot(t.Context(), "master")
	if wantError(t, err, "not appear to be a git repository"); !errors.Is(err, ErrNotFetched) {
		t.Errorf("before any fetch: %v", err)
	}
	hide("/away", "/.git")
	update(t, r, true)
	hide("/.git", "/away")
	restarted := open(dir, o.Dir)
	_, err = restarted.Update(t.Context())
	wantError(t, err, "git fetch")
	wantContent(t, restarted, "master", "f", "good")
}

func TestUpdatesTakeTurns(t *testing.T) {
	o, dir := gittest.New(t, "f", "one"), t.TempDir()
	r := open(dir, o.Dir)
	update(t, r, true)
	o.Commit("f", "two")
	must(0, open(dir, o.Dir).locked(t.Context(), func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 2*lockPoll)
		defer cancel()
		_, err := r.Update(ctx)
		wantError(t, err, "waiting for another update")
		wantContent(t, r, "master", "f", "one")
		return nil
	}))
	must(0, os.WriteFile(r.HoldFile(), nil, 0o600))
	_, err := r.Update(t.Context())
	wantError(t, err, "updates are locked")
	must(0, os.Remove(r.HoldFile()))

	gittest.Write(t, r.gitDir(), "refs/remotes/origin/master.lock", "", "objects/pack/tmp_pack_1", "left by a killed git")
	update(t, r, true)
	wantContent(t, r, "master", "f", "two")
	if _, err := os.Stat(r.gitDir() + "/objects/pack/tmp_pack_1"); err == nil {
		t.Error("a part of a pack is kept")
	}
	must(0, r.Clear(t.Context()))
	if _, err := r.Refs(); !errors.Is(err, ErrNotFetched) {
		t.Errorf("after Clear: %v", err)
	}
	update(t, r, true)
}

func TestDiskUseIsBounded(t *testing.T) {
	const size, rounds = 256 << 10, 2*maxPacks + 2
	o := gittest.New(t, "f", "")
	r := open(t.TempDir(), o.Dir)
	content := make([]byte, size)
	var before *Snapshot
	for range rounds {
		must(rand.Read(content[4:]))
		gittest.Write(t, o.Dir, "f", string(content))
		o.Git("commit", "--all", "--amend", "--message=Rewritten")
		update(t, r, true)
		if before != nil { // a reader that began before the update
			must(before.ReadFile(t.Context(), "f", size))
		}
		before = must(r.Snapshot(t.Context(), "master"))
	}
	var used int64
	must(0, filepath.Walk(r.Dir(), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			used += info.Size()
		}
		return err
	}))
	if used > (maxPacks+4)*size {
		t.Errorf("%d versions of a file take the room of %d", rounds, used/size)
	}
}

func TestSiteConfigurationRunsNoHooks(t *testing.T) {
	o, site := gittest.New(t, "f", "one"), t.TempDir()
	gittest.Write(t, site, "hooks/reference-transaction", "#!/bin/sh\ntouch "+site+"/ran\n", "config",
		"[core]\nhooksPath = "+site+"/hooks\n[protocol]\nallow = always\n"+
			"[url \""+o.Dir+"\"]\ninsteadOf = "+site+"/alias\n[url \"ext::touch "+site+"/ran\"]\ninsteadOf = "+site+"/ext\n")
	t.Setenv("GIT_CONFIG_GLOBAL", site+"/config")
	t.Setenv("GIT_OBJECT_DIRECTORY", site+"/elsewhere")
	r := open(t.TempDir(), site+"/alias")
	update(t, r, true)
	wantContent(t, r, "master", "f", "one")
	_, err := open(t.TempDir(), site+"/ext").Update(t.Context())
	wantError(t, err, "transport 'ext' not allowed")
	for _, name := range []string{"ran", "elsewhere"} {
		if _, err := os.Stat(filepath.Join(site, name)); err == nil {
			t.Errorf("%s exists", name)
		}
	}
}

func TestSweep(t *testing.T) {
	dir := t.TempDir()
	kept, former := open(dir, "/kept"), open(dir, "/former")
	for _, r := range []*Repo{kept, former} {
		gittest.Write(t, r.Dir(), "refs", "")
	}
	if !must(Sweep(dir, []*Repo{kept})) || must(Sweep(dir, []*Repo{kept})) {
		t.Error("the first sweep, and it alone, should remove something")
	}
	if left := must(os.ReadDir(dir)); len(left) != 1 || left[0].Name() != filepath.Base(kept.Dir()) {
		t.Errorf("left: %v", left)
	}
}
