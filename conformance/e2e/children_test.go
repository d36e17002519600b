package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
	"github.com/brine/brine/framing/value"
)

// waitPIDs waits until a job has written count process ids to a file.
func waitPIDs(t *testing.T, path string, count int) (pids []string) {
	t.Helper()
	fleettest.Check(t, fleet.Wait(t.Context(), path, func(context.Context) error {
		text, err := os.ReadFile(path)
		if pids = strings.Fields(string(text)); len(pids) != count {
			return errors.Join(err, fmt.Errorf("it holds %v", pids))
		}
		return nil
	}))
	return pids
}

// pidRuns reports whether a process is alive. A zombie has no command line.
func pidRuns(pid string) bool {
	line, _ := os.ReadFile("/proc/" + pid + "/cmdline")
	return len(line) > 0
}

func TestCommandsLeaveTheirDaemonsAndNothingElse(t *testing.T) {
	t.Parallel()
	brine, f := fleettest.Impl(t, fleet.Brine), fleettest.New(t)
	m := f.StartMaster(brine, fleet.ZeroMQ, nil)
	op := probe.NewOperator(t, f, m)
	n := f.StartMinion(m, brine, "web", nil)
	op.Reach(t, n)

	// Its children: a plain one, one that ignores SIGTERM, one that has lost its
	// parent, and one in a session of its own.
	file := filepath.Join(f.Root, "pids")
	script := strings.ReplaceAll(`sleep 600 & NOTE; (trap '' TERM; exec sleep 600) & NOTE; (sleep 600 & NOTE); setsid sleep 600 & NOTE; wait`,
		"NOTE", "echo $! >>"+file)
	load := op.Run(t, "web", "cmd.run", script, value.NewMap("__kwarg__", true, "timeout", 1))["web"]
	if !strings.Contains(load.Text("return"), "Timed out after 1 seconds") || load.Int("retcode") == 0 {
		t.Errorf("the job returned %v", load)
	}
	for _, pid := range waitPIDs(t, file, 4) {
		if pidRuns(pid) {
			t.Errorf("process %s outlived the timeout", pid)
		}
	}
	if usage, err := n.Sample(); err != nil || usage.Children != 0 {
		t.Errorf("the minion is left with %+v, %v", usage, err)
	}

	// This daemon keeps the job's pipes open, and writes to them later.
	gate, alive := filepath.Join(f.Root, "gate"), filepath.Join(f.Root, "alive")
	daemon := "until [ -e " + gate + " ]; do sleep 0.05; done; echo more; echo $$ >" + alive + "; exec sleep 600"
	if load := op.Run(t, "web", "cmd.run", "sh -c '"+daemon+"' & echo started")["web"]; load.Text("return") != "started" {
		t.Errorf("the job returned %v", load)
	}
	fleettest.Check(t, fleet.WriteFile(gate, ""))
	pid := waitPIDs(t, alive, 1)[0]
	fleettest.Check(t, n.Stop(t.Context()))
	if !pidRuns(pid) {
		t.Error("the daemon did not outlive the minion")
	}
}
