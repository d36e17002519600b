package fleet

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"syscall"
)

// A watchdog is a shell that cleans up after a fleet once its standard input
// closes, which the kernel sees to even if this program is killed.
//
// It knows the fleet's processes by a tag: a random number in their soft limit
// on file locks, which Linux does not enforce. Unlike a process group or an
// environment variable, a limit follows every descendant through setsid, the
// death of its parent, a cleared environment and a rewritten process title.
type watchdog struct {
	tag    string
	cmd    *exec.Cmd
	stdin  io.Closer
	output bytes.Buffer
}

const watchdogScript = `
trap '' HUP INT TERM PIPE
read -r _
tries=0
while
	pids=
	for limits in $(grep -ls "^Max file locks  *$1 " /proc/[0-9]*/limits); do
		proc=${limits%/limits}
		grep -qs '^State:.[^ZX]' "$proc"/task/*/status && pids="$pids ${proc#/proc/}"
	done
	[ -n "$pids" ]
do
	[ $((tries += 1)) -le 500 ] || { echo "cannot kill$pids"; exit 1; }
	kill -KILL $pids 2>/dev/null
	sleep 0.02
done
rm -rf -- "$2" 2>/dev/null || { chmod -R u+rwX -- "$2"; rm -rf -- "$2"; }
`

func startWatchdog(root string) (*watchdog, error) {
	w := &watchdog{tag: strconv.FormatInt(1<<61+rand.Int64N(1<<61), 10)}
	w.cmd = exec.Command("/bin/sh", "-c", watchdogScript, "fleet-watchdog", w.tag, root)
	w.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of Ctrl-C's reach
	w.cmd.Stdout, w.cmd.Stderr = &w.output, &w.output
	var err error
	if w.stdin, err = w.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := w.cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting the watchdog: %w", err)
	}
	return w, nil
}

// sweep has the watchdog clean up now, and waits for it.
func (w *watchdog) sweep() error {
	_ = w.stdin.Close()
	if err := w.cmd.Wait(); err != nil {
		return fmt.Errorf("cleaning up: %w: %s", err, &w.output)
	}
	return nil
}
