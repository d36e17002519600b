//go:build conformance

package conformance

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/value"
)

// TestEventLibrariesMeetOnEveryBus has Brine's event library and Python's talk
// to each other over the master's bus and the minion's, Brine's and Python's.
func TestEventLibrariesMeetOnEveryBus(t *testing.T) {
	t.Parallel()
	brine, current, old := allImpls(t)
	for _, c := range []struct {
		daemons, library fleet.Impl
		settings         fleet.Config
		framing          string
	}{
		{brine, current, nil, "bare"},
		{brine, old, fleet.Config{"ipc_framing": "prefixed"}, "prefixed"},
		{current, current, nil, "bare"},
		{old, old, nil, "prefixed"},
	} {
		t.Run(c.daemons.Name+"-"+c.framing, func(t *testing.T) {
			t.Parallel()
			x := startMix(t, fleet.ZeroMQ, mixOptions{master: c.settings, minion: c.settings}, c.daemons, c.daemons)
			x.Wait(t, "salt/minion/web1/start")
			pub, pull := event.MasterPaths(x.master.SockDir)
			talkOnBus(t, x.Fleet, c.library, "master", x.master.ConfDir, pub, pull, c.framing)
			pub, pull = probe.MinionSockets(t, x.minions[0])
			talkOnBus(t, x.Fleet, c.library, "minion", x.minions[0].ConfDir, pub, pull, c.framing)
		})
	}
}

func talkOnBus(t *testing.T, f *fleettest.Fleet, library fleet.Impl, role, confDir, pub, pull, framing string) {
	bus := probe.Listen(t, pub)
	raw, err := net.Dial("unix", pub)
	fleettest.Check(t, err)
	defer raw.Close()
	script, err := filepath.Abs("python/bus_peer.py")
	fleettest.Check(t, err)
	peer, err := f.Start(library.Command("python", script, role, confDir), nil, os.Stderr)
	fleettest.Check(t, err)
	bus.Wait(t, "peer/ready")

	first := make([]byte, 1)
	fleettest.Check(t, raw.SetDeadline(time.Now().Add(fleet.Patience)))
	_, err = io.ReadFull(raw, first)
	fleettest.Check(t, errors.Join(err, raw.Close()))
	if got := map[byte]string{0x82: "bare", 0: "prefixed"}[first[0]]; got != framing {
		t.Errorf("the %s's bus starts with %#x, which is not %s", role, first[0], framing)
	}

	sender := event.NewSender(pull, 0)
	defer sender.Close()
	payloads := []any{
		value.NewMap("text", "größe 世界\n\n", "bytes", []byte{0xff, 0}, "z", value.NewList(nil, true, -1, 1<<40, 0.5), "a", value.NewMap()),
		strings.Repeat("more than a socket's buffer ", 12_000),
	}
	for i := range 50 {
		payloads = append(payloads, int64(i))
	}
	for n, payload := range payloads {
		fleettest.Check(t, sender.Fire(t.Context(), "peer/ask", value.NewMap("n", n, "payload", payload)))
	}
	for n, payload := range payloads {
		if answer := bus.Wait(t, "peer/answer", "n", n); !value.Equal(answer.Get("payload"), payload) || answer.Text("repr") != value.Repr(payload) {
			t.Errorf("on the %s's bus, %.200s came back as %.400s", role, value.Repr(payload), answer.String())
		}
	}
	fleettest.Check(t, sender.Fire(t.Context(), "peer/stop", value.NewMap()))
	if code, err := peer.Wait(t.Context()); code != 0 || err != nil {
		t.Errorf("the Python peer ended with %d, %v", code, err)
	}
}
