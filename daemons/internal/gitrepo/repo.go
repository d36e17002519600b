// Package gitrepo mirrors git remotes, through the git program, and reads their
// trees without a checkout.
//
// A mirror is a folder that holds a bare repository, the list of its refs as of
// the last good fetch, and a cache of file contents. Any number of processes
// may use one: updates take turns, and readers never wait for them. A Repo has
// no goroutine and nothing to close.
package gitrepo

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/brine/brine/daemons/internal/lru"
)

const (
	maxSnapshots     = 64
	maxSnapshotBytes = 64 << 20
)

var (
	// ErrNotFetched means that nothing is known of a remote's content, which is
	// not the same as its being empty.
	ErrNotFetched = errors.New("has never been fetched")
	// ErrNoRef means that the remote has no such branch, tag or commit.
	ErrNoRef = errors.New("no such ref")
)

// Repo is the mirror of one remote. It is safe for concurrent use.
type Repo struct {
	remote Remote
	dir    string

	localTimeout, fetchTimeout time.Duration

	refs      atomic.Pointer[Refs]
	failure   atomic.Pointer[error] // of this process's last update
	snapshots *lru.Cache[string, *Snapshot]
	// reading is held to run git for a reader, so that a crowd asking for one new
	// tree runs it once.
	reading chan struct{}
}

// Open returns the mirror of a remote from ParseRemotes, in a folder of its own
// under dir. Remotes with one URL and the same refspecs share that folder. Open
// touches neither the disk nor the network.
func Open(dir string, remote Remote) *Repo {
	sum := sha256.Sum256([]byte(remote.URL + "\n" + strings.Join(remote.refspecs, "\n")))
	return &Repo{
		remote: remote, dir: filepath.Join(dir, hex.EncodeToString(sum[:16])), localTimeout: localTimeout, fetchTimeout: fetchTimeout,
		snapshots: lru.New[string, *Snapshot](maxSnapshots, 2*maxSnapshotBytes), reading: make(chan struct{}, 1),
	}
}

// Dir returns the mirror's folder.
func (r *Repo) Dir() string { return r.dir }

func (r *Repo) gitDir() string   { return filepath.Join(r.dir, "git") }
func (r *Repo) blobDir() string  { return filepath.Join(r.dir, "blobs") }
func (r *Repo) refsFile() string { return filepath.Join(r.dir, "refs") }

// Snapshot returns the tree of a branch, tag or commit, trying the remote's
// RefTypes in order. The error may match ErrNotFetched or ErrNoRef.
func (r *Repo) Snapshot(ctx context.Context, ref string) (*Snapshot, error) {
	refs, err := r.Refs()
	if err != nil {
		return nil, err
	}
	id, err := r.resolve(ctx, refs, ref)
	if err != nil {
		return nil, r.wrap(err)
	}
	if s, ok := r.snapshots.Get(id); ok {
		return s, nil
	}
	if err := r.beginReading(ctx); err != nil {
		return nil, err
	}
	defer r.endReading()
	s, ok := r.snapshots.Get(id)
	if !ok {
		if s, err = r.readSnapshot(ctx, id); err != nil {
			return nil, r.wrap(err)
		}
		r.snapshots.Put(id, s, s.cost)
	}
	return s, nil
}

func (r *Repo) beginReading(ctx context.Context) error {
	select {
	case r.reading <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Repo) endReading() { <-r.reading }

func (r *Repo) wrap(err error) error { return fmt.Errorf("remote %s: %w", r.remote.URL, err) }

// Sweep removes every mirror under dir but those given, and reports whether
// there was any.
func Sweep(dir string, keep []*Repo) (removed bool, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !slices.ContainsFunc(keep, func(r *Repo) bool { return r.dir == path }) {
			removed, err = true, errors.Join(err, os.RemoveAll(path))
		}
	}
	return removed, err
}
