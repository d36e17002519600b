package transport

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/brine/brine/core/internal/intake"
)

// Every error of [Client.Request] wraps one of these, and also its cause.
var (
	// ErrNotSent means that the master cannot have seen the request.
	ErrNotSent = errors.New("the request was not sent")
	// ErrNoReply means that the master may have acted on the request.
	ErrNoReply = errors.New("the request got no reply")
)

// ErrClosed reports the use of a Client or Subscription that has been closed.
var ErrClosed = errors.New("the connection to the master is closed")

// A link is a connection that carries one request at a time.
type link interface {
	// roundTrip returns the reply. After an error the link is only closed.
	roundTrip(ctx context.Context, payload []byte) ([]byte, error)
	// usable reports whether an idle link is still connected.
	usable() bool
	close()
}

type idleLink struct {
	link
	since time.Time
}

// A Client sends requests to a master, over a few connections that it makes
// when they are needed. It is safe for concurrent use.
type Client struct {
	cfg     ClientConfig
	invalid error         // what is wrong with cfg
	slots   chan struct{} // one for each request that has, or is making, a link
	ctx     context.Context
	cancel  context.CancelFunc
	wg      sync.WaitGroup // requests, and the trimmer
	release func()

	mu       sync.Mutex
	idle     []idleLink // oldest first
	trimming bool
}

// NewClient returns a client, without connecting. A fault in cfg is reported by
// each request.
func NewClient(cfg ClientConfig) *Client {
	invalid := cfg.prepare()
	c := &Client{cfg: cfg, invalid: invalid, slots: make(chan struct{}, cfg.MaxConnections)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	holdZMQ()
	c.release = sync.OnceFunc(releaseZMQ)
	return c
}

// Request sends a packed payload once and returns the packed reply. It fails as
// soon as ctx ends or the connection is refused or lost.
func (c *Client) Request(ctx context.Context, payload []byte) ([]byte, error) {
	if err := c.enter(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	defer c.wg.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer intake.OnDone(c.ctx, cancel)()

	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
	}
	l, err := c.take(ctx)
	if err != nil {
		return nil, c.failure(ctx, ErrNotSent, err)
	}
	reply, err := l.roundTrip(ctx, payload)
	if err != nil {
		l.close()
		return nil, c.failure(ctx, ErrNoReply, err)
	}
	c.put(l)
	return reply, nil
}

// Close fails the requests in flight, closes every connection and waits for
// all of that. It may be called more than once.
func (c *Client) Close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.wg.Wait()
	c.CloseIdle()
	c.release()
}

// CloseIdle closes the connections that carry no request. They send no heartbeats,
// so it is for a caller who has other reason to think that the master has gone.
func (c *Client) CloseIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.idle {
		l.close()
	}
	c.idle = nil
}

func (c *Client) enter() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return ErrClosed
	}
	if c.invalid == nil {
		c.wg.Add(1)
	}
	return c.invalid
}

func (c *Client) failure(ctx context.Context, class, cause error) error {
	if c.ctx.Err() != nil {
		cause = ErrClosed
	} else if ctx.Err() != nil && !errors.Is(cause, ctx.Err()) {
		cause = ctx.Err()
	}
	return fmt.Errorf("%w: %w", class, cause)
}

// take returns the link that was used last, or else a new one.
func (c *Client) take(ctx context.Context) (link, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for l := c.pop(); l != nil; l = c.pop() {
		if l.usable() {
			return l, nil
		}
		l.close()
	}
	return dial(ctx, &c.cfg, func(ctx context.Context, addr netip.AddrPort) (link, error) {
		if c.cfg.Kind == ZeroMQ {
			return dialZMQRequests(ctx, &c.cfg, addr)
		}
		return dialTCP(ctx, &c.cfg, addr)
	})
}

func (c *Client) pop() link {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := len(c.idle) - 1
	if last < 0 {
		return nil
	}
	l := c.idle[last].link
	c.idle[last], c.idle = idleLink{}, c.idle[:last]
	return l
}

func (c *Client) put(l link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, idleLink{l, time.Now()})
	if len(c.idle) > 1 && !c.trimming {
		c.trimming = true
		c.wg.Go(func() {
			for intake.Sleep(c.ctx, c.cfg.SpareTimeout) && c.trim() {
			}
		})
	}
}

// trim closes spare links that have long been idle, so that one busy moment on
// each minion does not multiply the master's connections. It reports whether
// any spare is left.
func (c *Client) trim() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.idle) > 1 && time.Since(c.idle[0].since) >= c.cfg.SpareTimeout {
		c.idle[0].close()
		c.idle[0], c.idle = idleLink{}, c.idle[1:]
	}
	c.trimming = len(c.idle) > 1
	return c.trimming
}
