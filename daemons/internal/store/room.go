package store

import (
	"fmt"
	"math"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	// reserve is what returns leave free on the disk, or a quarter of a small one.
	// To delete a row takes room in the log, so a store that had filled its disk
	// could never expire a job.
	reserve = 128 << 20
	// smallReturn is the size up to which a return may use half of the reserve, so
	// that pings and short commands still work for whoever comes to make room.
	smallReturn = 16 << 10
	// plenty is more than any one commit needs.
	plenty = 1 << 30
)

// room is the bytes of a disk that are free, and that should stay so.
type room struct{ free, reserve int64 }

// spare returns what a return of some size may take, which may be less than nothing.
func (r room) spare(size int) int64 {
	if size <= smallReturn {
		return r.free - r.reserve/2
	}
	return r.free - r.reserve
}

func roomBeside(path string) room {
	var disk unix.Statfs_t
	if unix.Statfs(filepath.Dir(path), &disk) != nil || disk.Blocks == 0 {
		return room{free: math.MaxInt64} // a write will tell
	}
	block := int64(disk.Bsize) //nolint:unconvert // it is 32 bits on some platforms
	return room{free: int64(disk.Bavail) * block, reserve: min(reserve, int64(disk.Blocks)*block/4)}
}

// checkRoom refuses a return that would make the store grow into the reserve.
func (s *sqliteStore) checkRoom(t tx, size int) error {
	spare := s.room.spare(size)
	if spare > plenty {
		return nil
	}
	var whole, unused int64
	err := t.row(`SELECT page_count * page_size, freelist_count * page_size
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size`).Scan(&whole, &unused)
	if err != nil || int64(size) <= unused {
		return err
	}
	info, err := os.Stat(s.path)
	if err != nil {
		return err
	}
	// What the file has yet to gain is written twice: first to the log.
	if growth := max(whole-info.Size(), 0) + int64(size); 2*growth > spare {
		return refusal{fmt.Errorf("%s: %w (what is left is kept from returns; make room, or lower keep_jobs_seconds)", s.path, ErrFull)}
	}
	return nil
}
