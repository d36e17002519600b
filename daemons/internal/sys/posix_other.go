//go:build !unix

package sys

import (
	"os"
	"runtime"
)

// On Windows, os.OpenFile takes the flags of CreateFile in the high bits. The first
// lets a folder be opened, and the second opens a link and not its target.
const (
	O_DIRECTORY = 0x02000000
	O_NOFOLLOW  = 0x00200000
)

func Access(string, uint32) error { return ErrUnsupported }
func Flock(int, int) error        { return ErrUnsupported }

// Uname leaves empty what Go does not tell.
func Uname() Utsname {
	host, _ := os.Hostname()
	return Utsname{Sysname: runtime.GOOS, Nodename: host, Machine: runtime.GOARCH}
}
