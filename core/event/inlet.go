package event

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/brine/brine/core/internal/intake"
	"github.com/brine/brine/framing/ipc"
)

// inletBuffer is the most that is read from a sender, and published, at once.
const inletBuffer = 32 << 10

// An inlet is one sender's connection. The events of one read are published
// together, before anything that could wait, so each listener is woken once for
// all of them and none is delayed.
type inlet struct {
	*Server
	src   *intake.Source
	ready [][]byte // frames for the bus
	bytes int      // in ready
}

// receive publishes what one sender writes. A bad event inside a sound frame
// costs only itself; a bad frame costs the connection.
func (s *Server) receive(ctx context.Context, conn net.Conn) error {
	src := intake.NewSource(ctx, conn, s.cfg.Bus.WriteTimeout)
	defer src.Close()
	src.Claim = s.budget.Claim()
	defer src.Claim.Release()
	in := &inlet{Server: s, src: src}
	defer in.flush()
	r := ipc.NewReader(in, ipc.Options{MaxBytes: s.bus.MaxFrame(), IdleBytes: inletBuffer, Reserve: in.reserve, Lend: true})
	src.Begun = r.Begun
	for {
		f, err := r.Next()
		if err != nil {
			if ctx.Err() == nil && !errors.Is(err, io.EOF) {
				s.malformed.Add(1)
			}
			return err
		}
		in.refuse(in.take(f))
		src.Claim.Release()
	}
}

// Read lets waiting listeners in after each read, and so before any event that
// was sent after they connected.
func (in *inlet) Read(p []byte) (int, error) {
	in.flush()
	n, err := in.src.Read(p)
	if n > 0 {
		in.door.admit()
	}
	return n, err
}

func (in *inlet) reserve(size int, large bool) error {
	in.flush()
	return in.src.Reserve(size, large)
}

func (in *inlet) take(f ipc.Frame) error {
	body, ok := f.Body.Bytes()
	if !ok {
		return fmt.Errorf("%w: the frame's body is not bytes", ErrMalformed)
	}
	if _, _, err := split(body); err != nil {
		return err
	}
	frame := ipc.AppendBytes(nil, in.cfg.Framing, body)
	if len(frame) <= min(inletBuffer, in.bus.MaxFrame()) {
		// No listener can read in the middle of a batch, which must not fill a queue.
		if in.bytes+len(frame) > in.bus.MaxFrame() {
			in.flush()
		}
		in.ready, in.bytes = append(in.ready, frame), in.bytes+len(frame)
		return nil
	}
	// A large event goes alone, while its claim lasts, and is refused alone.
	in.flush()
	return in.publish(frame)
}

func (in *inlet) flush() {
	if len(in.ready) > 0 {
		in.refuse(in.publish(in.ready...))
		clear(in.ready)
		in.ready, in.bytes = in.ready[:0], 0
	}
}

// refuse counts and logs err, unless it is nil.
func (in *inlet) refuse(err error) {
	if err != nil {
		in.malformed.Add(1)
		in.log.Warn("Refused an event", "reason", err)
	}
}
