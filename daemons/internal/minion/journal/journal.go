// Package journal keeps a minion's jobs on disk, from their arrival until a
// master has their result, and remembers which jobs it has seen.
//
// Writes go to the kernel at once, so they outlive the process however it ends.
// They outlive the machine only after [Entry.Sync], which is too slow to ask of
// every job.
package journal

import (
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	suffix   = ".job"
	asideDir = "aside"
	// The newest file that is set aside is kept whatever its size.
	maxAsideFiles = 32
	maxAsideBytes = 128 << 20
)

// Journal is a folder with a file for each job. It is safe for concurrent use.
type Journal struct {
	*seen
	dir      string
	log      *slog.Logger
	unusable error // why nothing may be read or written
	count    atomic.Uint64
}

// Open never fails: a minion with no usable disk works from memory, and each
// write says why. The caller must Close the result.
func Open(dir string, log *slog.Logger) *Journal {
	j := &Journal{seen: newSeen(log), dir: dir, log: log}
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = j.open(filepath.Join(dir, "seen"))
	}
	if errors.Is(err, errTaken) {
		j.unusable = fmt.Errorf("%s: %w", dir, err)
	}
	if err != nil {
		log.Error("Jobs will not be remembered across a restart", "folder", dir, "error", err)
	}
	return j
}

// NewEntry names a file for a job, and writes nothing. Names sort by age.
func (j *Journal) NewEntry() *Entry {
	return &Entry{journal: j, name: fmt.Sprintf("%019d-%d%s", time.Now().UnixNano(), j.count.Add(1), suffix)}
}

// Recover yields what an earlier run left, oldest first. A damaged file is
// logged and set aside; if it still tells its job, that is yielded with no result.
func (j *Journal) Recover() iter.Seq2[*Entry, *Record] {
	return func(yield func(*Entry, *Record) bool) {
		if j.unusable != nil {
			return
		}
		files, err := os.ReadDir(j.dir)
		if err != nil {
			j.log.Error("Cannot list the jobs of an earlier run", "error", err)
		}
		for _, file := range files {
			e := &Entry{journal: j, name: file.Name()}
			if strings.HasPrefix(e.name, ".") { // a replacement that was never put in place
				e.Remove()
			} else if strings.HasSuffix(e.name, suffix) {
				if r := e.recover(); r != nil && !yield(e, r) {
					return
				}
			}
		}
	}
}

func (e *Entry) recover() *Record {
	r, err := e.Read()
	switch {
	case errors.Is(err, errNewer):
		e.journal.log.Error("Left a job's file for the release that wrote it", "file", e.path(), "reason", err)
	case err != nil:
		e.journal.log.Error("Set aside a job's file that cannot be read", "file", e.SetAside(), "reason", err)
	}
	return r
}

// SetAside moves the file out of use, and returns its new path or "".
func (e *Entry) SetAside() string {
	dir := filepath.Join(e.journal.dir, asideDir)
	path := filepath.Join(dir, e.name)
	if errors.Join(os.MkdirAll(dir, 0o700), os.Rename(e.path(), path)) != nil {
		e.Remove()
		return ""
	}
	e.has = nothing
	prune(dir, e.name)
	return path
}

// prune removes the oldest files that are set aside, until the rest are within bounds.
func prune(dir, spare string) {
	files, _ := os.ReadDir(dir)
	count, bytes := 1, int64(0)
	if info, err := os.Lstat(filepath.Join(dir, spare)); err == nil {
		bytes = info.Size()
	}
	for _, file := range slices.Backward(files) {
		info, err := file.Info()
		if err != nil || file.Name() == spare {
			continue
		}
		if count, bytes = count+1, bytes+info.Size(); count > maxAsideFiles || bytes > maxAsideBytes {
			_ = os.Remove(filepath.Join(dir, file.Name())) // it is tried again with the next
		}
	}
}
