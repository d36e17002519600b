//go:build unix

package sys

import "golang.org/x/sys/unix"

const (
	O_DIRECTORY = unix.O_DIRECTORY
	O_NOFOLLOW  = unix.O_NOFOLLOW
)

func Access(path string, mode uint32) error { return unix.Access(path, mode) }
func Flock(fd, how int) error               { return unix.Flock(fd, how) }

func Uname() Utsname {
	var u unix.Utsname
	_ = unix.Uname(&u) // it fails only for a bad pointer
	text := unix.ByteSliceToString
	return Utsname{text(u.Sysname[:]), text(u.Nodename[:]), text(u.Release[:]), text(u.Version[:]), text(u.Machine[:])}
}
