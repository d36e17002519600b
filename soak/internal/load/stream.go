package load

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/value"
)

const (
	// Window is how many events a stream's sender may be ahead of its subscriber.
	Window = 4000

	streamTag = "soak/stream"
	beginTag  = "soak/begin"
	endTag    = "soak/end"
)

// Every event of a stream carries 1 KiB beside its number, tag and stamp.
var filler = strings.Repeat("0123456789abcdef", 64)

// A Stream fires numbered events into a master's bus, and has a healthy
// subscriber check that each arrives once, whole and in order.
type Stream struct {
	SockDir string
	Via     *Client // if not nil, the subscriber reads this API's /events
	Count   int
	Stop    <-chan struct{} // if not nil, closing it ends the stream before Count
	Rate    int             // events a second; 0 is as fast as they are received
	Tally   *Tally
	// If not nil, Begun is closed when the subscriber has heard the stream begin, and
	// Others is given every other event from then until its end. Via must be nil.
	Begun  chan<- struct{}
	Others func(event.Packed)
}

// A subscriber gives the tag of each event and, if it is a stream's, its number.
type subscriber interface {
	next(context.Context) (tag string, n int64, err error)
	Close() error
}

type busSubscriber struct {
	listener *event.Listener
	others   func(event.Packed)
	begun    bool
}

func (s *busSubscriber) next(ctx context.Context) (tag string, n int64, err error) {
	e, err := s.listener.Next(ctx)
	switch {
	case err != nil || e.Tag == endTag:
	case e.Tag == streamTag:
		n, err = number(e)
	case e.Tag == beginTag:
		s.begun = true
	case s.begun && s.others != nil:
		s.others(e)
	}
	return e.Tag, n, err
}

func (s *busSubscriber) Close() error {
	s.listener.Close()
	return nil
}

func (s Stream) subscribe(ctx context.Context) (subscriber, error) {
	if s.Via != nil {
		return s.Via.events(ctx)
	}
	pub, _ := event.MasterPaths(s.SockDir)
	listener, err := event.Dial(ctx, pub)
	return &busSubscriber{listener: listener, others: s.Others}, err
}

// Run returns once the last event has arrived, or the stream has failed.
func (s Stream) Run(ctx context.Context) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(patience, func() { cancel(errors.New("the bus has stopped")) })
	defer silence.Stop()
	group, ctx := errgroup.WithContext(ctx)
	listener, err := s.subscribe(ctx)
	if err != nil {
		s.Tally.Fault(err)
		return
	}
	defer listener.Close()
	_, pull := event.MasterPaths(s.SockDir)
	sender := event.NewSender(pull, 0)
	defer sender.Close()

	inFlight := make(chan struct{}, Window)
	group.Go(func() error { return s.send(ctx, sender, inFlight) })
	group.Go(func() error { return s.receive(ctx, listener, inFlight, silence) })
	s.Tally.Fault(group.Wait())
}

func (s Stream) send(ctx context.Context, sender *event.Sender, inFlight chan<- struct{}) error {
	if err := sender.Fire(ctx, beginTag, value.NewMap()); err != nil {
		return err
	}
	began := time.Now()
	for n := 0; n < s.Count && !s.stopped(); n++ {
		if s.Rate > 0 {
			due := time.Duration(float64(n) / float64(s.Rate) * float64(time.Second))
			time.Sleep(due - time.Since(began))
		}
		select {
		case inFlight <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		s.Tally.Add(1, 0)
		if err := sender.Fire(ctx, streamTag, value.NewMap("n", n, "filler", filler)); err != nil {
			return err
		}
	}
	return sender.Fire(ctx, endTag, value.NewMap())
}

func (s Stream) stopped() bool {
	select {
	case <-s.Stop:
		return true
	default:
		return false
	}
}

func (s Stream) receive(ctx context.Context, listener subscriber, inFlight <-chan struct{}, silence *time.Timer) error {
	for want := int64(0); ; {
		tag, n, err := listener.next(ctx)
		if err != nil {
			return fmt.Errorf("waiting for event %d: %w", want, errors.Join(context.Cause(ctx), err))
		}
		switch tag {
		case beginTag:
			if s.Begun != nil {
				close(s.Begun)
			}
		case endTag:
			return nil
		case streamTag:
			if n != want {
				return fmt.Errorf("event %d came in place of %d", n, want)
			}
			want++
			s.Tally.Add(0, 1)
			silence.Reset(patience)
			select {
			case <-inFlight:
			default:
				return fmt.Errorf("event %d came before it was sent", want-1)
			}
		}
	}
}

// number returns an event's place in its stream.
func number(packed event.Packed) (int64, error) {
	e, err := packed.Decode()
	if err != nil {
		return 0, err
	}
	if e.Data.Text("filler") != filler {
		return 0, fmt.Errorf("event %d came damaged", e.Data.Int("n"))
	}
	return e.Data.Int("n"), nil
}
