package archives

import (
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/sys"
)

// A memory is a file in cachedir with what earlier runs learned of one target.
type memory string

// memoryOf names the memory for some key. There is one for each archive or
// target that a state has named, which a later run replaces.
func memoryOf(env *modules.Env, kind, key string) memory {
	return memory(filepath.Join(env.Opts.Text("cachedir"), "archives", fmt.Sprintf("%x.%s", sha256.Sum256([]byte(key)), kind)))
}

func (m memory) recall(v any) bool {
	f, err := hostfile.Open(string(m))
	if err != nil {
		return false
	}
	defer f.Close()
	return gob.NewDecoder(f).Decode(v) == nil
}

func (m memory) keep(ctx context.Context, v any) error {
	if err := os.MkdirAll(filepath.Dir(string(m)), 0o700); err != nil {
		return err
	}
	return hostfile.Replace(ctx, string(m), hostfile.Same.WithMode(0o600), func(w io.Writer) error { return gob.NewEncoder(w).Encode(v) })
}

// settled is how old a file must be for its times to show any later change.
const settled = 2 * time.Second

type knownListing struct {
	Identity string // of the archive as it was listed
	Entries  listing
}

// maxListingBytes bounds the listings kept. The least recently used go first.
const maxListingBytes = 16 << 20

// prune removes the listings beside m that do not fit in limit. Hashes stay: they
// are a few bytes each, and a state would extract again without its own.
func (m memory) prune(limit int64) error {
	dir := filepath.Dir(string(m))
	entries, err := os.ReadDir(dir)
	var others []fs.FileInfo
	for _, entry := range entries {
		// Another run may have removed it.
		if info, err := entry.Info(); err == nil && filepath.Ext(entry.Name()) == filepath.Ext(string(m)) {
			others = append(others, info)
		}
	}
	slices.SortFunc(others, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range others {
		const block = 4 << 10 // the least that a file takes
		path := filepath.Join(dir, info.Name())
		if limit -= max(info.Size(), block); limit < 0 && path != string(m) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

// listOnce is list that remembers, so that a run with nothing to do decompresses
// nothing. An archive that changed within minAge is not remembered.
func listOnce(ctx context.Context, env *modules.Env, f *os.File, format string, m memory, minAge time.Duration) (listing, error) {
	var st sys.Stat_t
	if err := sys.Fstat(int(f.Fd()), &st); err != nil {
		return nil, err
	}
	var known knownListing
	identity := fmt.Sprint(format, st.Dev, st.Ino, st.Size, st.Mtim, st.Ctim)
	if m.recall(&known) && known.Identity == identity {
		_ = os.Chtimes(string(m), time.Time{}, time.Now()) // at worst it is pruned early
		return known.Entries, nil
	}
	isSettled := time.Since(time.Unix(st.Ctim.Unix())) >= minAge
	entries, err := list(ctx, f, format)
	if err == nil && isSettled {
		known.Identity, known.Entries = identity, entries
		if err := m.keep(ctx, known); err != nil {
			env.Log.Warn("An archive's listing was not kept", "error", err)
		} else if err := m.prune(maxListingBytes); err != nil {
			env.Log.Warn("Old listings of archives were not removed", "error", err)
		}
	}
	return entries, err
}
