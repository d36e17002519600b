package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

// A test that is not root runs the daemons as itself. Root runs them as nobody,
// once started so and once through the user setting.
func TestDaemonsRunUnprivileged(t *testing.T) {
	t.Parallel()
	account, err := user.Current()
	fleettest.Check(t, err)
	launchers := map[string][]string{"as the user": nil}
	if account.Uid == "0" {
		account, err = user.Lookup("nobody")
		fleettest.Check(t, err)
		launchers = map[string][]string{
			"as the user":    {"setpriv", "--reuid=" + account.Uid, "--regid=" + account.Gid, "--clear-groups"},
			"by the setting": nil,
		}
	}
	for name, launcher := range launchers {
		t.Run(name, func(t *testing.T) { runUnprivileged(t, account, launcher) })
	}
}

func runUnprivileged(t *testing.T, account *user.User, launcher []string) {
	ctx, brine, f := t.Context(), fleettest.Impl(t, fleet.Brine), fleettest.New(t)
	// The checkout may be closed to other users.
	program := filepath.Join(f.Root, "brine")
	f.Output(fleet.Command{Path: "install", Args: []string{filepath.Join(brine.Bin, "brine"), program}})
	fleettest.Check(t, os.Chmod(f.Root, 0o755))
	call := func(d *fleet.Daemon, name string, args ...string) fleet.Command {
		argv := append(append(launcher[:len(launcher):len(launcher)], program, name, "-c", d.ConfDir), args...)
		return fleet.Command{Path: argv[0], Args: argv[1:]}
	}
	m, err := f.Master(brine, fleet.ZeroMQ, fleet.Config{"user": account.Username})
	fleettest.Check(t, err)
	n, err := m.Minion(brine, "web", fleet.Config{"user": account.Username})
	fleettest.Check(t, err)
	var processes []*fleet.Process
	for name, d := range map[string]*fleet.Daemon{"salt-master": m.Daemon, "salt-minion": n.Daemon} {
		log, err := os.Create(d.LogFile)
		fleettest.Check(t, err)
		if launcher != nil {
			f.Output(fleet.Command{Path: "chown", Args: []string{"-R", account.Uid, d.Dir}})
		}
		p, err := f.Start(call(d, name), log, log)
		fleettest.Check(t, errors.Join(err, log.Close()))
		processes = append(processes, p)
	}

	fleettest.Check(t, fleet.Wait(ctx, "a job to run as "+account.Username, func(ctx context.Context) error {
		r, err := f.Run(ctx, call(m.Daemon, "salt", "--out=txt", "-t", "1", "web", "cmd.run", "id -u"))
		if err == nil && r.Stdout != "web: "+account.Uid+"\n" && processes[0].Running() && processes[1].Running() {
			err = errors.New(r.String())
		}
		return err
	}))
	if r := f.Output(call(n.Daemon, "salt-call", "--out=txt", "test.ping")); r.Stdout != "local: True\n" {
		t.Errorf("salt-call: %s", r)
	}
	for _, p := range processes {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID))
		if !strings.Contains(string(status), "Uid:"+strings.Repeat("\t"+account.Uid, 4)+"\n") {
			t.Errorf("a daemon is not wholly %s: %v\n%s", account.Username, err, status)
		}
		fleettest.Check(t, p.Signal(syscall.SIGTERM))
		if code, err := p.Wait(ctx); code != 0 || err != nil {
			t.Errorf("a daemon ended with %d, %v", code, err)
		}
	}
	// A daemon that gave up root cannot remove its pid file from root's folder, and empties it.
	for _, path := range append(runtimeFiles(t, m.Daemon), runtimeFiles(t, n.Daemon)...) {
		if text, _ := os.ReadFile(path); filepath.Ext(path) != ".pid" || len(text) > 0 {
			t.Errorf("%s is left, holding %q", path, text)
		}
	}
}
