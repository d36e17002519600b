//go:build unix

package atomicfile

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// inheritOwner gives a file that root makes to the owner of its folder, so that
// a command run with sudo leaves nothing that an unprivileged daemon cannot read.
func inheritOwner(f *os.File, dir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if st, ok := info.Sys().(*syscall.Stat_t); ok && st.Uid != 0 {
		return f.Chown(int(st.Uid), int(st.Gid))
	}
	return nil
}

// own locks a new draft until unlock, even if f is closed first.
func own(f *os.File) (unlock func(), err error) {
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "lock", Path: f.Name(), Err: err}
	}
	// On a file system without locks, nobody else can get one either.
	if err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) || !hasItsName(f) {
		unix.Close(fd)
		return nil, errTaken
	}
	return func() {
		_ = unix.Flock(fd, unix.LOCK_UN) // a child that is being started may share the descriptor
		unix.Close(fd)
	}, nil
}

// removeAbandoned removes a draft that nobody has locked. One that stays costs only its name.
func removeAbandoned(path string) {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return
	}
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return
	}
	defer f.Close()
	if unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil && hasItsName(f) {
		_ = os.Remove(path)
	}
}

func hasItsName(f *os.File) bool {
	open, openErr := f.Stat()
	named, namedErr := os.Lstat(f.Name())
	return openErr == nil && namedErr == nil && os.SameFile(open, named)
}

func syncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
