package fileclient

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/brine/brine/daemons/internal/atomicfile"
)

// tempPrefix begins the name of every [atomicfile.Draft].
const tempPrefix = ".brine-"

// store writes a copy under a name of its own and then moves it into place, so
// that other runs see all of it or none.
func (c *Client) store(path string, durable bool, fill func(io.Writer) error) error {
	dir := filepath.Join(c.cacheDir, "files")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := atomicfile.NewDraft(dir)
	if err != nil {
		return err
	}
	defer f.Discard()
	if err = fill(f.File); err == nil && durable {
		err = f.Sync()
	}
	size, _ := f.Seek(0, io.SeekCurrent)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	defer c.account(size)
	move := func() error {
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), f.Rename(path))
	}
	if move() == nil {
		return nil
	}
	c.makeWay(path)
	return move()
}

// makeWay drops the copies from when path was a folder on the server, or one of
// the folders above it a file.
func (c *Client) makeWay(path string) {
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		_ = os.RemoveAll(path) // what stays is reported by the move
	}
	below := filepath.Clean(c.cacheDir) + "/"
	for dir := filepath.Dir(path); strings.HasPrefix(dir, below); dir = filepath.Dir(dir) {
		if info, err := os.Lstat(dir); err == nil && info.Mode().IsRegular() {
			_ = os.Remove(dir)
		}
	}
}
