package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

const (
	draftPrefix = ".brine-part" // the dot hides it from Salt's listings
	// numberedDrafts is how many drafts of one folder have fixed names. The names
	// of others are random, so nobody can block a write by taking them all.
	numberedDrafts = 16
)

// A Draft is a new, private file that is to take another's name. It has one of a few
// fixed names and is locked, so one that a killed process left behind is removed
// by the next write in its folder, without a search.
type Draft struct {
	*os.File // the caller may close it early
	unlock   func()
	info     fs.FileInfo
}

// NewDraft makes a draft in dir. The caller must Discard it.
func NewDraft(dir string) (*Draft, error) {
	var paths [numberedDrafts]string
	for n := range paths {
		paths[n] = filepath.Join(dir, draftPrefix+strconv.Itoa(n))
		removeAbandoned(paths[n])
	}
	for _, path := range paths {
		f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		unlock, err := own(f)
		if err == nil {
			return newDraft(f, unlock)
		}
		f.Close()
		if !errors.Is(err, errTaken) {
			return nil, err
		}
	}
	f, err := os.CreateTemp(dir, draftPrefix+"-*")
	if err != nil {
		return nil, err
	}
	return newDraft(f, func() {})
}

func newDraft(f *os.File, unlock func()) (*Draft, error) {
	info, err := f.Stat()
	d := &Draft{f, unlock, info}
	if err != nil {
		d.Discard()
		return nil, err
	}
	return d, nil
}

// inPlace is false once the draft has been renamed, or removed by someone who was
// clearing the folder. Its name may then be another draft's.
func (d *Draft) inPlace() bool {
	named, err := os.Lstat(d.Name())
	return err == nil && os.SameFile(d.info, named)
}

// errTaken means that another writer took a new draft for an abandoned one.
var errTaken = errors.New("the draft was taken")

// Rename moves the draft into place.
func (d *Draft) Rename(path string) error {
	if !d.inPlace() {
		return &os.LinkError{Op: "rename", Old: d.Name(), New: path, Err: fs.ErrNotExist}
	}
	return os.Rename(d.Name(), path)
}

// Discard closes the draft, and removes it unless it was renamed. It is called once.
func (d *Draft) Discard() {
	d.Close()
	if d.inPlace() {
		_ = os.Remove(d.Name()) // or else the next write does
	}
	d.unlock()
}
