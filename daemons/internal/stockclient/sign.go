package stockclient

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// ShowMaster makes the file by which the client tells that a master is up, and
// returns what removes it. Nothing listens there. It is a socket all the same,
// because after a crash Python's master replaces nothing else.
func ShowMaster(sockDir string) (remove func() error, err error) {
	path := filepath.Join(sockDir, "publish_pull.ipc")
	remove = func() error {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	if err := remove(); err != nil {
		return nil, err
	}
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false)
	return remove, l.Close()
}
