package hostfile

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/brine/brine/daemons/internal/sys"
)

// MakeDirs makes the folder dir and those above it. Each one that it makes gets
// attrs; those that exist are left as they are.
func MakeDirs(ctx context.Context, dir string, attrs Attrs) error {
	dir = filepath.Clean(dir)
	if isDir(dir) {
		return nil
	}
	if parent := filepath.Dir(dir); parent != dir {
		if err := MakeDirs(ctx, parent, attrs); err != nil {
			return err
		}
	}
	return Pinned(dir, func(dir string) error { return makeDir(ctx, dir, attrs) })
}

func makeDir(ctx context.Context, dir string, attrs Attrs) error {
	usual := 0o777 &^ Umask(ctx)
	first := usual
	if attrs.Mode != Keep {
		first = 0o700 // closed to others until it has its owner
	}
	if err := os.Mkdir(dir, fs.FileMode(first)); errors.Is(err, fs.ErrExist) && isDir(dir) {
		return nil // another job made it meanwhile
	} else if err != nil {
		return err
	}
	_, ownUmask := OwnUmask(ctx)
	if attrs == Same && !ownUmask {
		return nil
	}
	f, err := os.OpenFile(dir, os.O_RDONLY|sys.O_DIRECTORY|sys.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && ownUmask && attrs.Mode == Keep {
		attrs.Mode = usual | AttrsOf(info).Mode&sys.S_ISGID
	}
	if err := f.Chown(attrs.UID, attrs.GID); err != nil || attrs.Mode == Keep {
		return err
	}
	return os.NewSyscallError("chmod "+dir, sys.Fchmod(int(f.Fd()), uint32(attrs.Mode)))
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
