package bus

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// progressChecks is how often in one WriteTimeout a blocked write is
	// interrupted to learn whether it has moved.
	progressChecks = 10
	// recordSize is the most that one TLS record holds.
	recordSize = 16 << 10
)

// records lends buffers, so that an idle subscriber holds none.
var records = sync.Pool{New: func() any { return new([recordSize]byte) }}

// Pump writes the subscriber's frames to conn until the subscription ends, and
// returns the reason. It must be conn's only writer. The end of ctx, a failed
// write, or WriteTimeout without progress ends the subscription; the last frame
// may then be incomplete, so conn is good only for closing.
//
// On a bare socket any byte is progress. On any other connection, such as TLS,
// whose writes cannot be resumed after a timeout, progress is 16 KiB.
func (s *Subscriber) Pump(ctx context.Context, conn net.Conn) error {
	s.attach(conn)
	finished := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(finished)
		_ = s.finish(ctx.Err()) // the loop below returns the reason
	})
	defer func() {
		if !stop() {
			<-finished
		}
	}()

	for {
		batch, err := s.Next(ctx)
		if err == nil {
			err = s.write(conn, batch)
		}
		if err != nil {
			return s.finish(err)
		}
	}
}

func (s *Subscriber) write(conn net.Conn, batch net.Buffers) error {
	write := s.writeRecords
	if _, bare := conn.(syscall.Conn); bare {
		write = s.writeVector
	}
	if err := write(conn, batch); !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return ErrStalled
}

// attach lets the end of the subscription interrupt a write to conn.
func (s *Subscriber) attach(conn net.Conn) {
	s.pub.mu.Lock()
	defer s.pub.mu.Unlock()
	if s.err == nil {
		s.conn = conn
	}
}

// arm sets the deadline of the next write. Ending a subscription sets err and
// then expires the deadline, so in this order neither can be missed.
func (s *Subscriber) arm(conn net.Conn, wait time.Duration) error {
	if err := conn.SetWriteDeadline(time.Now().Add(wait)); err != nil {
		return err
	}
	return s.Err()
}

// writeVector writes a batch with writev, copying nothing.
func (s *Subscriber) writeVector(conn net.Conn, batch net.Buffers) error {
	timeout := s.pub.cfg.WriteTimeout
	for idle := 0; ; {
		if err := s.arm(conn, timeout/progressChecks); err != nil {
			return err
		}
		n, err := batch.WriteTo(conn)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if n > 0 {
			idle = 0
		} else if idle++; idle == progressChecks {
			return err
		}
	}
}

// writeRecords writes a batch in pieces of recordSize, joining small frames.
func (s *Subscriber) writeRecords(conn net.Conn, batch net.Buffers) error {
	record := records.Get().(*[recordSize]byte)
	defer records.Put(record)
	for len(batch) > 0 {
		n, _ := batch.Read(record[:]) // its only error is the end of the batch
		if err := s.arm(conn, s.pub.cfg.WriteTimeout); err != nil {
			return err
		}
		if _, err := conn.Write(record[:n]); err != nil {
			return err
		}
	}
	return nil
}
