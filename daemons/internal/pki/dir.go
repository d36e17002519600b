// Package pki keeps keys as files in Salt's layout, and decides who may sign in.
//
// Outside a cluster the files are the only record. Other programs edit them while the master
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

// Dir is a master's minion keys: those in its pki folder, or a cluster's. It is
// safe for concurrent use.
type Dir struct {
	path   string
	shelf  Shelf
	shared SharedShelf // the same, or nil
	parsed *lru.Cache[string, parsedKey]
}

type parsedKey struct {
	file    stamp.Stamp // zero if the file must be read again
	version int64       // of a shared shelf before the key was read, or -1
	key     *crypt.PublicKey
}

// NewDir returns the folder at path, which need not exist yet.
func NewDir(path string) *Dir {
	return &Dir{path: path, shelf: folder(path), parsed: lru.New[string, parsedKey](cachedKeys, cachedKeys*cachedKeyBytes)}
}

// NewSharedDir returns a cluster's keys. Of the folder at path, only the files for autosigning count.
func NewSharedDir(path string, shelf SharedShelf) *Dir {
	d := NewDir(path)
	d.shelf, d.shared = shelf, shelf
	return d
}

// Init makes the folder of each state.
func (d *Dir) Init() error {
	if d.shared != nil {
		return nil
	}
	for _, state := range States {
		if err := os.MkdirAll(filepath.Join(d.path, string(state)), 0o700); err != nil {
			return err
		}
	}
	return nil
}

// List returns the ids in a state, ordered without regard to case.
func (d *Dir) List(state State) ([]string, error) {
	ids, err := d.shelf.IDs(state)
	ids = slices.DeleteFunc(ids, func(id string) bool { return channel.CheckID(id) != nil })
	slices.SortStableFunc(ids, func(a, b string) int { return cmp.Compare(strings.ToLower(a), strings.ToLower(b)) })
	return ids, err
}

// Read returns a key's PEM text. The error matches [fs.ErrNotExist] if id has
// no key in that state.
func (d *Dir) Read(state State, id string) (string, error) {
	if err := channel.CheckID(id); err != nil {
		return "", err
	}
	return d.shelf.Read(state, id)
}

// Lacks reports whether id is known to have no key in a state. A shelf that
// cannot be read proves nothing.
func (d *Dir) Lacks(state State, id string) bool {
	return channel.CheckID(id) != nil || errors.Is(d.shelf.Look(state, id), fs.ErrNotExist)
}

// Put files a key, replacing any that id has in that state.
func (d *Dir) Put(state State, id, pem string) error {
	if err := channel.CheckID(id); err != nil {
		return err
	}
	return d.shelf.Put(state, id, pem)
}

// Move changes the state of a key.
func (d *Dir) Move(id string, from, to State) error {
	if err := channel.CheckID(id); err != nil {
		return err
	}
	return d.shelf.Move(id, from, to)
}

// Delete removes a key. After an accepted key has gone, see [Dir.RequestRotation].
func (d *Dir) Delete(state State, id string) error {
	if err := channel.CheckID(id); err != nil {
		return err
	}
	return d.shelf.Delete(state, id)
}

// RequestRotation is [RequestRotation] for whichever masters have these keys.
func (d *Dir) RequestRotation(cacheDir, masterID string) error {
	if d.shared != nil {
		return d.shared.Rotate()
	}
	return RequestRotation(cacheDir, masterID)
}

// acceptedByAll is Accepted on a shared shelf, which it asks only if its version has changed.
func (d *Dir) acceptedByAll(id string) *crypt.PublicKey {
	version, known := d.shared.Version()
	old, cached := d.parsed.Get(id)
	if known && cached && old.version == version {
		return old.key
	} else if !known {
		version = -1
	}
	text, err := d.shared.Read(Accepted, id)
	if err != nil {
		return nil
	}
	key, err := crypt.ParsePublicKey([]byte(text))
	if err != nil {
		return nil
	} else if key.Equal(old.key) {
		key = old.key
	}
	d.parsed.Put(id, parsedKey{version: version, key: key}, cachedKeyBytes)
	return key
}

// Accepted returns the accepted key of id, or nil if it has none that can be
// read. While the file is unchanged this costs one stat.
func (d *Dir) Accepted(id string) *crypt.PublicKey {
	if channel.CheckID(id) != nil {
		return nil
	} else if d.shared != nil {
		return d.acceptedByAll(id)
	}
	path := folder(d.path).file(Accepted, id)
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
	d.parsed.Put(id, parsedKey{file: file, key: key}, cachedKeyBytes)
	return key
}
