// Package pool runs requests on a fixed set of workers behind a bounded queue.
//
// Requests start in the order in which they were accepted, and each accepted
// request is answered exactly once. A panic costs only its own request. Workers
// live as long as the pool, and Close lets them finish all that was accepted.
package pool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

// The reasons for which a request is refused.
var (
	ErrFull   = errors.New("worker pool is full")
	ErrClosed = errors.New("worker pool is closed")
)

// PanicError is the answer to a request that panicked.
type PanicError struct {
	Pool  string
	Value any // what was passed to panic; nil after runtime.Goexit
	Stack []byte
}

// Error leaves the stack out, since the text may be sent to a peer.
func (e *PanicError) Error() string {
	return fmt.Sprintf("panic in the %s pool: %v", e.Pool, e.Value)
}

// Config describes a pool.
type Config struct {
	Name string
	// Workers is how many requests run at once: GOMAXPROCS if not positive.
	Workers int
	// Queue is how many more may be accepted to wait for a worker.
	Queue int
	// OnPanic is told of every panic, on the worker's goroutine. If it is nil,
	// a panic under TryGo, which no caller would see, goes to the default logger.
	OnPanic func(*PanicError)
	// OnDone, if set, is told how long each request that ran took from its
	// acceptance, on the worker's goroutine.
	OnDone func(time.Duration)
}

// Stats is a snapshot of a pool.
type Stats struct {
	Workers, Running, Queued int

	Completed uint64 // requests that ran, those that panicked included
	Panics    uint64
	Abandoned uint64 // requests whose context ended in the queue
	Rejected  uint64 // calls of TryGo that found the pool full
}

// Pool is a set of workers. It is safe for concurrent use.
type Pool struct {
	cfg     Config
	room    chan struct{} // holds a token for each request queued or running
	queue   chan *request // as large as room, so a send never blocks
	closing chan struct{}
	workers sync.WaitGroup

	mu     sync.Mutex // also guards sending to and closing queue
	closed bool
	stats  Stats
}

type request struct {
	run      func()
	done     chan struct{} // nil if nobody waits
	claimed  bool          // by a worker or by its caller giving up; guarded by Pool.mu
	panicked *PanicError
	accepted time.Time // set only for OnDone
}

// New starts a pool, which the caller must Close.
func New(cfg Config) *Pool {
	if cfg.Workers <= 0 {
		cfg.Workers = runtime.GOMAXPROCS(0)
	}
	size := cfg.Workers + max(cfg.Queue, 0)
	p := &Pool{
		cfg:     cfg,
		room:    make(chan struct{}, size),
		queue:   make(chan *request, size),
		closing: make(chan struct{}),
		stats:   Stats{Workers: cfg.Workers},
	}
	for range cfg.Workers {
		p.workers.Go(p.work)
	}
	return p
}

// Do waits for room in p, then for a worker to call fn with ctx, and returns
// fn's answer or a *PanicError. If p is closed before there is room it returns
// ErrClosed, and if ctx ends before fn starts it returns ctx's error; in both
// cases fn never runs. Once fn has started Do waits for it, so fn never outlives
// the call. fn must not call Do on the same pool, which can deadlock.
func Do[T any](ctx context.Context, p *Pool, fn func(context.Context) (T, error)) (T, error) {
	var (
		answer T
		err    error
	)
	if failure := p.do(ctx, func() { answer, err = fn(ctx) }); failure != nil {
		return answer, failure
	}
	return answer, err
}

func (p *Pool) do(ctx context.Context, run func()) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case p.room <- struct{}{}:
	case <-p.closing:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	r := &request{run: run, done: make(chan struct{})}
	if err := p.accept(r); err != nil {
		return err
	}
	select {
	case <-r.done:
	case <-ctx.Done():
		if p.abandon(r) {
			return ctx.Err()
		}
		<-r.done
	}
	if r.panicked != nil {
		return r.panicked
	}
	return nil
}

// TryGo queues fn and returns at once. With ErrFull or ErrClosed, fn never runs.
func (p *Pool) TryGo(fn func()) error {
	select {
	case p.room <- struct{}{}:
		return p.accept(&request{run: fn})
	default:
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return ErrClosed
	}
	p.stats.Rejected++
	return ErrFull
}

// Stats returns the pool's present state and its counters.
func (p *Pool) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stats
}

// Close refuses new requests, and returns once every accepted one has been
// answered and the workers have ended. It may be called more than once, but not
// from a request.
func (p *Pool) Close() {
	p.mu.Lock()
	if !p.closed {
		p.closed = true
		close(p.closing)
		close(p.queue)
	}
	p.mu.Unlock()
	p.workers.Wait()
}

// accept queues r, for which the caller has put a token in room.
func (p *Pool) accept(r *request) error {
	if p.cfg.OnDone != nil {
		r.accepted = time.Now()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		<-p.room
		return ErrClosed
	}
	p.stats.Queued++
	p.queue <- r
	return nil
}

// abandon withdraws r unless it has started. Its place stays taken until a
// worker reaches it.
func (p *Pool) abandon(r *request) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.claimed {
		return false
	}
	r.claimed, r.run = true, nil
	p.stats.Abandoned++
	return true
}

// begin takes r off the queue and reports whether it is still wanted.
func (p *Pool) begin(r *request) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stats.Queued--
	if r.claimed {
		<-p.room
		return false
	}
	r.claimed = true
	p.stats.Running++
	return true
}

// finish frees r's place before it answers, so that its caller finds room.
func (p *Pool) finish(r *request) {
	if p.cfg.OnDone != nil {
		p.cfg.OnDone(time.Since(r.accepted))
	}
	p.mu.Lock()
	p.stats.Running--
	p.stats.Completed++
	if r.panicked != nil {
		p.stats.Panics++
	}
	<-p.room
	p.mu.Unlock()
	if r.done != nil {
		close(r.done)
	}
}

func (p *Pool) work() {
	for r := range p.queue {
		if p.begin(r) {
			p.serve(r)
		}
	}
}

func (p *Pool) serve(r *request) {
	defer p.finish(r)
	returned := false
	defer func() {
		if returned {
			return
		}
		r.panicked = &PanicError{Pool: p.cfg.Name, Value: recover(), Stack: debug.Stack()}
		if r.panicked.Value == nil {
			// runtime.Goexit cannot be stopped, so this worker needs a successor.
			p.workers.Go(p.work)
		}
		if p.cfg.OnPanic != nil {
			p.cfg.OnPanic(r.panicked)
		} else if r.done == nil {
			slog.Error(r.panicked.Error(), "stack", string(r.panicked.Stack))
		}
	}()
	r.run()
	returned = true
}
