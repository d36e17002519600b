// Package sys holds the system calls that not every system has, under their names
// in golang.org/x/sys/unix, so that the packages that use them compile everywhere.
//
// Brine runs on Linux. Elsewhere a call that has no plain equivalent fails with
// [ErrUnsupported].
package sys

import (
	"errors"
	"fmt"
	"runtime"
)

// ErrUnsupported matches [errors.ErrUnsupported].
var ErrUnsupported = fmt.Errorf("%w on this system (%s)", errors.ErrUnsupported, runtime.GOOS)

// The bits of a mode, which Salt's protocol also carries.
const (
	S_IFMT   = 0o170000
	S_IFSOCK = 0o140000
	S_IFLNK  = 0o120000
	S_IFREG  = 0o100000
	S_IFBLK  = 0o060000
	S_IFDIR  = 0o040000
	S_IFCHR  = 0o020000
	S_IFIFO  = 0o010000
	S_ISUID  = 0o004000
	S_ISGID  = 0o002000
)

// Arguments of Access and Flock.
const (
	X_OK = 1
	R_OK = 4

	LOCK_SH = 1
	LOCK_EX = 2
	LOCK_NB = 4
	LOCK_UN = 8
)

// Linux's values, for reading what its /proc holds.
const (
	PathMax          = 4096
	PROC_SUPER_MAGIC = 0x9fa0
	RTF_UP           = 0x1
	RTF_GATEWAY      = 0x2
	RTF_REJECT       = 0x200
)

// Utsname is what uname prints.
type Utsname struct{ Sysname, Nodename, Release, Version, Machine string }
