package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/core/event"
)

// Stalled is a subscriber to a master's bus that never reads.
type Stalled struct {
	master *fleet.Master
	conn   *net.UnixConn
	logged int // cuts in the log before it connected
}

// Stall connects a subscriber that never reads.
func Stall(m *fleet.Master) (*Stalled, error) {
	lines, err := cutLines(m)
	if err != nil {
		return nil, err
	}
	conn, err := subscribe(m.SockDir)
	if err != nil {
		return nil, err
	}
	return &Stalled{m, conn, len(lines)}, nil
}

// Close hangs up.
func (s *Stalled) Close() { s.conn.Close() }

// Cut fails unless the master has hung up on the subscriber and logged that. It
// returns the line from the log.
func (s *Stalled) Cut() (line string, err error) {
	if err := s.hungUp(); err != nil {
		return "", err
	}
	lines, err := cutLines(s.master)
	if err != nil {
		return "", err
	}
	if len(lines) <= s.logged {
		return "", errors.New("it is disconnected, but the master's log does not say so")
	}
	return lines[s.logged], nil
}

// WaitCut waits until Cut succeeds.
func (s *Stalled) WaitCut(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, cutPatience(s.master.Impl()))
	defer cancel()
	return fleet.Wait(ctx, "the stalled subscriber to be cut", func(context.Context) error {
		_, err := s.Cut()
		return err
	})
}

// cutPatience lets Python Salt's publish_drain_timeout of a minute pass. Brine counts
// bytes, and must cut well before its own timeout for writes would.
func cutPatience(impl fleet.Impl) time.Duration {
	if impl.IsPython() {
		return 90 * time.Second
	}
	return 50 * time.Second
}

// hungUp asks the kernel, since a read would end the stall.
func (s *Stalled) hungUp() error {
	raw, err := s.conn.SyscallConn()
	if err != nil {
		return err
	}
	state := []unix.PollFd{{Events: unix.POLLRDHUP}}
	var pollErr error
	err = raw.Control(func(fd uintptr) {
		state[0].Fd = int32(fd)
		_, pollErr = unix.Poll(state, 0)
	})
	if state[0].Revents&unix.POLLRDHUP == 0 {
		return errors.Join(errors.New("it is still connected"), err, pollErr)
	}
	return nil
}

func cutLines(m *fleet.Master) ([]string, error) {
	if m.Impl().IsPython() {
		return logLines(m.Daemon, "discarding slow subscriber")
	}
	return logLines(m.Daemon, "Dropped an event listener")
}

func subscribe(sockDir string) (*net.UnixConn, error) {
	pub, _ := event.MasterPaths(sockDir)
	return net.DialUnix("unix", nil, &net.UnixAddr{Name: pub, Net: "unix"})
}

// Visit subscribes to a bus that carries a Stream, and soon leaves. Successive
// turns leave at once, in the middle of an event, with a backlog unread, and
// after checking a few events.
func Visit(ctx context.Context, sockDir string, turn int) error {
	if turn%4 == 3 {
		return readSome(ctx, sockDir)
	}
	conn, err := subscribe(sockDir)
	if err != nil {
		return err
	}
	defer conn.Close()
	switch turn % 4 {
	case 1:
		deadline, _ := ctx.Deadline()
		if err := conn.SetReadDeadline(deadline); err != nil {
			return err
		}
		_, err = io.ReadFull(conn, make([]byte, 10))
	case 2:
		time.Sleep(50 * time.Millisecond) // long enough to fill the socket's buffer
	}
	return err
}

func readSome(ctx context.Context, sockDir string) error {
	pub, _ := event.MasterPaths(sockDir)
	listener, err := event.Dial(ctx, pub)
	if err != nil {
		return err
	}
	defer listener.Close()
	for seen, last := 0, int64(0); seen < 20; {
		e, err := listener.Next(ctx)
		if err != nil {
			return err
		}
		if e.Tag != streamTag {
			continue
		}
		n, err := number(e)
		if err != nil {
			return err
		}
		if seen > 0 && n != last+1 {
			return fmt.Errorf("event %d came after %d", n, last)
		}
		seen, last = seen+1, n
	}
	return nil
}
