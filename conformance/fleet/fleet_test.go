package fleet_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var check = fleettest.Check

func shell(script string) fleet.Command {
	return fleet.Command{Path: "sh", Args: []string{"-c", script}}
}

// state returns a process's state letter, or "" if it is gone.
func state(pid string) string {
	text, _ := os.ReadFile("/proc/" + pid + "/stat")
	_, rest, _ := strings.Cut(string(text), ") ")
	return rest[:min(1, len(rest))]
}

func alive(pid string) bool { return !strings.Contains("ZX", state(pid)) }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	check(t, fleet.Wait(t.Context(), what, func(context.Context) error {
		if !holds() {
			return errors.New("not yet")
		}
		return nil
	}))
}

// startStray leaves a process with no parent, group, session or environment in
// common with the fleet, and returns its id.
func startStray(f *fleettest.Fleet) string {
	return strings.TrimSpace(f.Output(shell(`env -i setsid sleep 300 >/dev/null 2>&1 & echo $!`)).Stdout)
}

func TestCloseEndsItsOwnStraysOnly(t *testing.T) {
	f, other := fleettest.New(t), fleettest.New(t)
	stray, bystander := startStray(f), startStray(other)
	if !alive(stray) {
		t.Fatal("the stray did not start")
	}
	check(t, f.Close())
	if alive(stray) || !alive(bystander) {
		t.Errorf("the fleet's stray is in state %q, the other's in %q", state(stray), state(bystander))
	}
	if _, err := os.Stat(f.Root); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the scratch folder remains: %v", err)
	}
	if _, err := f.Start(shell("true"), nil, nil); err == nil {
		t.Error("a closed fleet started a process")
	}
}

func TestKilledOwnerLeavesNothing(t *testing.T) {
	if os.Getenv("FLEET_TEST_OWNER") != "" {
		f := fleettest.New(t)
		fmt.Println(startStray(f), f.Root)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	owner := exec.Command(os.Args[0], "-test.run=^TestKilledOwnerLeavesNothing$")
	owner.Env = append(os.Environ(), "FLEET_TEST_OWNER=1")
	_, err := owner.StdinPipe()
	check(t, err)
	out, err := owner.StdoutPipe()
	check(t, err)
	check(t, owner.Start())
	var stray, root string
	_, err = fmt.Fscan(out, &stray, &root)
	started := alive(stray)
	check(t, owner.Process.Kill())
	_ = owner.Wait()
	if err != nil || !started {
		t.Fatalf("the owner left no stray: %q, %v", stray, err)
	}
	eventually(t, "the watchdog", func() bool {
		_, err := os.Stat(root)
		return !alive(stray) && errors.Is(err, os.ErrNotExist)
	})
}

func TestRun(t *testing.T) {
	f := fleettest.New(t)
	c := shell(`cat; echo '{"b": 2}'; echo "$WORD" >&2; exit 3`)
	c.Stdin, c.Env = `{"a": 1}`, []string{"WORD=oops"}
	r, err := f.Run(t.Context(), c)
	check(t, err)
	var got map[string]int
	check(t, r.JSON(&got))
	if r.Code != 3 || r.Stderr != "oops\n" || got["a"] != 1 || got["b"] != 2 {
		t.Errorf("got %v from %s", got, r)
	}
	if (fleet.Result{}).JSON(&got) == nil {
		t.Error("no output passed for JSON")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if r, err := f.Run(ctx, shell("sleep 300")); !errors.Is(err, context.DeadlineExceeded) || r.Code != 137 {
		t.Errorf("a command past its deadline gave %v, %s", err, r)
	}
}

func scriptedMaster(t *testing.T, script string) fleet.Impl {
	impl := fleet.Impl{Name: "script", Bin: t.TempDir()}
	check(t, os.WriteFile(filepath.Join(impl.Bin, "salt-master"), []byte("#!/bin/sh\n"+script), 0o755))
	return impl
}

func TestDaemonLifecycle(t *testing.T) {
	ctx, f := t.Context(), fleettest.New(t)
	// The first child stays a zombie, since sleep reaps nothing.
	first := scriptedMaster(t, `sleep 0.2 & sleep 300 & exec sleep 300`)
	m, err := f.Master(first, fleet.TLS, fleet.Config{"auto_accept": fleet.Unset, "timeout": 7})
	check(t, err)
	check(t, m.Start())
	eventually(t, "two children, one a zombie", func() bool {
		u, err := m.Sample()
		return err == nil && u.Children == 2 && u.Zombies == 1 && u.Threads == 2 && u.Descriptors >= 6 && u.PSS > 0 && u.RSS >= u.PSS &&
			u.PeakRSS > 0 && u.Files >= 6 && u.Files <= u.Descriptors
	})
	pid := fmt.Sprint(m.Process().PID)
	check(t, m.Freeze())
	eventually(t, "the freeze", func() bool { return state(pid) == "T" })
	check(t, m.Thaw())
	eventually(t, "the thaw", func() bool { return state(pid) == "S" })
	check(t, m.Kill(ctx))

	check(t, m.Swap(ctx, scriptedMaster(t, `cat "$2/master"; echo up; exec sleep 300`)))
	check(t, m.WaitLog(ctx, "\nup\n"))
	if log := f.Logs(100); strings.Contains(log, "auto_accept") || !strings.Contains(log, "timeout: 7") || !strings.Contains(log, "transport: tcp") {
		t.Errorf("the config is:\n%s", log)
	}
	check(t, m.Swap(ctx, scriptedMaster(t, `echo broken; exit 9`)))
	if err := m.WaitReady(ctx); err == nil || !strings.Contains(err.Error(), "code 9") || !strings.Contains(err.Error(), "broken") {
		t.Errorf("waiting for a master that ended gave: %v", err)
	}
}

func TestPortsAreNotShared(t *testing.T) {
	seen := map[int]bool{}
	// Without reservations, 600 draws would all but surely repeat one.
	for range 2 {
		f := fleettest.New(t)
		for range 300 {
			port, err := f.Port()
			check(t, err)
			if seen[port] {
				t.Fatalf("port %d was given twice", port)
			}
			seen[port] = true
		}
	}
}

func TestProxy(t *testing.T) {
	f := fleettest.New(t)
	port, err := f.Port()
	check(t, err)
	listener, err := net.Listen("tcp", fleet.Addr(port))
	check(t, err)
	defer listener.Close()
	p, err := f.Proxy(port)
	check(t, err)
	connect := func() (client, server net.Conn) {
		client, err := net.Dial("tcp", fleet.Addr(p.Port))
		check(t, err)
		server, err = listener.Accept()
		check(t, err)
		t.Cleanup(func() { _, _ = client.Close(), server.Close() })
		return client, server
	}
	send := func(c net.Conn, line string) {
		_, err := io.WriteString(c, line)
		check(t, err)
	}
	expect := func(c net.Conn, want string, wantErr error) {
		t.Helper()
		patience := fleet.Patience
		if errors.Is(wantErr, os.ErrDeadlineExceeded) {
			patience = 50 * time.Millisecond
		}
		check(t, c.SetReadDeadline(time.Now().Add(patience)))
		if got, err := bufio.NewReader(c).ReadString('\n'); got != want || !errors.Is(err, wantErr) {
			t.Fatalf("read %q, %v; want %q, %v", got, err, want, wantErr)
		}
	}

	p.Record(7)
	p.Stall()
	client, server := connect()
	send(client, "ping\n")
	expect(server, "", os.ErrDeadlineExceeded)
	p.Resume()
	expect(server, "ping\n", nil)
	send(server, "pong\n")
	expect(client, "pong\n", nil)
	if got := fmt.Sprintf("%q", p.Recorded()); got != `[{"ping\n" "po"}]` {
		t.Errorf("recorded %s", got)
	}

	p.Strand()
	check(t, server.Close())
	expect(client, "", os.ErrDeadlineExceeded)
	fresh, server := connect()
	send(fresh, "new\n")
	expect(server, "new\n", nil)
	p.Cut()
	expect(client, "", io.EOF)
	expect(fresh, "", io.EOF)
	if p.Accepted() != 2 {
		t.Errorf("counted %d connections", p.Accepted())
	}
}
