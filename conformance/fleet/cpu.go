package fleet

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// CPU returns the processor time that the process and its descendants have
// used. Unlike Sample it is cheap, and counts living processes to the nanosecond.
func (p *Process) CPU() (total time.Duration, err error) {
	all, err := ReadProcesses()
	if err != nil {
		return 0, err
	}
	tree, err := all.tree(p.PID)
	if err != nil || !p.Running() {
		return 0, fmt.Errorf("process %d has ended", p.PID)
	}
	for _, s := range tree {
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
