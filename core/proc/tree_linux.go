package proc

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxSweeps bounds the search for descendants that cannot be stopped and go
	// on forking.
	maxSweeps = 100
	// settleTime bounds the wait for killed descendants, which may be stuck in
	// the kernel.
	settleTime = 2 * time.Second
)

// awaitExit waits for cmd to end but leaves it a zombie until reap is called.
// Until then its id cannot pass to a stranger, and is safe to signal.
func awaitExit(cmd *exec.Cmd) (reap func() error) {
	var info unix.Siginfo
	for {
		err := unix.Waitid(unix.P_PID, cmd.Process.Pid, &info, unix.WEXITED|unix.WNOWAIT, nil)
		if err == nil {
			return cmd.Wait
		}
		if !errors.Is(err, unix.EINTR) {
			err = cmd.Wait()
			return func() error { return err }
		}
	}
}

// killTree kills the unreaped child leader and its descendants, in whatever
// group or session. It misses only one that has both left the session and lost
// its parent, which is to say a daemon. settle waits for the descendants to end.
//
// All are stopped before any is killed, so that none forks unseen or loses the
// parent by which it would be found. A signal fails only if its target has gone
// or is out of reach, and neither can be helped.
func killTree(leader int) (settle func()) {
	_ = syscall.Kill(-leader, syscall.SIGSTOP)
	found := map[int]process{}
	sessions := map[int]bool{leader: true}
	for sweep, grew := 0, true; grew && sweep < maxSweeps; sweep++ {
		grew = false
		for _, p := range processes() {
			_, known := found[p.pid]
			_, child := found[p.parent]
			if !known && (child || sessions[p.session]) {
				_ = syscall.Kill(p.pid, syscall.SIGSTOP)
				found[p.pid], sessions[p.session], grew = p, true, true
			}
		}
	}
	for _, p := range found {
		if _, exists := p.refresh(); exists {
			_ = syscall.Kill(p.pid, syscall.SIGKILL)
		}
	}
	_ = syscall.Kill(-leader, syscall.SIGKILL)
	return func() { awaitEnd(found, leader) }
}

// awaitEnd waits until none of the killed is running, and reaps those that fell
// to this process, as orphans do when it is a container's first. The leader
// is left for its owner.
func awaitEnd(killed map[int]process, leader int) {
	deadline := time.Now().Add(settleTime)
	for _, p := range killed {
		for time.Now().Before(deadline) {
			if now, exists := p.refresh(); !exists || now.zombie {
				break
			}
			time.Sleep(time.Millisecond)
		}
	}
	for _, p := range killed {
		if _, exists := p.refresh(); exists && p.pid != leader {
			collect(p.pid)
		}
	}
}

// process is a line of the process table.
type process struct {
	pid, parent, session int
	started              string // tells apart two holders of one pid
	zombie               bool
}

func (p process) refresh() (now process, exists bool) {
	now, exists = inspect(p.pid)
	return now, exists && now.started == p.started
}

// processes lists what /proc shows. Without /proc, only the group is killed.
func processes() []process {
	entries, _ := os.ReadDir("/proc")
	var all []process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, exists := inspect(pid); exists {
				all = append(all, p)
			}
		}
	}
	return all
}

func inspect(pid int) (process, bool) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The name comes first, in parentheses, and may hold any character.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if err != nil || len(fields) < 20 {
		return process{}, false
	}
	parent, parentErr := strconv.Atoi(fields[1])
	session, sessionErr := strconv.Atoi(fields[3])
	p := process{pid: pid, parent: parent, session: session, started: fields[19], zombie: fields[0] == "Z"}
	// A process that is being released shows no session, and must match none.
	return p, parentErr == nil && sessionErr == nil && session > 0
}
