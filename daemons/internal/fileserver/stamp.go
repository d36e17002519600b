package fileserver

import (
	"io/fs"
	"os"
	"syscall"
	"time"
)

// A stamp is what stat says of a file or folder; zero if there is none. The
// change time cannot be set back, so any write gives a new stamp, provided that
// the file system's clock has moved on since the last.
type stamp struct {
	dev, ino           uint64
	size, mtime, ctime int64
	mode               fs.FileMode
}

func stampOf(info fs.FileInfo) stamp {
	st := info.Sys().(*syscall.Stat_t)
	return stamp{st.Dev, st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano(), info.Mode()}
}

func stampAt(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	return stampOf(info)
}

// settled reports whether a write after now is sure to change the stamp. Nothing
// is cached under one that is not. Times in whole seconds suggest a file system
// that keeps no finer ones.
func (s stamp) settled(now time.Time) bool {
	tick := 50 * time.Millisecond
	if s.ctime%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return now.UnixNano()-s.ctime > int64(tick)
}

func statList(info fs.FileInfo) []int64 {
	st := info.Sys().(*syscall.Stat_t)
	return []int64{
		int64(st.Mode), int64(st.Ino), int64(st.Dev), int64(st.Nlink), int64(st.Uid), int64(st.Gid),
		st.Size, st.Atim.Sec, st.Mtim.Sec, st.Ctim.Sec,
	}
}
