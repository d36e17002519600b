//go:build unix

package transport

import (
	"errors"

	"golang.org/x/sys/unix"
)

// peek looks at a non-blocking socket without taking anything from it.
func peek(fd uintptr) (waiting, closed bool) {
	n, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
		return false, false
	}
	return n > 0, n <= 0
}
