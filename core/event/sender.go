package event

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	"github.com/brine/brine/core/bus"
	"github.com/brine/brine/core/internal/intake"
	"github.com/brine/brine/framing/ipc"
	"github.com/brine/brine/framing/value"
)

// A Sender fires events into another process's bus. It connects when it must,
// and so outlives a restart of that process. It is safe for concurrent use.
type Sender struct {
	path    string
	maxSize int
	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	turn    chan struct{} // held while conn is used
	conn    net.Conn
}

// NewSender returns a sender for the pull socket at path, without connecting.
// Events are trimmed to maxSize, as by [Encode].
func NewSender(path string, maxSize int) *Sender {
	s := &Sender{path: path, maxSize: maxSize, turn: make(chan struct{}, 1)}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Fire stamps an event and writes it to the bus, in at most a minute. The bus
// does not acknowledge events, but never gets one twice or in part.
func (s *Sender) Fire(ctx context.Context, tag string, data *value.Map) error {
	body, err := Encode(Event{Tag: tag, Data: data}, time.Now(), s.maxSize)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, bus.DefaultWriteTimeout)
	defer cancel()
	defer intake.OnDone(s.ctx, cancel)()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return fmt.Errorf("firing %s: %w", tag, ctx.Err())
	}
	frame, reused := ipc.AppendBytes(nil, ipc.Prefixed, body), s.conn != nil
	// A failed write has not delivered a whole frame, so it is safe to repeat.
	if err = s.write(ctx, frame); err != nil && reused {
		err = s.write(ctx, frame)
	}
	if err != nil {
		return fmt.Errorf("firing %s: %w", tag, err)
	}
	return nil
}

func (s *Sender) write(ctx context.Context, frame []byte) (err error) {
	if s.ctx.Err() != nil {
		return net.ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.conn == nil {
		if s.conn, err = dial(ctx, s.path); err != nil {
			return err
		}
	}
	conn := s.conn
	release := intake.OnDone(ctx, func() { conn.Close() })
	_, err = conn.Write(frame)
	release()
	if err == nil && ctx.Err() == nil {
		return nil
	}
	conn.Close()
	s.conn = nil
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

// Close ends any call of Fire and closes the connection. It may be called more
// than once.
func (s *Sender) Close() {
	s.cancel()
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if s.conn != nil {
		s.conn.Close()
		s.conn = nil
	}
}
