package e2e

import (
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

// startAsUnit starts a daemon as a unit of Type=notify with a watchdog, and returns
// a function that waits for a report. Only the watchdog's may come before it.
func startAsUnit(t *testing.T, d *fleet.Daemon) (await func(state string)) {
	address := filepath.Join(t.TempDir(), "n")
	socket, err := net.ListenPacket("unixgram", address)
	fleettest.Check(t, err)
	t.Cleanup(func() { socket.Close() })
	d.Wrap("env", "NOTIFY_SOCKET="+address, "WATCHDOG_USEC=2000000")
	fleettest.Check(t, d.Start())
	return func(state string) {
		t.Helper()
		fleettest.Check(t, socket.SetReadDeadline(time.Now().Add(2*time.Minute)))
		for packet := make([]byte, 64); ; {
			n, _, err := socket.ReadFrom(packet)
			if got := string(packet[:n]); got == state {
				return
			} else if err != nil || got != "WATCHDOG=1" || state == "READY=1" {
				t.Fatalf("%s reported %q, not %s: %v", d, got, state, err)
			}
		}
	}
}

func TestDaemonsReportToSystemd(t *testing.T) {
	f, ctx, brine := fleettest.New(t), t.Context(), fleettest.Impl(t, fleet.Brine)
	m, err := f.Master(brine, fleet.ZeroMQ, fleet.Config{"auto_accept": true})
	fleettest.Check(t, err)
	api, err := m.API(brine)
	fleettest.Check(t, err)
	n, err := m.Minion(brine, "web", nil)
	fleettest.Check(t, err)

	// The minion and the API are started, and alive, while the master is away.
	units := map[*fleet.Daemon]func(string){}
	for _, d := range []*fleet.Daemon{n.Daemon, api.Daemon, m.Daemon} {
		units[d] = startAsUnit(t, d)
		units[d]("READY=1")
		if port := map[*fleet.Daemon]string{api.Daemon: api.Addr, m.Daemon: fleet.Addr(m.RetPort)}[d]; port != "" {
			conn, err := net.Dial("tcp", port)
			fleettest.Check(t, err)
			conn.Close()
		}
		units[d]("WATCHDOG=1")
	}

	fleettest.Check(t, m.WaitPing(ctx, n))
	result, err := m.Run(ctx, "salt", "-t", "120", "web", "cmd.run", "env")
	fleettest.Check(t, err)
	if env := result.String(); !strings.Contains(env, "PATH=") || strings.Contains(env, "NOTIFY_SOCKET") || strings.Contains(env, "WATCHDOG_") {
		t.Errorf("a command's environment: %s", env)
	}

	for d, await := range units {
		fleettest.Check(t, d.Stop(ctx))
		await("STOPPING=1")
	}
}
