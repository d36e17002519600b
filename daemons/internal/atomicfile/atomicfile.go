// Package atomicfile writes files so that a reader, or a crash, sees either the
// whole of the new content or none of it.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path, and returns once the change is on disk.
func Write(path string, data []byte, mode fs.FileMode) error {
	return place(path, data, mode, (*Draft).Rename)
}

// Create is [Write] for a file that must be new. If path exists, even through
// a race with another process, the error matches [fs.ErrExist].
func Create(path string, data []byte, mode fs.FileMode) error {
	return place(path, data, mode, func(d *Draft, path string) error { return os.Link(d.Name(), path) })
}

func place(path string, data []byte, mode fs.FileMode, put func(*Draft, string) error) error {
	dir := filepath.Dir(path)
	f, err := NewDraft(dir)
	if err != nil {
		return err
	}
	defer f.Discard()
	_, err = f.Write(data)
	if err := errors.Join(err, f.Chmod(mode), inheritOwner(f.File, dir), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := put(f, path); err != nil {
		return err
	}
	return syncDir(dir)
}
