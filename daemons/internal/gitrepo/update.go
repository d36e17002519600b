package gitrepo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/brine/brine/daemons/internal/atomicfile"
	"github.com/brine/brine/daemons/internal/sys"
)

const (
	lockPoll = 50 * time.Millisecond
	// maxPacks is how many fetches may bring objects before they are repacked.
	maxPacks = 8
)

// Update fetches the remote and reports whether its refs changed. After a
// failure, readers still see the last good fetch.
func (r *Repo) Update(ctx context.Context) (changed bool, err error) {
	err = r.locked(ctx, func() (err error) {
		changed, err = r.update(ctx)
		return err
	})
	failure := err
	r.failure.Store(&failure)
	if err != nil {
		return changed, r.wrap(err)
	}
	return changed, nil
}

// locked runs fn while no other goroutine or process changes the mirror. The
// lock ends with its holder, so it cannot go stale.
func (r *Repo) locked(ctx context.Context, fn func() error) error {
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(filepath.Join(r.dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	ctx, cancel := context.WithTimeout(ctx, r.fetchTimeout)
	defer cancel()
	for {
		err := sys.Flock(int(lock.Fd()), sys.LOCK_EX|sys.LOCK_NB)
		if err == nil {
			return fn()
		} else if !errors.Is(err, syscall.EWOULDBLOCK) {
			return fmt.Errorf("locking %s: %w", lock.Name(), err)
		}
		select {
		case <-time.After(lockPoll):
		case <-ctx.Done():
			return fmt.Errorf("waiting for another update: %w", ctx.Err())
		}
	}
}

func (r *Repo) update(ctx context.Context) (changed bool, err error) {
	if _, err := os.Stat(r.HoldFile()); err == nil {
		return false, fmt.Errorf("updates are locked until %s is removed", r.HoldFile())
	}
	if err := r.prepare(ctx); err != nil {
		return false, err
	}
	// Old objects go one update after they fell out of use, when their readers
	// have finished, and only while the repository's refs are those on the list.
	var tidyErr error
	untidy := filepath.Join(r.dir, "untidy")
	if os.Remove(untidy) == nil {
		tidyErr = r.tidy(ctx)
	}
	list, err := r.fetch(ctx)
	if err != nil {
		return false, errors.Join(err, tidyErr)
	}
	if old, err := os.ReadFile(r.refsFile()); err == nil && bytes.Equal(old, list) {
		return false, tidyErr
	}
	if err := atomicfile.Write(r.refsFile(), list, 0o600); err != nil {
		return false, err
	}
	return true, errors.Join(tidyErr, os.WriteFile(untidy, nil, 0o600))
}

// prepare creates the repository, or clears away what a killed git left in it.
func (r *Repo) prepare(ctx context.Context) error {
	err := filepath.WalkDir(r.gitDir(), func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		partPack := filepath.Dir(path) == filepath.Join(r.gitDir(), "objects", "pack") &&
			(strings.HasPrefix(d.Name(), "tmp_") || strings.HasPrefix(d.Name(), ".tmp-") || strings.HasSuffix(path, ".keep"))
		if partPack || strings.HasSuffix(path, ".lock") {
			return os.Remove(path)
		}
		return nil
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := os.Stat(r.refsFile()); err == nil {
		if _, err := os.Stat(filepath.Join(r.gitDir(), "HEAD")); err == nil {
			return nil
		}
	}
	_, err = r.git(ctx, call{args: []string{"init", "--quiet", "--bare", "--template="}})
	return err
}

// fetch returns the list of refs after a fetch.
func (r *Repo) fetch(ctx context.Context) ([]byte, error) {
	c := call{args: append([]string{"fetch", "--quiet", "--prune", "--", r.remote.URL}, r.remote.refspecs...), timeout: r.fetchTimeout}
	if err := r.authorize(ctx, &c); err != nil {
		return nil, err
	}
	if _, err := r.git(ctx, c); err != nil {
		return nil, err
	}
	return r.git(ctx, call{args: []string{"for-each-ref", "--format=" + refsFormat, branchPrefix, tagPrefix}})
}

// tidy drops the objects that no ref reaches, and the cached contents that are
// in no ref's own tree.
func (r *Repo) tidy(ctx context.Context) error {
	if packs, _ := os.ReadDir(filepath.Join(r.gitDir(), "objects", "pack")); countSuffix(packs, ".pack") > maxPacks {
		if _, err := r.git(ctx, call{args: []string{"gc", "--quiet", "--force", "--prune=now"}, timeout: r.fetchTimeout}); err != nil {
			return err
		}
	}
	cached, _ := os.ReadDir(r.blobDir())
	if len(cached) == 0 {
		return nil
	}
	out, err := r.git(ctx, call{args: []string{"rev-list", "--objects", "--no-object-names", "--no-walk", "--all"}})
	if err != nil {
		return err
	}
	live := map[string]bool{}
	for id := range strings.FieldsSeq(string(out)) {
		live[id] = true
	}
	for _, entry := range cached {
		info, statErr := entry.Info()
		if statErr != nil || live[entry.Name()] || !IsSHA(entry.Name()) && time.Since(info.ModTime()) < localTimeout {
			continue // gone, in use, or being written
		}
		err = errors.Join(err, os.RemoveAll(filepath.Join(r.blobDir(), entry.Name())))
	}
	return err
}

func countSuffix(entries []fs.DirEntry, suffix string) (n int) {
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) {
			n++
		}
	}
	return n
}

// HoldFile returns the path of a file that, while it exists, makes Update fail.
// An operator makes it to hold a mirror as it is.
func (r *Repo) HoldFile() string { return filepath.Join(r.dir, "update.lk") }

// Clear forgets all that was fetched.
func (r *Repo) Clear(ctx context.Context) error {
	return r.locked(ctx, func() error {
		return errors.Join(os.RemoveAll(r.refsFile()), os.RemoveAll(r.gitDir()), os.RemoveAll(r.blobDir()))
	})
}
