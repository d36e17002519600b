package footprint

// The import has start_linux.c built.

import "C"

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Shed unmaps the pages of the program and its libraries that have been read so
// far, most of which only the loader and initialisers need. They stay in the page
// cache, and come back when next used. A daemon calls it once, before it has
// threads at work that may map files or unmap them.
func Shed() error {
	smaps, err := os.Open("/proc/self/smaps")
	if err != nil {
		return err
	}
	defer smaps.Close()
	spans, err := unchanged(smaps)
	if err != nil {
		return fmt.Errorf("%s: %w", smaps.Name(), err)
	}
	lasting.Store(&spans)
	return unmap(spans)
}

// lasting is what Shed found, which stays mapped until the process ends.
var lasting atomic.Pointer[[]span]

// ShedAgain repeats Shed for the same mappings, once a daemon's start is over.
func ShedAgain() {
	if spans := lasting.Load(); spans != nil {
		_ = unmap(*spans) // Shed has reported what can fail
	}
}

func unmap(spans []span) error {
	for _, s := range spans {
		if _, _, errno := unix.Syscall(unix.SYS_MADVISE, s.start, s.end-s.start, unix.MADV_DONTNEED); errno != 0 {
			return os.NewSyscallError("madvise", errno)
		}
	}
	return nil
}

type span struct{ start, end uintptr }

// unchanged returns the read-only mappings of files that hold no page of their
// own, in memory or in swap. Relocated tables and breakpoints are such pages.
func unchanged(smaps io.Reader) ([]span, error) {
	var spans []span
	var candidate string // the addresses of the mapping being read, while it qualifies
	lines := bufio.NewScanner(smaps)
	for lines.Scan() {
		key, rest, _ := strings.Cut(lines.Text(), " ")
		switch key {
		case "Anonymous:", "Swap:":
			if strings.TrimSpace(rest) != "0 kB" {
				candidate = ""
			}
		case "VmFlags:": // a mapping's last line
			if candidate == "" {
				continue
			}
			from, to, _ := strings.Cut(candidate, "-")
			start, startErr := strconv.ParseUint(from, 16, strconv.IntSize)
			end, endErr := strconv.ParseUint(to, 16, strconv.IntSize)
			if startErr != nil || endErr != nil {
				return nil, fmt.Errorf("%q is not a range of addresses", candidate)
			}
			spans, candidate = append(spans, span{uintptr(start), uintptr(end)}), ""
		default:
			if (strings.HasPrefix(rest, "r--p ") || strings.HasPrefix(rest, "r-xp ")) && strings.Contains(rest, " /") {
				candidate = key
			}
		}
	}
	return spans, lines.Err()
}
