package transport

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
)

const (
	defaultQueueBytes = 64 << 20
	queueSlotBytes    = 64 // what a queued publish costs besides its bytes
)

// SubscribeOptions says what a subscriber wants.
type SubscribeOptions struct {
	ID        string // the minion's, for Filtering
	Filtering bool   // zmq_filtering
	Hello     []byte // packed body of the opening message on TCP, if any

	// QueueBytes bounds the publishes that wait for Recv; past it the link is
	// given up. The default is 64 MiB.
	QueueBytes int
}

// A feed is a connection that brings publishes.
type feed interface {
	// run calls deliver for each publish, until that or the link fails or ctx
	// ends. It calls confirm, perhaps often, once the master knows the subscriber.
	run(ctx context.Context, confirm func(), deliver func([]byte) error) error
	close()
}

// A Subscription is one connection to a master's publish port. It never
// reconnects. One goroutine may call Recv, and any may call Close.
//
// The link is always read, whether or not Recv is being called, so that
// heartbeats keep their meaning.
type Subscription struct {
	limit  int
	cancel context.CancelFunc
	done   chan struct{} // closed once err is set and the link is closed
	wake   chan struct{}
	known  chan struct{} // closed once the master has confirmed the subscription

	mu    sync.Mutex
	queue [][]byte
	held  int
	err   error
}

// Subscribe returns once it is connected. ctx bounds only the connecting.
func Subscribe(ctx context.Context, cfg ClientConfig, opts SubscribeOptions) (*Subscription, error) {
	if err := cfg.prepare(); err != nil {
		return nil, err
	}
	orDefault(&opts.QueueBytes, defaultQueueBytes)
	f, err := dial(ctx, &cfg, func(ctx context.Context, addr netip.AddrPort) (feed, error) {
		if cfg.Kind == ZeroMQ {
			return dialZMQFeed(ctx, &cfg, addr, opts)
		}
		return dialTCPFeed(ctx, &cfg, addr, opts.Hello)
	})
	if err != nil {
		return nil, err
	}
	running, cancel := context.WithCancel(context.Background())
	s := &Subscription{limit: opts.QueueBytes, cancel: cancel, done: make(chan struct{}), wake: make(chan struct{}, 1), known: make(chan struct{})}
	go func() {
		defer close(s.done)
		err := f.run(running, sync.OnceFunc(func() { close(s.known) }), s.deliver)
		f.close()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.err = fmt.Errorf("lost the publish link to %s: %w", cfg.Host, err)
		if running.Err() != nil {
			s.err = ErrClosed
		}
	}()
	return s, nil
}

// Confirmed is closed once the master has shown that it knows the subscriber.
// Before that, a TCP master may leave it out of a targeted publish. Python's
// shows nothing on TCP, so a wait for this needs a limit.
func (s *Subscription) Confirmed() <-chan struct{} { return s.known }

// Recv returns the packed envelope of the next publish. Once the link is lost
// it returns what had arrived, and then the reason for good. If ctx ends it
// returns ctx's error, and the subscription goes on.
func (s *Subscription) Recv(ctx context.Context) ([]byte, error) {
	for ctx.Err() == nil {
		if payload, err := s.take(); payload != nil || err != nil {
			return payload, err
		}
		select {
		case <-s.wake:
		case <-s.done:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// Close ends the subscription and waits for that. Recv then returns
// [ErrClosed]. It may be called more than once.
func (s *Subscription) Close() {
	s.cancel()
	<-s.done
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue, s.err = nil, ErrClosed
}

func (s *Subscription) deliver(payload []byte) error {
	if len(payload) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held += len(payload) + queueSlotBytes; s.held > s.limit && len(s.queue) > 0 {
		return fmt.Errorf("more than %d bytes of publishes were waiting to be read", s.limit)
	}
	s.queue = append(s.queue, payload)
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return nil
}

func (s *Subscription) take() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		s.queue = nil
		return nil, s.err
	}
	payload := s.queue[0]
	s.queue[0], s.queue = nil, s.queue[1:]
	s.held -= len(payload) + queueSlotBytes
	return payload, nil
}
