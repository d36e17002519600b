package daemon

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/scope"
)

// underSystemd sets a unit's variables, and returns a function that lists what has
// been reported since its last call.
func underSystemd(t *testing.T, variables ...string) (reported func() []string) {
	address := filepath.Join(t.TempDir(), "n")
	socket, err := net.ListenPacket("unixgram", address)
	must(t, err)
	t.Cleanup(func() { socket.Close() })
	for pair := range slices.Chunk(append(variables, "NOTIFY_SOCKET", address), 2) {
		t.Setenv(pair[0], pair[1])
	}
	return func() (states []string) {
		_, err := socket.WriteTo([]byte("end"), socket.LocalAddr())
		must(t, err)
		for packet := make([]byte, 64); ; {
			n, _, err := socket.ReadFrom(packet)
			if must(t, err); string(packet[:n]) == "end" {
				return states
			}
			states = append(states, string(packet[:n]))
		}
	}
}

func TestSystemdIsNotified(t *testing.T) {
	reported := underSystemd(t, "WATCHDOG_USEC", "1000")
	expect := func(when string, want ...string) {
		if got := reported(); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", when, got, want)
		}
	}
	newRoot(t, "").main(t, func(ctx context.Context, _ *config.Minion, log *slog.Logger) error {
		expect("before serving")
		for _, v := range os.Environ() {
			if strings.HasPrefix(v, "NOTIFY_SOCKET=") || strings.HasPrefix(v, "WATCHDOG_") {
				t.Errorf("children would inherit %s", v)
			}
		}
		sc, probes, turns := scope.New(ctx), make(chan struct{}), 0
		sc.Defer(func() { expect("before the first part stops", "STOPPING=1") })
		Serving(ctx, sc, log, func(ctx context.Context) {
			if turns++; turns == 3 {
				close(probes)
				<-ctx.Done()
			}
		})
		<-probes
		expect("with the third probe stuck", "READY=1", "WATCHDOG=1", "WATCHDOG=1")
		return sc.Close()
	})
}

func TestSystemdHearsNothingOfAFailedStart(t *testing.T) {
	reported := underSystemd(t, "WATCHDOG_USEC", "1000")
	code, _ := newRoot(t, "").main(t, func(context.Context, *config.Minion, *slog.Logger) error { return errors.New("no port") })
	if got := reported(); code != ExitFailure || got != nil {
		t.Errorf("exit %d, reported %q", code, got)
	}
}

func TestSystemdsWatchdogForAnotherProcessIsLeftAlone(t *testing.T) {
	underSystemd(t, "WATCHDOG_USEC", "1000", "WATCHDOG_PID", "2147483647")
	s, err := findSupervisor()
	must(t, err)
	defer s.conn.Close()
	if s.watchdog != 0 || os.Getenv("WATCHDOG_PID") != "" {
		t.Errorf("watchdog %v, WATCHDOG_PID %q", s.watchdog, os.Getenv("WATCHDOG_PID"))
	}
}

func TestSystemdThatIsNotThereCostsAWarning(t *testing.T) {
	t.Setenv("NOTIFY_SOCKET", filepath.Join(t.TempDir(), "absent"))
	code, output := newRoot(t, "").main(t, func(context.Context, *config.Minion, *slog.Logger) error { return nil })
	if code != 0 || !strings.Contains(output, "cannot report to systemd") {
		t.Errorf("got %d %q", code, output)
	}
}

func TestLoopIsAwaitedOnlyForTheWorkUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var loop Loop
		loop.End()
		loop.Await(t.Context())
		loop.Begin()
		passed := make(chan struct{})
		go func() {
			loop.Await(t.Context())
			close(passed)
		}()
		select {
		case <-passed:
			t.Fatal("a stuck loop passed")
		case <-time.After(time.Minute):
		}
		loop.End()
		loop.Begin()
		<-passed
	})
}
