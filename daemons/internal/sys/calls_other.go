//go:build !linux

package sys

import (
	"io/fs"
	"math"
	"time"
)

// These are arguments only of calls that fail here.
const (
	AT_EMPTY_PATH = iota + 1
	AT_FDCWD
	AT_REMOVEDIR
	AT_SYMLINK_NOFOLLOW
	F_OFD_GETLK
	F_OFD_SETLK
	F_UNLCK
	F_WRLCK
	FS_IOC_GETFLAGS
	FS_IOC_SETFLAGS
	O_PATH
)

type (
	Flock_t struct{ Type int16 }
	Stat_t  struct {
		Dev, Ino, Rdev, Nlink uint64
		Mode, Uid, Gid        uint32
		Size                  int64
		Atim, Mtim, Ctim      Timespec
	}
	Statfs_t struct {
		Type, Bsize           int64
		Blocks, Bfree, Bavail uint64
	}
	Timespec struct{ Sec, Nsec int64 }
)

func (t Timespec) Nano() int64             { return t.Sec*1e9 + t.Nsec }
func (t Timespec) Unix() (sec, nsec int64) { return t.Sec, t.Nsec }

// StatOf returns what every system tells of a file. The file has no known owner
// or inode, and all three times are that of its last modification.
func StatOf(info fs.FileInfo) *Stat_t {
	kind := map[fs.FileMode]uint32{0: S_IFREG, fs.ModeDir: S_IFDIR, fs.ModeSymlink: S_IFLNK}[info.Mode().Type()]
	at := Timespec{info.ModTime().Unix(), int64(info.ModTime().Nanosecond())}
	return &Stat_t{
		Mode: kind | uint32(info.Mode().Perm()), Uid: math.MaxUint32, Gid: math.MaxUint32,
		Nlink: 1, Size: info.Size(), Atim: at, Mtim: at, Ctim: at,
	}
}

func Mkdev(major, minor uint32) uint64 { return uint64(major)<<32 | uint64(minor) }
func Major(device uint64) uint32       { return uint32(device >> 32) }
func Minor(device uint64) uint32       { return uint32(device) }

func Futimes(int, time.Time) error                    { return ErrUnsupported }
func Chmod(string, uint32) error                      { return ErrUnsupported }
func Close(int) error                                 { return ErrUnsupported }
func Fchmod(int, uint32) error                        { return ErrUnsupported }
func Fchmodat(int, string, uint32, int) error         { return ErrUnsupported }
func Fchownat(int, string, int, int, int) error       { return ErrUnsupported }
func FcntlFlock(uintptr, int, *Flock_t) error         { return ErrUnsupported }
func Fsetxattr(int, string, []byte, int) error        { return ErrUnsupported }
func Fstat(int, *Stat_t) error                        { return ErrUnsupported }
func Fstatat(int, string, *Stat_t, int) error         { return ErrUnsupported }
func Fstatfs(int, *Statfs_t) error                    { return ErrUnsupported }
func IoctlGetUint32(int, uint) (uint32, error)        { return 0, ErrUnsupported }
func IoctlSetPointerInt(int, uint, int) error         { return ErrUnsupported }
func Lgetxattr(string, string, []byte) (int, error)   { return 0, ErrUnsupported }
func Link(string, string) error                       { return ErrUnsupported }
func Llistxattr(string, []byte) (int, error)          { return 0, ErrUnsupported }
func Lstat(string, *Stat_t) error                     { return ErrUnsupported }
func Mkdirat(int, string, uint32) error               { return ErrUnsupported }
func Mknod(string, uint32, int) error                 { return ErrUnsupported }
func Open(string, int, uint32) (int, error)           { return 0, ErrUnsupported }
func Openat(int, string, int, uint32) (int, error)    { return 0, ErrUnsupported }
func Readlinkat(int, string, []byte) (int, error)     { return 0, ErrUnsupported }
func Renameat(int, string, int, string) error         { return ErrUnsupported }
func Stat(string, *Stat_t) error                      { return ErrUnsupported }
func Statfs(string, *Statfs_t) error                  { return ErrUnsupported }
func Symlink(string, string) error                    { return ErrUnsupported }
func Symlinkat(string, int, string) error             { return ErrUnsupported }
func Unlinkat(int, string, int) error                 { return ErrUnsupported }
func UtimesNanoAt(int, string, []Timespec, int) error { return ErrUnsupported }
func Write(int, []byte) (int, error)                  { return 0, ErrUnsupported }
