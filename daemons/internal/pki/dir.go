// Package pki keeps keys as files in Salt's layout, and decides who may sign in.
//
// The files are the only record. Other programs edit them while the master
// runs, so nothing is remembered that a look at the file would not confirm.
package pki

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/daemons/internal/atomicfile"
	"github.com/brine/brine/daemons/internal/lru"
	"github.com/brine/brine/daemons/internal/stamp"
)

// State is where a minion's key stands. Its text is the name of its folder.
type State string

// An id is in at most one of the first three states. A denied key is a second
// key that was offered for a known id.
const (
	Accepted State = "minions"
	Pending  State = "minions_pre"
	Rejected State = "minions_rejected"
	Denied   State = "minions_denied"
)

// States lists every state, in the order that salt-key reports them.
var States = []State{Accepted, Pending, Rejected, Denied}

const (
	cachedKeys     = 100_000
	cachedKeyBytes = 3 << 9
)

// Dir is a master's pki folder. It is safe for concurrent use.
type Dir struct {
	path   string
	parsed *lru.Cache[string, parsedKey]
}

type parsedKey struct {
	file stamp.Stamp // zero if the file must be read again
	key  *crypt.PublicKey
}

// NewDir returns the folder at path, which need not exist yet.
func NewDir(path string) *Dir {
	return &Dir{path, lru.New[string, parsedKey](cachedKeys, cachedKeys*cachedKeyBytes)}
}

// Init makes the folder of each state.
func (d *Dir) Init() error {
	for _, state := range States {
		if err := os.MkdirAll(filepath.Join(d.path, string(state)), 0o700); err != nil {
			return err
		}
	}
	return nil
}

func (d *Dir) file(state State, id string) (string, error) {
	return filepath.Join(d.path, string(state), id), channel.CheckID(id)
}

// List returns the ids in a state, ordered without regard to case.
func (d *Dir) List(state State) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(d.path, string(state)))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	ids := make([]string, 0, len(entries))
	for _, e := range entries {
		if e.Type().IsRegular() && channel.CheckID(e.Name()) == nil {
			ids = append(ids, e.Name())
		}
	}
	slices.SortStableFunc(ids, func(a, b string) int { return cmp.Compare(strings.ToLower(a), strings.ToLower(b)) })
	return ids, nil
}

// Read returns a key's PEM text. The error matches [fs.ErrNotExist] if id has
// no key in that state.
func (d *Dir) Read(state State, id string) (string, error) {
	path, err := d.file(state, id)
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(path)
	return string(text), err
}

// Lacks reports whether id is known to have no key in a state. A folder that
// cannot be read proves nothing.
func (d *Dir) Lacks(state State, id string) bool {
	path, err := d.file(state, id)
	if err != nil {
		return true
	}
	_, err = os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// Put files a key, replacing any that id has in that state.
func (d *Dir) Put(state State, id, pem string) error {
	path, err := d.file(state, id)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, []byte(pem), 0o644)
}

// Move changes the state of a key.
func (d *Dir) Move(id string, from, to State) error {
	src, err := d.file(from, id)
	if err != nil {
		return err
	}
	return os.Rename(src, filepath.Join(d.path, string(to), id))
}

// Delete removes a key. After an accepted key has gone, see [RequestRotation].
func (d *Dir) Delete(state State, id string) error {
	path, err := d.file(state, id)
	if err != nil {
		return err
	}
	return os.Remove(path)
}

// Accepted returns the accepted key of id, or nil if it has none that can be
// read. While the file is unchanged this costs one stat.
func (d *Dir) Accepted(id string) *crypt.PublicKey {
	path, err := d.file(Accepted, id)
	if err != nil {
		return nil
	}
	now := time.Now()
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		d.parsed.Delete(id)
		return nil
	}
	old, _ := d.parsed.Get(id)
	file := stamp.Of(info)
	if old.file == file {
		return old.key
	}
	key, err := ReadPublicKey(path)
	if err != nil {
		return nil
	}
	if key.Equal(old.key) {
		key = old.key // which has already checked its minion's proof
	}
	if !file.Settled(now) {
		file = stamp.Stamp{}
	}
	d.parsed.Put(id, parsedKey{file, key}, cachedKeyBytes)
	return key
}
