package fleet

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Usage is what a process and its descendants hold, summed, as /proc shows it.
type Usage struct {
	RSS, PSS    int64 // bytes; PSS divides shared pages among their users
	PeakRSS     int64 // the kernel's high-water mark, of the root process alone
	HugeMapped  int64 // the part of RSS that is files mapped in huge pages, as a program's code may be
	Descriptors int
	Files       int // the descriptors that have a path, unlike sockets and pipes
	Threads     int
	Children    int           // descendants at any depth, zombies included
	Zombies     int           // descendants that await reaping
	CPU         time.Duration // user and system, with that of reaped children

	// Daemon.Sample adds the rest.
	CacheBytes, CacheInodes int64 // under the daemon's cache folder
	// From the metrics of a monitored Brine daemon, and otherwise 0.
	LiveHeap   int64 // bytes that its last collection found in use
	Goroutines int
}

// Sample measures the process tree under pid from outside.
func Sample(pid int) (Usage, error) {
	all, err := readStats()
	if err != nil {
		return Usage{}, err
	}
	root := slices.IndexFunc(all, func(s stat) bool { return s.pid == pid })
	if root < 0 {
		return Usage{}, fmt.Errorf("no process %d", pid)
	}
	var u Usage
	tree := []stat{all[root]}
	for i := 0; i < len(tree); i++ {
		s := tree[i]
		for _, child := range all {
			if child.parent == s.pid {
				tree = append(tree, child)
			}
		}
		u.CPU += s.cpu
		if s.zombie && i > 0 {
			u.Zombies++
			continue
		}
		u.Threads += s.threads
		// A descendant may end while it is read. The root must not.
		if err := u.addHoldings(s.pid); err != nil && i == 0 {
			return Usage{}, err
		}
	}
	u.Children = len(tree) - 1
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	for line := range strings.Lines(string(status)) {
		var kib int64
		if _, err := fmt.Sscanf(line, "VmHWM: %d", &kib); err == nil {
			u.PeakRSS = kib << 10
		}
	}
	return u, err
}

func (u *Usage) addHoldings(pid int) error {
	fds, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	if err != nil {
		return err
	}
	for _, fd := range fds {
		target, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/%s", pid, fd.Name()))
		if err != nil {
			continue // it has just been closed
		}
		u.Descriptors++
		if strings.HasPrefix(target, "/") {
			u.Files++
		}
	}
	rollup, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(rollup)) {
		var kib int64
		if _, err := fmt.Sscanf(line, "Rss: %d", &kib); err == nil {
			u.RSS += kib << 10
		} else if _, err := fmt.Sscanf(line, "Pss: %d", &kib); err == nil {
			u.PSS += kib << 10
		} else if _, err := fmt.Sscanf(line, "FilePmdMapped: %d", &kib); err == nil {
			u.HugeMapped += kib << 10
		}
	}
	return nil
}

type stat struct {
	pid, parent, group, threads int
	zombie                      bool
	cpu, reapedCPU              time.Duration // the first includes the second
}

const clockTick = 10 * time.Millisecond // the unit of times in /proc

func readStats() ([]stat, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var all []stat
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		text, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		// The name, in brackets, may hold anything. Field 3 follows it.
		fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
		if len(fields) < 18 {
			continue // it has just ended
		}
		field := func(n int) int {
			v, _ := strconv.Atoi(fields[n-3])
			return v
		}
		all = append(all, stat{
			pid: pid, parent: field(4), group: field(5), threads: field(20),
			zombie: fields[0] == "Z" && field(20) <= 1,
			cpu:    time.Duration(field(14)+field(15)+field(16)+field(17)) * clockTick,

			reapedCPU: time.Duration(field(16)+field(17)) * clockTick,
		})
	}
	return all, nil
}
