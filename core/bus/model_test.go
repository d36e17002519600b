package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// model is a publisher without cleverness: a list of frames for each
// subscriber, and every sum worked out afresh.
type model struct {
	cfg       Config
	subs      []*modelSub // in order of joining, the ended included
	published uint64
	drops     Drops
	closed    bool
}

type modelSub struct {
	real     *Subscriber
	queue    []*[]byte
	inFlight int
	err      error

	cuts    int
	reports []error
}

func (s *modelSub) pending() (n int) {
	for _, f := range s.queue {
		n += len(*f) + frameCost + slotCost
	}
	return n
}

func (s *modelSub) end(reason error) {
	if s.err == nil {
		s.err, s.queue, s.inFlight = reason, nil, 0
	}
}

func (m *model) total() (n int) {
	seen := map[*[]byte]bool{}
	for _, s := range m.subs {
		for _, f := range s.queue {
			if n += slotCost; !seen[f] {
				seen[f] = true
				n += len(*f) + frameCost
			}
		}
	}
	return n
}

func (m *model) deliver(frame []byte, want func(i int) bool) {
	for i, s := range m.subs {
		if s.err == nil && want(i) {
			if s.queue = append(s.queue, &frame); s.pending() > m.cfg.SubscriberBytes {
				s.end(ErrSlow)
				m.drops.Slow++
			}
		}
	}
	for m.total() > m.cfg.TotalBytes {
		slices.MaxFunc(m.subs, func(a, b *modelSub) int { return a.pending() - b.pending() }).end(ErrEvicted)
		m.drops.Evicted++
	}
}

// machine drives a publisher and its model side by side.
type machine struct {
	model
	pub    *Publisher
	frames int
}

func (m *machine) pick(t *rapid.T) (int, *modelSub) {
	i := len(m.subs) - 1 - rapid.IntRange(0, min(len(m.subs), 6)-1).Draw(t, "subscriber")
	return i, m.subs[i]
}

func (m *machine) frame(t *rapid.T) []byte {
	m.frames++
	size := m.pub.MaxFrame() + 1 - rapid.IntRange(0, m.pub.MaxFrame()+1).Draw(t, "below the limit")
	return bytes.Repeat([]byte{byte(m.frames)}, size)
}

// refused checks that a frame is refused for its size if, and only if, it must be.
func (m *machine) refused(t *rapid.T, frame []byte, err error) bool {
	_, got := errors.AsType[*FrameTooLargeError](err)
	if want := len(frame) > m.cfg.SubscriberBytes/4; got != want {
		t.Fatalf("frame of %d bytes: %v", len(frame), err)
	}
	return got
}

func (m *machine) subscribe(t *rapid.T) {
	s := &modelSub{}
	var err error
	s.real, err = m.pub.Subscribe(fmt.Sprint(len(m.subs)), len(m.subs), func() { s.cuts++ })
	if m.closed != errors.Is(err, ErrClosed) {
		t.Fatalf("Subscribe: %v", err)
	}
	if err == nil {
		m.subs = append(m.subs, s)
	}
}

func (m *machine) publish(t *rapid.T) {
	frame, mask := m.frame(t), rapid.Uint8().Draw(t, "left out")
	want := func(i int) bool { return mask>>(i%8)&1 == 0 }
	var err error
	if mask == 0 {
		err = m.pub.Publish(frame)
	} else {
		err = m.pub.PublishTo(frame, func(s *Subscriber) bool { return want(s.Tag().(int)) })
	}
	if m.refused(t, frame, err) {
		return
	}
	if m.closed != errors.Is(err, ErrClosed) {
		t.Fatalf("Publish: %v", err)
	}
	if !m.closed {
		m.published++
		m.deliver(frame, want)
	}
}

func (m *machine) send(t *rapid.T) {
	to, s := m.pick(t)
	frame := m.frame(t)
	if err := s.real.Send(frame); !m.refused(t, frame, err) {
		m.deliver(frame, func(i int) bool { return i == to })
		if !errors.Is(err, s.err) {
			t.Fatalf("Send: %v, want %v", err, s.err)
		}
	}
}

// impatient is a context that ends as soon as anything waits on it.
type impatient struct {
	context.Context
	cancel context.CancelFunc
}

func (c impatient) Done() <-chan struct{} {
	c.cancel()
	return c.Context.Done()
}

func (m *machine) next(t *rapid.T) {
	_, s := m.pick(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	batch, err := s.real.Next(impatient{ctx, cancel})
	s.queue = s.queue[s.inFlight:]
	s.inFlight = len(s.queue)
	want := s.err
	if want == nil && len(s.queue) == 0 {
		want = context.Canceled
	}
	same := slices.EqualFunc(batch, s.queue, func(a []byte, b *[]byte) bool { return bytes.Equal(a, *b) })
	if !errors.Is(err, want) || !same {
		t.Fatalf("Next: %d frames, %v; want %d, %v", len(batch), err, len(s.queue), want)
	}
}

func (m *machine) leave(t *rapid.T) {
	_, s := m.pick(t)
	if rapid.Bool().Draw(t, "leaves") {
		s.real.Close()
		s.end(ErrClosed)
		m.subscribe(t)
	}
}

func (m *machine) close() {
	m.pub.Close()
	m.closed = true
	for _, s := range m.subs {
		s.end(ErrClosed)
	}
}

func (m *machine) check(t *rapid.T) {
	want := Stats{QueuedBytes: m.total(), Published: m.published, Drops: m.drops}
	for i, s := range m.subs {
		cuts := 1
		if s.err == nil {
			want.Subscribers++
			cuts = 0
		}
		var reports []error
		if s.err != nil && !errors.Is(s.err, ErrClosed) {
			reports = []error{s.err}
		}
		if err := s.real.Err(); !errors.Is(err, s.err) || s.cuts != cuts || !slices.Equal(s.reports, reports) {
			t.Fatalf("subscriber %d: %v, cut %d times, reported %v; want %v", i, err, s.cuts, s.reports, s.err)
		}
		if len(s.queue) == 0 && s.real.queue != nil {
			t.Fatalf("subscriber %d is idle and holds a buffer", i)
		}
	}
	if got := m.pub.Stats(); got != want {
		t.Fatalf("stats %+v, want %+v", got, want)
	}
}

func TestPublisherMatchesModel(t *testing.T) {
	var seen Drops
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{}
		m.cfg.SubscriberBytes = rapid.IntRange(200, 800).Draw(t, "subscriber cap")
		m.cfg.TotalBytes = m.cfg.SubscriberBytes + rapid.IntRange(0, 600).Draw(t, "total cap, beyond it")
		m.cfg.OnDrop = func(name string, reason error) {
			for i, s := range m.subs {
				if fmt.Sprint(i) == name {
					s.reports = append(s.reports, reason)
				}
			}
		}
		m.pub = New(m.cfg)
		m.subscribe(t)
		actions := map[string]func(*rapid.T){
			"": m.check, "subscribe": m.subscribe, "publish": m.publish, "publish again": m.publish,
			"send": m.send, "next": m.next, "leave": m.leave,
		}
		t.Repeat(actions)
		m.close()
		t.Repeat(actions)
		seen.Slow += m.drops.Slow
		seen.Evicted += m.drops.Evicted
	})
	if seen.Slow == 0 || seen.Evicted == 0 {
		t.Errorf("the runs did not reach both caps: %+v", seen)
	}
}
