package load

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/ipc"
	"github.com/brine/brine/framing/value"
)

const (
	largeWriters = 16
	largeEach    = 3
	largeReaders = 2
	largeTag     = "soak/large"
	// LargeRound is how many events a round of an Interleaving has. Together they
	// are about 7 MB, which a bus can hold for a subscriber.
	LargeRound = largeWriters * largeEach
)

// An Interleaving has many writers put large events on a master's bus at once.
type Interleaving struct {
	pull    string
	senders []*event.Sender
	readers []*event.Listener
}

// Interleave connects the subscribers. Follow it with Close.
func Interleave(ctx context.Context, sockDir string) (*Interleaving, error) {
	_, pull := event.MasterPaths(sockDir)
	l := &Interleaving{pull: pull}
	for range largeWriters {
		l.senders = append(l.senders, event.NewSender(pull, 0))
	}
	for range largeReaders {
		reader, err := listen(ctx, sockDir, "soak/hello", "soak/hello")
		if err != nil {
			l.Close()
			return nil, err
		}
		l.readers = append(l.readers, reader)
	}
	return l, nil
}

// Close disconnects the writers and subscribers.
func (l *Interleaving) Close() {
	for _, s := range l.senders {
		s.Close()
	}
	for _, r := range l.readers {
		r.Close()
	}
}

// Round has all the writers fire while another sends a corrupt frame. It fails
// unless each subscriber gets every good event whole, in its writer's order.
func (l *Interleaving) Round(ctx context.Context, round int) error {
	group, ctx := errgroup.WithContext(ctx)
	first := round * largeEach
	for writer, sender := range l.senders {
		group.Go(func() (err error) {
			for n := first; n < first+largeEach && err == nil; n++ {
				err = sender.Fire(ctx, largeTag, largeEvent(writer, n))
			}
			return err
		})
	}
	group.Go(func() error { return l.corrupt(ctx, round) })
	for _, reader := range l.readers {
		group.Go(func() error { return readRound(ctx, reader, first) })
	}
	return group.Wait()
}

// largeEvent has between 66 and 220 KB of text, of which any piece names the event.
func largeEvent(writer, n int) *value.Map {
	word := fmt.Sprintf("%02d:%08d", writer, n%100_000_000)
	return value.NewMap("writer", writer, "n", n, "text", strings.Repeat(word, 6000+(writer*997+n*4999)%14_000))
}

func readRound(ctx context.Context, reader *event.Listener, first int) error {
	var seen [largeWriters]int
	for left := LargeRound; left > 0; left-- {
		data, err := nextWith(ctx, reader, largeTag)
		if err != nil {
			return fmt.Errorf("%d events of a round did not come: %w", left, err)
		}
		writer := int(data.Int("writer"))
		if writer < 0 || writer >= largeWriters {
			return errors.New("the event in a corrupt frame was passed on")
		}
		if n := first + seen[writer]; data.Text("text") != largeEvent(writer, n).Text("text") {
			return fmt.Errorf("event %d of writer %d is missing or damaged", n, writer)
		}
		seen[writer]++
	}
	return nil
}

// corrupt sends a large frame that, in successive turns, is not msgpack, ends
// halfway, or is shorter than its content.
func (l *Interleaving) corrupt(ctx context.Context, turn int) error {
	const prefix = 4
	body, err := event.Encode(event.Event{Tag: largeTag, Data: largeEvent(largeWriters, turn)}, time.Now(), 0)
	if err != nil {
		return err
	}
	frame := ipc.AppendBytes(nil, ipc.Prefixed, body)
	switch turn % 3 {
	case 0:
		copy(frame[prefix:], bytes.Repeat([]byte{0xc1}, 64))
	case 1:
		frame = frame[:len(frame)/2]
	default:
		binary.BigEndian.PutUint32(frame, uint32(len(frame)/2))
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", l.pull)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_, _ = conn.Write(frame) // the bus may hang up before the end
	return nil
}
