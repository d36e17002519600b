package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync/atomic"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/brine/brine/daemons/internal/scope"
)

const (
	notifyTimeout = 5 * time.Second
	// probesPerWatchdog leaves a slow probe three quarters of the watchdog's time.
	probesPerWatchdog = 4
	loopPoll          = 10 * time.Millisecond
)

// A supervisor is the systemd that started the daemon.
type supervisor struct {
	// conn stays open, so that a daemon with no descriptor to spare can still report.
	conn     net.Conn
	watchdog time.Duration // 0 if there is none
}

type supervisorKey struct{}

// findSupervisor returns nil if there is none. It takes systemd's variables out
// of the environment, since the daemon's children must not speak for it. That
// rules out SdNotify, which reads one of them for each message.
func findSupervisor() (*supervisor, error) {
	address := os.Getenv("NOTIFY_SOCKET")
	watchdog, err := systemd.SdWatchdogEnabled(true)
	if err = errors.Join(err, os.Unsetenv("NOTIFY_SOCKET")); address == "" {
		return nil, nil
	}
	var conn net.Conn
	if err == nil {
		conn, err = net.Dial("unixgram", address)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot report to systemd: %w", err)
	}
	return &supervisor{conn, watchdog}, nil
}

func (s *supervisor) tell(state string, log *slog.Logger) {
	err := s.conn.SetWriteDeadline(time.Now().Add(notifyTimeout))
	if err == nil {
		_, err = s.conn.Write([]byte(state))
	}
	if err != nil {
		log.Warn("Cannot report to systemd", "state", state, "error", err)
	}
}

// Serving tells systemd that the daemon has started and, when sc begins to close,
// that it is stopping. It is the last step of a start; ctx is the one Run was given.
//
// If the unit has a watchdog, it is fed each time that probe returns. The probe
// must pass through the daemon's loops, so that it hangs if one does. It reports
// no error: a restart does not cure a full disk or a master that is away.
func Serving(ctx context.Context, sc *scope.Scope, log *slog.Logger, probe func(context.Context)) {
	s, supervised := ctx.Value(supervisorKey{}).(*supervisor)
	if !supervised {
		return
	}
	s.tell(systemd.SdNotifyReady, log)
	if s.watchdog > 0 {
		sc.Go("watchdog", func(ctx context.Context) error {
			for probe(ctx); ctx.Err() == nil; probe(ctx) {
				s.tell(systemd.SdNotifyWatchdog, log)
				select {
				case <-ctx.Done():
					return nil
				case <-time.After(s.watchdog / probesPerWatchdog):
				}
			}
			return nil
		})
	}
	sc.Defer(func() { s.tell(systemd.SdNotifyStopping, log) })
}

// A Loop lets a probe see whether a goroutine that waits for work gets through
// it. That goroutine alone calls Begin and End.
type Loop struct {
	turns atomic.Uint64 // odd while it is at work
}

// Begin marks the start of a piece of work.
func (l *Loop) Begin() { l.turns.Or(1) }

// End marks the end of the work, if any had begun.
func (l *Loop) End() { l.turns.Add(l.turns.Load() & 1) }

// Await returns once the work that is under way has ended, or ctx has.
func (l *Loop) Await(ctx context.Context) {
	for turn := l.turns.Load(); turn&1 == 1 && l.turns.Load() == turn; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(loopPoll):
		}
	}
}
