package fileserver

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/brine/brine/framing/value"
)

// Receive stores a piece of a file that a minion pushes, under minions/ID/files
// in the cache folder. The id must be proven. A piece that is sent twice is
// stored once.
func (s *Server) Receive(id string, load *value.Map) error {
	if !s.cfg.FileRecv {
		return errors.New("file_recv is off")
	}
	if _, ok := confine(id); !ok || strings.Contains(id, "/") {
		return errors.New("the id cannot name a folder")
	}
	name, ok := confine(strings.Join(load.Strings("path"), "/"))
	if !ok {
		return errors.New("the path is not a list that names a file below the minion's folder")
	}
	loc, isInt := load.Get("loc").(int64)
	data, limit := load.Bytes("data"), s.cfg.FileRecvMaxSize<<20
	switch {
	case !isInt || loc < 0:
		return errors.New("loc is not a position in a file")
	case len(data) == 0 && load.Get("data") != "" && !value.Equal(load.Get("data"), []byte{}):
		return errors.New("data is neither text nor bytes")
	case loc > limit-int64(len(data)) || load.Int("size") > limit:
		return fmt.Errorf("%q is larger than file_recv_max_size, %d MiB", name, s.cfg.FileRecvMaxSize)
	}
	return writePiece(filepath.Join(s.common.CacheDir, "minions", id, "files"), name, loc, data)
}

func writePiece(dir, name string, loc int64, data []byte) (err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	flags := os.O_WRONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY
	if loc == 0 {
		flags |= os.O_CREATE | os.O_TRUNC
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
	}
	f, err := regular(root.OpenFile(name, flags, 0o644))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	info, err := f.Stat()
	if err != nil {
		return err
	} else if loc > info.Size() {
		return fmt.Errorf("%q has %d bytes, and a piece at %d would leave a hole", name, info.Size(), loc)
	}
	_, err = f.WriteAt(data, loc)
	return err
}
