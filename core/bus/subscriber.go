package bus

import (
	"bytes"
	"context"
	"net"
)

const (
	// A frame is charged for its bookkeeping too, so that tiny ones are not
	// free: frameCost once, and slotCost for each queue that it is in.
	frameCost = 48
	slotCost  = 16

	// A batch fits one writev, and is small enough that a subscriber is soon
	// credited with what it has taken. A larger frame travels alone.
	batchFrames = 1024
	batchBytes  = 256 << 10
)

// shared is a frame and the number of queues that hold it.
type shared struct {
	wire []byte
	refs int
}

func (f *shared) cost() int { return len(f.wire) + frameCost + slotCost }

func (p *Publisher) share(frame []byte) (*shared, error) {
	if len(frame) > p.MaxFrame() {
		return nil, &FrameTooLargeError{Size: len(frame), Max: p.MaxFrame()}
	}
	// Spare capacity would be kept alive without being counted.
	if cap(frame)-len(frame) > len(frame)/8+frameCost {
		frame = bytes.Clone(frame)
	}
	return &shared{wire: frame}, nil
}

// Subscriber is one place in a publisher's stream. One goroutine consumes it,
// through one of Pump, Feed and Next; any may call its other methods.
type Subscriber struct {
	pub    *Publisher
	name   string
	tag    any
	cut    func()
	serial uint64
	wake   chan struct{}

	// Guarded by pub.mu.
	index    int       // in pub.subs
	queue    []*shared // nil when idle
	inFlight int       // how many at the head of queue the consumer has
	pending  int       // the cost of all of queue
	conn     net.Conn  // what Pump writes to
	feed     *feed     // set by Feed
	err      error     // why it ended
	dropped  bool      // whether err is one of the reasons for a drop
}

// Tag returns the tag given to Subscribe.
func (s *Subscriber) Tag() any { return s.tag }

// Err returns why the subscription ended, or nil while it lasts.
func (s *Subscriber) Err() error {
	s.pub.mu.Lock()
	defer s.pub.mu.Unlock()
	return s.err
}

// Send queues a frame for this subscriber alone, in order with published ones
// and under the same limits. If the subscription has ended, or the frame ends
// it, Send returns the reason.
func (s *Subscriber) Send(frame []byte) error {
	f, err := s.pub.share(frame)
	if err != nil {
		return err
	}
	s.pub.mu.Lock()
	defer s.pub.unlock()
	if s.err == nil {
		s.offer(f)
		s.pub.evict()
	}
	return s.err
}

// Next waits for frames and returns at least one, in order. They stay counted
// against the subscriber until the next call. Once the subscription has ended
// it returns the reason. If ctx ends it returns ctx's error, and the
// subscription goes on.
func (s *Subscriber) Next(ctx context.Context) ([][]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for {
		if batch, err := s.take(); batch != nil || err != nil {
			return batch, err
		}
		select {
		case <-s.wake:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Close ends the subscription with ErrClosed, unless it has already ended.
func (s *Subscriber) Close() { _ = s.finish(ErrClosed) }

// finish ends the subscription and returns the first reason it was given.
func (s *Subscriber) finish(reason error) error {
	s.pub.mu.Lock()
	defer s.pub.unlock()
	s.end(reason)
	return s.err
}

// take releases the last batch and returns the next, or nil if there is none.
func (s *Subscriber) take() ([][]byte, error) {
	s.pub.mu.Lock()
	defer s.pub.unlock()
	batch := s.batch()
	return batch, s.err
}

// batch is take for a caller that holds pub.mu.
func (s *Subscriber) batch() [][]byte {
	s.release(s.inFlight)
	if len(s.queue) == 0 {
		if s.pub.closed {
			s.end(ErrClosed)
		}
		return nil
	}
	n, size := 1, len(s.queue[0].wire)
	for ; n < min(len(s.queue), batchFrames); n++ {
		if size += len(s.queue[n].wire); size > batchBytes {
			break
		}
	}
	batch := make([][]byte, n)
	for i := range batch {
		batch[i] = s.queue[i].wire
	}
	s.inFlight = n
	return batch
}

// offer queues f or drops the subscriber. The caller holds pub.mu, and calls
// evict before releasing it.
func (s *Subscriber) offer(f *shared) {
	p := s.pub
	if f.cost() > p.cfg.SubscriberBytes-s.pending {
		s.end(ErrSlow)
		return
	}
	if f.refs++; f.refs == 1 {
		p.total += len(f.wire) + frameCost
	}
	p.total += slotCost
	s.pending += f.cost()
	if s.queue = append(s.queue, f); len(s.queue) == 1 {
		s.signal()
	}
}

// release forgets the first n frames. The caller holds pub.mu.
func (s *Subscriber) release(n int) {
	p := s.pub
	for _, f := range s.queue[:n] {
		if f.refs--; f.refs == 0 {
			p.total -= len(f.wire) + frameCost
		}
		p.total -= slotCost
		s.pending -= f.cost()
	}
	clear(s.queue[:n])
	s.queue, s.inFlight = s.queue[n:], 0
	if len(s.queue) == 0 {
		s.queue = nil
	}
}

// end removes the subscriber, unless it has already ended. The caller holds
// pub.mu and releases it with unlock.
func (s *Subscriber) end(reason error) {
	if s.err != nil {
		return
	}
	p := s.pub
	s.err = reason
	s.release(len(s.queue))
	s.signal()
	if count := p.drops.counter(reason); count != nil {
		*count++
		s.dropped = true
	}
	last := len(p.subs) - 1
	moved := p.subs[last]
	moved.index = s.index
	p.subs[s.index] = moved
	p.subs[last] = nil
	p.subs = p.subs[:last]
	p.ended = append(p.ended, s)
	if p.closed && last == 0 {
		close(p.drained)
	}
}

func (s *Subscriber) signal() {
	if s.feed != nil {
		s.rouse()
		return
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
}
