package sys

import (
	"io/fs"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	AT_EMPTY_PATH       = unix.AT_EMPTY_PATH
	AT_FDCWD            = unix.AT_FDCWD
	AT_REMOVEDIR        = unix.AT_REMOVEDIR
	AT_SYMLINK_NOFOLLOW = unix.AT_SYMLINK_NOFOLLOW
	F_OFD_GETLK         = unix.F_OFD_GETLK
	F_OFD_SETLK         = unix.F_OFD_SETLK
	F_UNLCK             = unix.F_UNLCK
	F_WRLCK             = unix.F_WRLCK
	FS_IOC_GETFLAGS     = unix.FS_IOC_GETFLAGS
	FS_IOC_SETFLAGS     = unix.FS_IOC_SETFLAGS
	O_PATH              = unix.O_PATH
)

type (
	Flock_t  = unix.Flock_t
	Stat_t   = unix.Stat_t
	Statfs_t = unix.Statfs_t
	Timespec = unix.Timespec
)

// StatOf returns the details of a file that os.Stat or its kin described.
func StatOf(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

// Futimes sets the times of both access and modification.
func Futimes(fd int, t time.Time) error {
	at := unix.NsecToTimeval(t.UnixNano())
	return unix.Futimes(fd, []unix.Timeval{at, at})
}

func Mkdev(major, minor uint32) uint64 { return unix.Mkdev(major, minor) }
func Major(device uint64) uint32       { return unix.Major(device) }
func Minor(device uint64) uint32       { return unix.Minor(device) }

func Chmod(path string, mode uint32) error { return unix.Chmod(path, mode) }
func Close(fd int) error                   { return unix.Close(fd) }
func Fchmod(fd int, mode uint32) error     { return unix.Fchmod(fd, mode) }
func Fchmodat(dir int, name string, mode uint32, flags int) error {
	return unix.Fchmodat(dir, name, mode, flags)
}
func Fchownat(dir int, name string, uid, gid, flags int) error {
	return unix.Fchownat(dir, name, uid, gid, flags)
}
func FcntlFlock(fd uintptr, cmd int, lock *Flock_t) error { return unix.FcntlFlock(fd, cmd, lock) }
func Fsetxattr(fd int, name string, data []byte, flags int) error {
	return unix.Fsetxattr(fd, name, data, flags)
}
func Fstat(fd int, st *Stat_t) error { return unix.Fstat(fd, st) }
func Fstatat(dir int, name string, st *Stat_t, flags int) error {
	return unix.Fstatat(dir, name, st, flags)
}
func Fstatfs(fd int, st *Statfs_t) error                  { return unix.Fstatfs(fd, st) }
func IoctlGetUint32(fd int, request uint) (uint32, error) { return unix.IoctlGetUint32(fd, request) }
func IoctlSetPointerInt(fd int, request uint, value int) error {
	return unix.IoctlSetPointerInt(fd, request, value)
}
func Lgetxattr(path, name string, data []byte) (int, error) { return unix.Lgetxattr(path, name, data) }
func Link(target, path string) error                        { return unix.Link(target, path) }
func Llistxattr(path string, names []byte) (int, error)     { return unix.Llistxattr(path, names) }
func Lstat(path string, st *Stat_t) error                   { return unix.Lstat(path, st) }
func Mkdirat(dir int, name string, mode uint32) error       { return unix.Mkdirat(dir, name, mode) }
func Mknod(path string, mode uint32, device int) error      { return unix.Mknod(path, mode, device) }
func Open(path string, flags int, mode uint32) (int, error) { return unix.Open(path, flags, mode) }
func Openat(dir int, name string, flags int, mode uint32) (int, error) {
	return unix.Openat(dir, name, flags, mode)
}
func Readlinkat(dir int, name string, target []byte) (int, error) {
	return unix.Readlinkat(dir, name, target)
}
func Renameat(fromDir int, from string, toDir int, to string) error {
	return unix.Renameat(fromDir, from, toDir, to)
}
func Stat(path string, st *Stat_t) error                  { return unix.Stat(path, st) }
func Statfs(path string, st *Statfs_t) error              { return unix.Statfs(path, st) }
func Symlink(target, path string) error                   { return unix.Symlink(target, path) }
func Symlinkat(target string, dir int, name string) error { return unix.Symlinkat(target, dir, name) }
func Unlinkat(dir int, name string, flags int) error      { return unix.Unlinkat(dir, name, flags) }
func UtimesNanoAt(dir int, name string, times []Timespec, flags int) error {
	return unix.UtimesNanoAt(dir, name, times, flags)
}
func Write(fd int, data []byte) (int, error) { return unix.Write(fd, data) }
