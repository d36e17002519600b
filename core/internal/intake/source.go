package intake

import (
	"context"
	"errors"
	"net"
	"os"
	"time"
)

// The reasons for which a Source gives up on its peer.
var (
	ErrStalled = errors.New("the peer stopped in the middle of a message")
	ErrSilent  = errors.New("the peer stopped answering heartbeats")
	ErrHogging = errors.New("the peer was too slow with a large message while others waited")
)

// Past is a deadline that interrupts a read or write.
var Past = time.Unix(1, 0)

// A Source reads a connection for a frame reader, and owns its read deadline.
// Its fields belong to the goroutine that reads.
type Source struct {
	// Begun reports whether the peer owes more bytes. While it is nil, as
	// during a handshake, the peer always does.
	Begun func() bool
	// Claim, if set, is what the current message holds.
	Claim *Claim
	// Ping, if set, is called after each Interval of silence between messages,
	// and reading fails after Timeout of it.
	Ping              func() error
	Interval, Timeout time.Duration

	ctx     context.Context
	conn    net.Conn
	stall   time.Duration
	release func()
	guest   *Guest // to be parked in place of a wait between messages; may be nil

	// Only time spent listening counts as silence, not time spent getting a ping out.
	silence time.Duration // since the last byte, once due has come
	due     time.Time     // the end of the present wait; zero if there is none, or it has no end
}

// NewSource returns a source that fails when ctx ends, or when the peer owes
// bytes and sends none for stall. The caller must call Close.
func NewSource(ctx context.Context, conn net.Conn, stall time.Duration) *Source {
	s := &Source{ctx: ctx, conn: conn, stall: stall}
	s.release = OnDone(ctx, s.interrupt)
	return s
}

// interrupt ends a read. It fails only on a closed connection, which blocks nobody.
func (s *Source) interrupt() { _ = s.conn.SetReadDeadline(Past) }

// Close stops watching the context. It leaves the connection open.
func (s *Source) Close() { s.release() }

// Reserve grows Claim, for a frame reader's option of that name.
func (s *Source) Reserve(size int, large bool) error { return s.Claim.Grow(s.ctx, size, large) }

func (s *Source) Read(p []byte) (int, error) {
	if s.Begun == nil || s.Begun() {
		if s.Claim != nil && s.Claim.hogging(s.stall) {
			return 0, ErrHogging
		}
		n, err := s.read(p, time.Now().Add(s.stall))
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = ErrStalled
		}
		return n, err
	}
	for {
		if s.Ping != nil && s.due.IsZero() {
			wait := min(s.Interval, s.Timeout-s.silence)
			s.silence, s.due = s.silence+wait, nextTick(wait, s.Interval/ticksInInterval)
		}
		n, err := s.listen(p)
		if errors.Is(err, errIdle) {
			return 0, err
		}
		s.due = time.Time{}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			s.silence = 0
			return n, err
		}
		if s.silence == s.Timeout {
			return 0, ErrSilent
		}
		if err := s.Ping(); err != nil {
			return 0, err
		}
	}
}

// listen waits for the start of a message until due, or leaves that to the guest.
func (s *Source) listen(p []byte) (int, error) {
	if s.guest == nil {
		return s.read(p, s.due)
	}
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := readNow(s.guest.socket, p)
	if errors.Is(err, errIdle) && !s.due.IsZero() && !time.Now().Before(s.due) {
		err = os.ErrDeadlineExceeded
	}
	return n, err
}

// ticksInInterval is how many different times the waits for a heartbeat may end at.
const ticksInInterval = 32

var firstTick = time.Now()

// nextTick returns the first whole tick after a wait. A fleet's timers then come due
// in batches, and each does not wake the process by itself.
func nextTick(wait, tick time.Duration) time.Time {
	return firstTick.Add((time.Since(firstTick) + wait).Truncate(tick) + tick)
}

// read sets the deadline before it looks at the context, whose end expires the
// deadline: in this order neither can be missed.
func (s *Source) read(p []byte, deadline time.Time) (int, error) {
	if err := s.conn.SetReadDeadline(deadline); err != nil {
		return 0, err
	}
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := s.conn.Read(p)
	if n > 0 {
		return n, nil // an error that came with it comes again
	}
	if s.ctx.Err() != nil {
		return 0, s.ctx.Err()
	}
	return 0, err
}
