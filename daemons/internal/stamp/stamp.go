// Package stamp tells whether a file has changed since it was read.
package stamp

import (
	"io/fs"
	"os"
	"time"

	"github.com/brine/brine/daemons/internal/sys"
)

// A Stamp is what stat says of a file or folder; zero if there is none. It holds
// the change time, which cannot be set back. So any write gives a new stamp,
// provided that the file system's clock has moved on since the last.
type Stamp struct {
	dev, ino           uint64
	size, mtime, ctime int64
	mode               fs.FileMode
}

// Of returns the stamp of what a stat call described.
func Of(info fs.FileInfo) Stamp {
	st := sys.StatOf(info)
	return Stamp{st.Dev, st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano(), info.Mode()}
}

// At returns the stamp of what path leads to.
func At(path string) Stamp {
	info, err := os.Stat(path)
	if err != nil {
		return Stamp{}
	}
	return Of(info)
}

// Exists reports whether there was a file or folder.
func (s Stamp) Exists() bool { return s != Stamp{} }

// Mode returns the file's type and permissions.
func (s Stamp) Mode() fs.FileMode { return s.mode }

// SameFile reports whether both stamps are of one file, changed or not.
func (s Stamp) SameFile(other Stamp) bool { return s.dev == other.dev && s.ino == other.ino }

// Settled reports whether a write after now is sure to change the stamp. Nothing
// may be cached under one that is not. Times in whole seconds suggest a file
// system that keeps no finer ones.
func (s Stamp) Settled(now time.Time) bool {
	tick := 50 * time.Millisecond
	if s.ctime%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return now.UnixNano()-s.ctime > int64(tick)
}
