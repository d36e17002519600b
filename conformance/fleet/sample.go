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
	RSS         int64         `json:"rss_bytes"`
	PSS         int64         `json:"pss_bytes"`                  // divides shared pages among their users
	PeakRSS     int64         `json:"peak_rss_bytes"`             // the kernel's high-water mark, of the root process alone
	HugeMapped  int64         `json:"huge_mapped_bytes,omitzero"` // the part of the root's RSS that is files mapped in huge pages, as its code may be
	Descriptors int           `json:"descriptors"`
	Files       int           `json:"files,omitzero"` // the descriptors that have a path, unlike sockets and pipes; not counted under load
	Threads     int           `json:"threads"`
	Children    int           `json:"children,omitzero"` // descendants at any depth, zombies included
	Zombies     int           `json:"zombies,omitzero"`  // descendants that await reaping
	CPU         time.Duration `json:"cpu_ns"`            // user and system, with that of reaped children

	// The descendants' part of the sums.
	ChildRSS         int64 `json:"child_rss_bytes,omitzero"`
	ChildDescriptors int   `json:"child_descriptors,omitzero"`
	ChildThreads     int   `json:"child_threads,omitzero"`

	// A Probe adds the rest.
	ZombieAge   time.Duration `json:"zombie_age_ns,omitzero"` // since it first saw the oldest zombie
	CacheBytes  int64         `json:"cache_bytes,omitzero"`
	CacheInodes int64         `json:"cache_inodes,omitzero"` // both on disk, under the daemon's cache folder
	// From the metrics of a monitored Brine daemon, and otherwise 0.
	LiveHeap   int64 `json:"live_heap_bytes,omitzero"` // bytes that its last collection found in use
	Goroutines int   `json:"goroutines,omitzero"`
}

// Sample measures the process tree under pid from outside.
func Sample(pid int) (Usage, error) {
	all, err := ReadProcesses()
	if err != nil {
		return Usage{}, err
	}
	tree, err := all.tree(pid)
	if err != nil {
		return Usage{}, err
	}
	return measure(tree, true)
}

// Processes is a list of the machine's processes, which several probes can share.
type Processes struct{ stats []stat }

// ReadProcesses lists them.
func ReadProcesses() (Processes, error) {
	stats, err := readStats()
	return Processes{stats}, err
}

// tree returns a process, and then its descendants.
func (p Processes) tree(pid int) ([]stat, error) {
	root := slices.IndexFunc(p.stats, func(s stat) bool { return s.pid == pid })
	if root < 0 {
		return nil, fmt.Errorf("no process %d", pid)
	}
	tree := []stat{p.stats[root]}
	for i := 0; i < len(tree); i++ {
		for _, child := range p.stats {
			if child.parent == tree[i].pid {
				child.twin = child.forked && child.size == tree[i].size
				tree = append(tree, child)
			}
		}
	}
	return tree, nil
}

// measure sums a tree's holdings. Telling files from sockets takes a system call
// for each descriptor, so it is optional.
func measure(tree []stat, files bool) (Usage, error) {
	u, err := holdings(tree[0], files)
	if err != nil {
		return Usage{}, err
	}
	u.CPU, u.Children = tree[0].cpu, len(tree)-1
	for _, s := range tree[1:] {
		u.CPU += s.cpu
		if s.zombie {
			u.Zombies++
		} else if !s.twin {
			child, _ := holdings(s, files) // a descendant may end while it is read
			u.ChildRSS += child.RSS
			u.ChildDescriptors += child.Descriptors
			u.ChildThreads += child.Threads
			u.PSS += child.PSS
			u.Files += child.Files
		}
	}
	u.RSS += u.ChildRSS
	u.Descriptors += u.ChildDescriptors
	u.Threads += u.ChildThreads
	return u, readSizes(tree[0].pid, "status", map[string]*int64{"VmHWM": &u.PeakRSS})
}

func holdings(s stat, files bool) (u Usage, err error) {
	u.Threads = s.threads
	if u.Descriptors, u.Files, err = countDescriptors(s.pid, files); err != nil {
		return Usage{}, err
	}
	err = readSizes(s.pid, "smaps_rollup", map[string]*int64{"Rss": &u.RSS, "Pss": &u.PSS, "FilePmdMapped": &u.HugeMapped})
	return u, err
}

func countDescriptors(pid int, tellFiles bool) (all, files int, err error) {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	// From Linux 6.2, the folder's size is the count.
	if info, err := os.Stat(dir); err == nil && info.Size() > 0 && !tellFiles {
		return int(info.Size()), 0, nil
	}
	fds, err := os.ReadDir(dir)
	if err != nil || !tellFiles {
		return len(fds), 0, err
	}
	for _, fd := range fds {
		target, err := os.Readlink(dir + fd.Name())
		if err != nil {
			continue // it has just been closed
		}
		all++
		if strings.HasPrefix(target, "/") {
			files++
		}
	}
	return all, files, nil
}

// readSizes reads lines such as "Rss: 4 kB" from one of a process's files, as bytes.
func readSizes(pid int, file string, sizes map[string]*int64) error {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, ":")
		if size := sizes[name]; size != nil {
			if _, err := fmt.Sscan(value, size); err != nil {
				return fmt.Errorf("%s in the %s of process %d: %w", name, file, pid, err)
			}
			*size <<= 10
		}
	}
	return err
}

type stat struct {
	pid, parent, group, threads int
	size                        int // of its address space
	zombie, stopped             bool
	forked                      bool // it has begun no program of its own
	// A twin has only just been forked. What it seems to hold is its parent's.
	twin           bool
	cpu, reapedCPU time.Duration // the first includes the second
}

const (
	clockTick  = 10 * time.Millisecond // the unit of times in /proc
	forkNoExec = 0x40                  // the kernel's PF_FORKNOEXEC
)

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
		if len(fields) < 21 {
			continue // it has just ended
		}
		field := func(n int) int {
			v, _ := strconv.Atoi(fields[n-3])
			return v
		}
		all = append(all, stat{
			pid: pid, parent: field(4), group: field(5), threads: field(20), size: field(23),
			zombie: fields[0] == "Z" && field(20) <= 1, stopped: fields[0] == "T", forked: field(9)&forkNoExec != 0,
			cpu:       time.Duration(field(14)+field(15)+field(16)+field(17)) * clockTick,
			reapedCPU: time.Duration(field(16)+field(17)) * clockTick,
		})
	}
	return all, nil
}
