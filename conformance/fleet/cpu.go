package fleet

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// CPU returns the processor time that the process and its descendants have
// used. Unlike Sample it is cheap, and counts living processes to the nanosecond.
func (p *Process) CPU() (total time.Duration, err error) {
	all, err := readStats()
	if err != nil {
		return 0, err
	}
	root := slices.IndexFunc(all, func(s stat) bool { return s.pid == p.PID })
	if root < 0 || !p.Running() {
		return 0, fmt.Errorf("process %d has ended", p.PID)
	}
	for tree := []stat{all[root]}; len(tree) > 0; tree = tree[1:] {
		s := tree[0]
		for _, child := range all {
			if child.parent == s.pid {
				tree = append(tree, child)
			}
		}
		var used unix.Timespec
		if unix.ClockGettime(cpuClock(s.pid), &used) == nil {
			total += time.Duration(used.Nano()) + s.reapedCPU
		} else { // it has just ended
			total += s.cpu
		}
	}
	return total, nil
}

// cpuClock is clock_getcpuclockid(3): the scheduler's count for all of a process's threads.
func cpuClock(pid int) int32 { return int32(^pid<<3 | 2) }
