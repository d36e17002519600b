package event

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/brine/brine/core/bus"
	"github.com/brine/brine/core/internal/intake"
	"github.com/brine/brine/framing/ipc"
	"github.com/brine/brine/framing/pack"
)

// maxListened bounds an event from a Python bus, which has no cap of its own.
const maxListened = 256 << 20

// ErrLost reports that a listener gets no more events. Some may have been
// missed by the time that it listens again.
var ErrLost = errors.New("lost the event bus")

// A Listener receives every event on a bus, in order. One goroutine may call
// Next, and any may call Close.
type Listener struct {
	from stream
	lost error
}

type stream interface {
	// next returns the packed body of a frame. It survives the end of ctx.
	next(ctx context.Context) (pack.Raw, error)
	close()
}

// Dial listens to the bus whose pub socket is at path, in either framing. On a
// Brine bus, the listener gets every event fired after Dial returns.
func Dial(ctx context.Context, path string) (*Listener, error) {
	conn, err := dial(ctx, path)
	if err != nil {
		return nil, err
	}
	s := &socketStream{conn: conn}
	s.frames = ipc.NewReader(s, ipc.Options{MaxBytes: maxListened, IdleBytes: readBuffer})
	return &Listener{from: s}, nil
}

// Follow listens to a subscriber whose frames are event bodies in bare framing.
// With it a process shares one connection to a bus among many listeners.
func Follow(sub *bus.Subscriber) *Listener {
	return &Listener{from: &localStream{sub: sub, skip: len(ipc.AppendHeader(nil, ipc.Bare, nil, 0))}}
}

// Next waits for an event. If ctx ends it returns ctx's error, and nothing is
// lost. Any other error wraps [ErrLost] and is final. A frame that holds no
// sound event, which only a Python bus passes on, is skipped.
func (l *Listener) Next(ctx context.Context) (Packed, error) {
	for l.lost == nil {
		if err := ctx.Err(); err != nil {
			return Packed{}, err
		}
		packed, err := l.from.next(ctx)
		if err == nil {
			body, _ := packed.Bytes()
			if p, err := Parse(body); err == nil {
				return p, nil
			}
		} else if !errors.Is(err, ctx.Err()) {
			l.lost = fmt.Errorf("%w: %w", ErrLost, err)
			l.from.close()
		}
	}
	return Packed{}, l.lost
}

// Close stops listening, and ends a call of Next that is waiting.
func (l *Listener) Close() { l.from.close() }

type socketStream struct {
	conn   net.Conn
	frames *ipc.Reader
	ctx    context.Context // of the current call of next
}

func (s *socketStream) next(ctx context.Context) (pack.Raw, error) {
	s.ctx = ctx
	f, err := s.frames.Next()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the daemon stopped, or dropped this listener for falling behind")
	}
	return f.Body, err
}

// Read is where the context is watched, so buffered events cost nothing for it.
func (s *socketStream) Read(p []byte) (int, error) {
	if err := s.conn.SetReadDeadline(time.Time{}); err != nil {
		return 0, err
	}
	// Setting a deadline fails only on a closed connection, which blocks nobody.
	defer intake.OnDone(s.ctx, func() { _ = s.conn.SetReadDeadline(intake.Past) })()
	n, err := s.conn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = s.ctx.Err()
	}
	return n, err
}

func (s *socketStream) close() { s.conn.Close() }

type localStream struct {
	sub   *bus.Subscriber
	skip  int // the bytes before the body in each frame
	batch [][]byte
}

func (s *localStream) next(ctx context.Context) (body pack.Raw, err error) {
	if len(s.batch) == 0 {
		if s.batch, err = s.sub.Next(ctx); err != nil {
			return nil, err
		}
	}
	body, s.batch[0], s.batch = s.batch[0][s.skip:], nil, s.batch[1:]
	return body, nil
}

func (s *localStream) close() { s.sub.Close() }
