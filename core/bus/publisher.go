// Package bus fans frames out to subscribers within hard limits on memory.
//
// A subscriber gets every frame meant for it, in the order of publication, or
// is dropped for a named reason: it never sees a gap. Publishing never waits
// for a subscriber, and no subscriber waits for another.
//
// A frame is a []byte in its wire form. It is shared between subscribers, so
// nobody may change it once it has been handed over.
package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// The limits that apply where Config gives none.
const (
	DefaultSubscriberBytes = 32 << 20
	DefaultTotalBytes      = 128 << 20
	DefaultWriteTimeout    = 60 * time.Second
)

// The reasons for which a subscriber is dropped.
var (
	ErrSlow    = errors.New("subscriber fell too far behind")
	ErrEvicted = errors.New("subscriber was furthest behind when the publisher's buffer filled")
	ErrStalled = errors.New("subscriber stopped reading")
)

// ErrClosed reports that the publisher or the subscriber has been closed.
var ErrClosed = errors.New("publisher or subscriber is closed")

// FrameTooLargeError refuses a frame above [Publisher.MaxFrame].
type FrameTooLargeError struct{ Size, Max int }

func (e *FrameTooLargeError) Error() string {
	return fmt.Sprintf("message of %d bytes is over the publisher's limit of %d", e.Size, e.Max)
}

// Config sets a publisher's limits. One that is not positive takes its default.
type Config struct {
	// SubscriberBytes caps what one subscriber has queued or in flight.
	SubscriberBytes int
	// TotalBytes caps the same for all subscribers, a shared frame counted
	// once. Its default is raised to SubscriberBytes if that is larger; when
	// given, it limits SubscriberBytes too.
	TotalBytes int
	// WriteTimeout is how long a write may go without progress.
	WriteTimeout time.Duration
	// OnDrop, if set, is told of each subscriber that is dropped with ErrSlow,
	// ErrEvicted or ErrStalled. It runs outside locks, often on a producer's
	// goroutine, and must not block.
	OnDrop func(name string, reason error)
}

func (c Config) withDefaults() Config {
	if c.SubscriberBytes <= 0 {
		c.SubscriberBytes = DefaultSubscriberBytes
	}
	if c.TotalBytes <= 0 {
		c.TotalBytes = max(DefaultTotalBytes, c.SubscriberBytes)
	}
	if c.WriteTimeout <= 0 {
		c.WriteTimeout = DefaultWriteTimeout
	}
	c.SubscriberBytes = min(c.SubscriberBytes, c.TotalBytes)
	return c
}

// Stats is a snapshot of a publisher.
type Stats struct {
	Subscribers int
	QueuedBytes int    // what counts against TotalBytes
	Published   uint64 // frames accepted for publication
	Drops       Drops
}

// Drops counts dropped subscribers by reason.
type Drops struct{ Slow, Evicted, Stalled uint64 }

// Publisher delivers frames to its subscribers. It starts no goroutine except
// for [Subscriber.Feed], and is safe for concurrent use.
type Publisher struct {
	cfg     Config
	drained chan struct{} // closed once the publisher is closed and has no subscriber

	mu        sync.Mutex // also guards every subscriber's queue
	subs      []*Subscriber
	ended     []*Subscriber // to be cut once mu is released
	roused    []*Subscriber // to be flushed then
	joined    uint64
	total     int
	published uint64
	drops     Drops
	closed    bool
}

// New returns a publisher with no subscribers.
func New(cfg Config) *Publisher {
	return &Publisher{cfg: cfg.withDefaults(), drained: make(chan struct{})}
}

// MaxFrame is the size of the largest frame: a quarter of SubscriberBytes.
func (p *Publisher) MaxFrame() int { return p.cfg.SubscriberBytes / 4 }

// Subscribe adds a subscriber, which gets what is published from now on. The
// name is for OnDrop, and the tag is the caller's own.
//
// cut, unless nil, is called exactly once, outside locks, when the subscription
// ends for any reason. It should close the subscriber's connection. It may run
// on a producer's goroutine and so must not block: under TLS, close the
// underlying connection.
func (p *Publisher) Subscribe(name string, tag any, cut func()) (*Subscriber, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, ErrClosed
	}
	p.joined++
	s := &Subscriber{
		pub: p, name: name, tag: tag, cut: cut,
		serial: p.joined, index: len(p.subs), wake: make(chan struct{}, 1),
	}
	p.subs = append(p.subs, s)
	return s, nil
}

// Publish queues a frame for every subscriber. It fails only with a
// *FrameTooLargeError or ErrClosed.
func (p *Publisher) Publish(frame []byte) error { return p.PublishTo(frame, nil) }

// PublishTo is Publish for the subscribers that want accepts, or for all if it
// is nil. want runs under the publisher's lock: it must be quick, and may call
// nothing of this package but Tag.
func (p *Publisher) PublishTo(frame []byte, want func(*Subscriber) bool) error {
	f, err := p.share(frame)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.unlock()
	if p.closed {
		return ErrClosed
	}
	p.deliver(f, want)
	return nil
}

// PublishAll is Publish for each frame in turn, but subscribers see them arrive
// together, and so write them together. If it fails it has published none.
func (p *Publisher) PublishAll(frames [][]byte) (err error) {
	all := make([]*shared, len(frames))
	for i, frame := range frames {
		if all[i], err = p.share(frame); err != nil {
			return err
		}
	}
	p.mu.Lock()
	defer p.unlock()
	if p.closed {
		return ErrClosed
	}
	for _, s := range p.subs {
		s.queue = slices.Grow(s.queue, len(all))
	}
	for _, f := range all {
		p.deliver(f, nil)
	}
	return nil
}

// deliver offers f to the subscribers that want it. The caller holds mu.
func (p *Publisher) deliver(f *shared, want func(*Subscriber) bool) {
	p.published++
	// Backwards, since a drop moves the last subscriber into the gap.
	for _, s := range slices.Backward(p.subs) {
		if want == nil || want(s) {
			s.offer(f)
		}
	}
	p.evict()
}

// Stats returns the publisher's present state and its counters.
func (p *Publisher) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Stats{Subscribers: len(p.subs), QueuedBytes: p.total, Published: p.published, Drops: p.drops}
}

// Shutdown refuses new frames and subscribers, and ends each subscription with
// ErrClosed once it has taken what is queued. If ctx ends first, it cuts the
// rest and returns ctx's error. The contexts given to Pump and Next must
// outlast it.
func (p *Publisher) Shutdown(ctx context.Context) error {
	p.close(func(s *Subscriber) bool { return len(s.queue) == 0 })
	select {
	case <-p.drained:
	case <-ctx.Done():
	}
	if p.close(func(*Subscriber) bool { return true }) > 0 {
		return ctx.Err()
	}
	return nil
}

// Close ends every subscription at once with ErrClosed, discarding what is
// queued. It may be called more than once.
func (p *Publisher) Close() { p.close(func(*Subscriber) bool { return true }) }

// close marks the publisher closed, ends the chosen subscribers and counts them.
func (p *Publisher) close(chosen func(*Subscriber) bool) int {
	p.mu.Lock()
	defer p.unlock()
	if !p.closed && len(p.subs) == 0 {
		close(p.drained)
	}
	p.closed = true
	for _, s := range slices.Backward(p.subs) {
		if chosen(s) {
			s.end(ErrClosed)
		}
	}
	return len(p.ended)
}

// evict drops subscribers until the total is within its cap: the one with most
// bytes pending first, and of equals the oldest. The caller holds mu.
func (p *Publisher) evict() {
	if p.total <= p.cfg.TotalBytes {
		return
	}
	behind := slices.SortedFunc(slices.Values(p.subs), func(a, b *Subscriber) int {
		return cmp.Or(cmp.Compare(b.pending, a.pending), cmp.Compare(a.serial, b.serial))
	})
	for i := 0; p.total > p.cfg.TotalBytes; i++ {
		behind[i].end(ErrEvicted)
	}
}

// counter returns the count of drops for reason, or nil if it is no drop.
func (d *Drops) counter(reason error) *uint64 {
	switch {
	case errors.Is(reason, ErrSlow):
		return &d.Slow
	case errors.Is(reason, ErrEvicted):
		return &d.Evicted
	case errors.Is(reason, ErrStalled):
		return &d.Stalled
	}
	return nil
}

// unlock releases mu, then runs the callbacks of the subscribers that ended
// while it was held, whose err and conn no longer change, and flushes the roused.
func (p *Publisher) unlock() {
	ended, roused := p.ended, p.roused
	p.ended, p.roused = nil, nil
	p.mu.Unlock()
	defer flushAll(roused)
	for _, s := range ended {
		if s.conn != nil {
			// This fails only on a closed connection, which blocks no writer.
			_ = s.conn.SetWriteDeadline(time.Unix(1, 0))
		}
		if s.cut != nil {
			s.cut()
		}
		if s.dropped && p.cfg.OnDrop != nil {
			p.cfg.OnDrop(s.name, s.err)
		}
	}
}
