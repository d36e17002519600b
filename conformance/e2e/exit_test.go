package e2e

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
)

// runtimeFiles returns the sockets and pid files under a daemon's root.
func runtimeFiles(t *testing.T, d *fleet.Daemon) (paths []string) {
	t.Helper()
	fleettest.Check(t, filepath.WalkDir(d.Dir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && (e.Type() == fs.ModeSocket || filepath.Ext(path) == ".ipc" || filepath.Ext(path) == ".pid") {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// expectCleanExit waits for the daemon's end, and checks what it leaves.
func expectCleanExit(t *testing.T, d *fleet.Daemon, want int, reason string) {
	t.Helper()
	code, err := d.Process().Wait(t.Context())
	fleettest.Check(t, err)
	if log := d.LogTail(3); code != want || !strings.Contains(log, reason) {
		t.Errorf("%s ended with %d, want %d and a word of %q:\n%s", d, code, want, reason, log)
	}
	if left := runtimeFiles(t, d); left != nil {
		t.Errorf("%s left %v", d, left)
	}
}

func TestSignalsEndTheDaemonsCleanly(t *testing.T) {
	t.Parallel()
	brine, f := fleettest.Impl(t, fleet.Brine), fleettest.New(t)
	m, err := f.Master(brine, fleet.ZeroMQ, nil)
	fleettest.Check(t, err)
	n, err := m.Minion(brine, "web", nil)
	fleettest.Check(t, err)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		fleettest.Check(t, errors.Join(m.Start(), m.WaitReady(t.Context()), n.Start()))
		op := probe.NewOperator(t, f, m)
		op.Reach(t, n)
		file := filepath.Join(f.Root, strconv.Itoa(int(signal)))
		job := op.Publish(t, "web", "cmd.run", "sleep 600 & echo $$ $! >"+file+"; wait")
		children := waitPIDs(t, file, 2)

		for _, d := range []*fleet.Daemon{n.Daemon, m.Daemon} {
			if files := runtimeFiles(t, d); len(files) < 3 {
				t.Errorf("%s runs with only %v", d, files)
			}
			fleettest.Check(t, d.Process().Signal(signal))
			expectCleanExit(t, d, 0, "")
		}
		for _, pid := range children {
			if pidRuns(pid) {
				t.Errorf("%s: the job's process %s outlived the minion", signal, pid)
			}
		}
		op.Wait(t, job.ReturnTag("web"), "success", false)
	}
}

func TestFailedStartsLeaveNothing(t *testing.T) {
	t.Parallel()
	brine, f := fleettest.Impl(t, fleet.Brine), fleettest.New(t)
	m, err := f.Master(brine, fleet.ZeroMQ, nil)
	fleettest.Check(t, err)
	n, err := m.Minion(brine, "web", nil)
	fleettest.Check(t, err)
	for setting, port := range map[string]int{"ret_port": m.RetPort, "publish_port": m.PublishPort} {
		taken, err := net.Listen("tcp", fleet.Addr(port))
		fleettest.Check(t, errors.Join(err, m.Start()))
		expectCleanExit(t, m.Daemon, 4, setting)
		fleettest.Check(t, taken.Close())
	}
	for role, d := range map[string]*fleet.Daemon{"master": m.Daemon, "minion": n.Daemon} {
		// The key is read late, when the pid file and more are in place.
		fleettest.Check(t, errors.Join(fleet.WriteFile(filepath.Join(d.PKIDir, role+".pem"), "not a key"), d.Start()))
		expectCleanExit(t, d, 1, role+".pem")
		fleettest.Check(t, errors.Join(d.Configure(fleet.Config{"user": "no-such-user"}), d.Start()))
		expectCleanExit(t, d, 67, "no-such-user")
		fleettest.Check(t, errors.Join(fleet.WriteFile(filepath.Join(d.ConfDir, role), "id: [unclosed"), d.Start()))
		expectCleanExit(t, d, 1, filepath.Join(d.ConfDir, role))
	}
}

func TestSecondInstanceLeavesTheFirstAlone(t *testing.T) {
	t.Parallel()
	brine, f := fleettest.Impl(t, fleet.Brine), fleettest.New(t)
	m := f.StartMaster(brine, fleet.TCP, nil)
	op := probe.NewOperator(t, f, m)
	n := f.StartMinion(m, brine, "web", nil)
	op.Reach(t, n)
	otherPidFile := "--pid-file=" + filepath.Join(f.Root, "other.pid")
	for _, c := range []struct {
		d      *fleet.Daemon
		call   []string
		code   int
		reason string
	}{
		{m.Daemon, []string{"salt-master"}, 1, "already running"},
		{m.Daemon, []string{"salt-master", otherPidFile}, 4, "another master"},
		{n.Daemon, []string{"salt-minion"}, 1, "already running"},
		{n.Daemon, []string{"salt-minion", otherPidFile}, 1, "another process"},
	} {
		before := strings.Join(runtimeFiles(t, c.d), " ")
		r, err := c.d.Run(t.Context(), c.call[0], c.call[1:]...)
		fleettest.Check(t, err)
		if r.Code != c.code || !strings.Contains(r.Stderr, c.reason) {
			t.Errorf("%v: %s", c.call, r)
		}
		if after := strings.Join(runtimeFiles(t, c.d), " "); after != before {
			t.Errorf("%v changed %s to %s", c.call, before, after)
		}
		pid, err := os.ReadFile(filepath.Join(c.d.Dir, "var/run", c.call[0]+".pid"))
		if string(pid) != strconv.Itoa(c.d.Process().PID) {
			t.Errorf("%v left the pid file as %q, %v", c.call, pid, err)
		}
		op.Run(t, "web", "test.ping")
	}
}
