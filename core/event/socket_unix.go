//go:build unix

package event

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// presetMode is best effort: only Linux gives an unbound socket a mode.
func presetMode(fd uintptr, mode fs.FileMode) { _ = unix.Fchmod(int(fd), uint32(mode.Perm())) }

// connectionWaiting reports whether an accept on fd would return at once.
func connectionWaiting(fd uintptr) bool {
	fds := [1]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	for {
		if n, err := unix.Poll(fds[:], 0); !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

func checkSystem() error { return nil }
