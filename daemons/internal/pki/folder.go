package pki

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/brine/brine/daemons/internal/atomicfile"
)

// A Shelf is where keys lie. Its ids have passed channel.CheckID, and an error
// matches [fs.ErrNotExist] if an id has no key in that state.
type Shelf interface {
	IDs(State) ([]string, error)
	Read(state State, id string) (string, error)
	// Look is Read for one who needs only the error.
	Look(state State, id string) error
	// Put replaces the key that id has in that state.
	Put(state State, id, pem string) error
	// Add files the key of an id that had none. The error matches [fs.ErrExist]
	// if another master has given it one meanwhile.
	Add(state State, id, pem string) error
	Move(id string, from, to State) error
	Delete(state State, id string) error
}

// A SharedShelf serves several masters.
type SharedShelf interface {
	Shelf
	// Version changes when an accepted key does, or goes. It may not be known.
	Version() (version int64, known bool)
	// Rotate replaces the key that the masters share with all minions.
	Rotate() error
}

// folder is a Shelf in Salt's layout.
type folder string

func (f folder) file(state State, id string) string {
	return filepath.Join(string(f), string(state), id)
}

func (f folder) IDs(state State) ([]string, error) {
	entries, err := os.ReadDir(f.file(state, ""))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	ids := make([]string, 0, len(entries))
	for _, e := range entries {
		if e.Type().IsRegular() {
			ids = append(ids, e.Name())
		}
	}
	return ids, nil
}

func (f folder) Read(state State, id string) (string, error) {
	text, err := os.ReadFile(f.file(state, id))
	return string(text), err
}

func (f folder) Look(state State, id string) error {
	_, err := os.Lstat(f.file(state, id))
	return err
}

func (f folder) Put(state State, id, pem string) error {
	return atomicfile.Write(f.file(state, id), []byte(pem), 0o644)
}

func (f folder) Add(state State, id, pem string) error { return f.Put(state, id, pem) }

func (f folder) Move(id string, from, to State) error {
	return os.Rename(f.file(from, id), f.file(to, id))
}

func (f folder) Delete(state State, id string) error { return os.Remove(f.file(state, id)) }
