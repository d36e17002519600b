package gitrepo

import (
	"errors"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/brine/brine/core/proc"
	"github.com/brine/brine/daemons/internal/gitrepo/gittest"
	"github.com/brine/brine/daemons/internal/lru/lrutest"
)

// standIn puts a script in the place of git.
func standIn(t *testing.T, script string) *Repo {
	dir := t.TempDir()
	gittest.Write(t, dir, "git", "#!/bin/sh\n"+script+"\n")
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	return open(dir, dir+"/remote")
}

func TestGitEndsAtItsTime(t *testing.T) {
	r := standIn(t, "exec sleep 600")
	if r.localTimeout != 2*time.Minute || r.fetchTimeout != 30*time.Minute {
		t.Errorf("a command has %v, and a fetch %v", r.localTimeout, r.fetchTimeout)
	}
	r.fetchTimeout = time.Millisecond
	if _, err := r.fetch(t.Context()); !errors.Is(err, proc.ErrTimeout) {
		t.Errorf("a fetch: %v", err)
	}
	r.localTimeout, r.fetchTimeout = time.Millisecond, time.Hour
	if _, err := r.readSnapshot(t.Context(), "abcd"); !errors.Is(err, proc.ErrTimeout) {
		t.Errorf("a command: %v", err)
	}
}

func TestTreeCacheAtItsEdges(t *testing.T) {
	lrutest.Holds(t, open(t.TempDir(), "/remote").snapshots, strconv.Itoa, 64, 128<<20)
}
