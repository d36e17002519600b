package atomicfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func names(t *testing.T, dir string) (all []string) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range entries {
		all = append(all, e.Name())
	}
	return all
}

func TestTheNextWriteRemovesOnlyAnAbandonedDraft(t *testing.T) {
	dir := t.TempDir()
	live, liveErr := NewDraft(dir)
	gone, goneErr := NewDraft(dir)
	dead, err := NewDraft(dir)
	if err := errors.Join(liveErr, goneErr, err); err != nil {
		t.Fatal(err)
	}
	gone.Discard() // so that the next write finds a free name first
	defer live.Discard()
	live.Close()
	dead.Close()
	dead.unlock() // as the end of its process does
	if err := Write(filepath.Join(dir, "file"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(names(t, dir)); got != "[.brine-part0 file]" {
		t.Error(got)
	}
}

func TestTakenNamesAreNeitherFollowedNorInTheWay(t *testing.T) {
	dir, victim := t.TempDir(), filepath.Join(t.TempDir(), "victim")
	for n := range numberedDrafts {
		if err := os.Symlink(victim, filepath.Join(dir, fmt.Sprint(draftPrefix, n))); err != nil {
			t.Fatal(err)
		}
	}
	err := Write(filepath.Join(dir, "file"), []byte("secret"), 0o600)
	if _, statErr := os.Stat(victim); err != nil || statErr == nil || len(names(t, dir)) != numberedDrafts+1 {
		t.Errorf("%v, %v, %v", err, statErr, names(t, dir))
	}
}

func TestWritersInOneFolderNeverSwapDrafts(t *testing.T) {
	dir := t.TempDir()
	var writers sync.WaitGroup
	for w := range 8 {
		writers.Go(func() {
			path := filepath.Join(dir, fmt.Sprint(w))
			for round := range 200 {
				want := fmt.Append(nil, w, round)
				d, err := NewDraft(dir)
				if err != nil {
					t.Error(err)
					return
				}
				if _, err = d.Write(want); err == nil {
					err = d.Rename(path)
				}
				d.Discard()
				if got, _ := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
					t.Errorf("wrote %s and read %s: %v", want, got, err)
					return
				}
			}
		})
	}
	if writers.Wait(); len(names(t, dir)) != 8 {
		t.Error(names(t, dir))
	}
}
