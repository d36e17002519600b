package fileclient

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/brine/brine/daemons/internal/sys"
)

const (
	// maxCache is the disk space that copies may take. It is exceeded only by
	// those used within inUse, which a run may be about to read.
	maxCache = 4 << 30
	inUse    = time.Hour
	// blockSize is what even the smallest copy is taken to cost.
	blockSize = 4096
)

// Touch marks the copy at path as in use.
func Touch(path string) {
	_ = os.Chtimes(path, time.Now(), time.Time{}) // at worst it is fetched again
}

// account notes a new copy. It sweeps after a client's first, and then whenever
// a further sixteenth of the limit has been written.
func (c *Client) account(size int64) {
	if c.untilSweep.Add(-size-blockSize) < 0 && c.sweeping.TryLock() {
		defer c.sweeping.Unlock()
		c.untilSweep.Store(c.limit / 16)
		c.sweep()
	}
}

type cachedCopy struct {
	path string
	size int64
	used time.Time
}

// sweep removes the copies that have lain unused for longest until the rest fit,
// and what a killed process left half written.
func (c *Client) sweep() {
	var idle []cachedCopy
	var total int64
	for _, dir := range c.folders() {
		_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
			var st sys.Stat_t
			if err != nil || d.IsDir() || sys.Lstat(path, &st) != nil {
				return nil //nolint:nilerr // another run may be changing the cache
			}
			found := cachedCopy{path, st.Size + blockSize, time.Unix(int64(max(st.Atim.Sec, st.Mtim.Sec)), 0)} //nolint:unconvert // it is 32 bits on some platforms
			total += found.size
			if time.Since(found.used) > inUse {
				idle = append(idle, found)
			}
			return nil
		})
	}
	slices.SortFunc(idle, func(a, b cachedCopy) int { return a.used.Compare(b.used) })
	for _, old := range idle {
		if (total > c.limit || strings.HasPrefix(filepath.Base(old.path), tempPrefix)) && os.Remove(old.path) == nil {
			total -= old.size
			c.removeEmptyAbove(old.path)
		}
	}
}

func (c *Client) removeEmptyAbove(path string) {
	for dir := filepath.Dir(path); !slices.Contains(c.folders(), dir) && syscall.Rmdir(dir) == nil; {
		dir = filepath.Dir(dir)
	}
}

func (c *Client) folders() []string {
	return []string{filepath.Join(c.cacheDir, "files"), filepath.Join(c.cacheDir, "extrn_files")}
}

// Clear removes every copy.
func (c *Client) Clear() error {
	for _, dir := range c.folders() {
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	return nil
}
