package pyhost

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brine/brine/framing/value"
)

// session owns the children of one job.
type session struct {
	// generation counts the times that the code was to be loaded again.
	generation atomic.Int64
	ended      atomic.Bool

	mu    sync.Mutex
	crews []*crew
}

type sessionKey struct{}

func sessionOf(ctx context.Context) *session {
	if s, ok := ctx.Value(sessionKey{}).(*session); ok && !s.ended.Load() {
		return s
	}
	return nil
}

// Begin returns a context in which calls share a child, and a function that ends
// the child and waits for it. Within a session it changes nothing.
func Begin(ctx context.Context) (context.Context, func()) {
	if sessionOf(ctx) != nil {
		return ctx, func() {}
	}
	return BeginApart(ctx)
}

// BeginApart is Begin for work that must share nothing with the session around it.
func BeginApart(ctx context.Context) (context.Context, func()) {
	s := new(session)
	return context.WithValue(ctx, sessionKey{}, s), s.end
}

// Reload makes the session look for its code, and load it, again.
func Reload(ctx context.Context) {
	if s := sessionOf(ctx); s != nil {
		s.generation.Add(1)
	}
}

func (s *session) end() {
	s.mu.Lock()
	s.ended.Store(true)
	crews := s.crews
	s.mu.Unlock()
	for _, cr := range crews {
		cr.mu.Lock()
		children := cr.children
		cr.mu.Unlock()
		for _, c := range children {
			c.dismiss()
		}
	}
}

// crew is a session's children of one host, and what they have found.
type crew struct {
	host    *Host
	session *session

	mu       sync.Mutex
	children []*child
	idle     chan *child // made with the first child
	known    *knowledge
}

// crew returns the host's part of the session that ctx is in.
func (h *Host) crew(ctx context.Context) *crew {
	s := ctx.Value(sessionKey{}).(*session)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, cr := range s.crews {
		if cr.host == h {
			return cr
		}
	}
	cr := &crew{host: h, session: s}
	s.crews = append(s.crews, cr)
	return cr
}

// A turn is the time in which a child waits for an answer, and so takes requests.
type turn struct {
	child *child
	busy  sync.Mutex
}

// over waits for a request in progress, and lets no other begin.
func (t *turn) over() { t.busy.Lock() }

// request makes a request of the child that waits for this work, or else of any.
// The error is not one that the code raised; see errorOf.
func (cr *crew) request(ctx context.Context, w *World, req *value.Map) (*value.Map, error) {
	if t, ok := ctx.Value(cr).(*turn); ok && t.busy.TryLock() {
		defer t.busy.Unlock()
		return t.child.request(ctx, cr, w, req)
	}
	c, err := cr.take(ctx, w)
	if err != nil {
		return nil, err
	}
	defer cr.release(c)
	c.spent.Store(0)
	return c.request(ctx, cr, w, req)
}

// take returns an idle child or a new one.
func (cr *crew) take(ctx context.Context, w *World) (*child, error) {
	h := cr.host
	cr.mu.Lock()
	if cr.idle == nil {
		cr.idle = make(chan *child, cap(h.slots))
	}
	cr.mu.Unlock()
	late := time.NewTimer(h.cfg.PythonTimeout)
	defer late.Stop()
	for ctx.Err() == nil {
		var c *child
		select {
		case c = <-cr.idle:
		default:
			select {
			case c = <-cr.idle:
			case h.slots <- struct{}{}:
				return cr.start(w)
			case <-late.C:
				return nil, fmt.Errorf("all %d Python processes that python_max_children allows stayed busy for python_timeout", cap(h.slots))
			case <-ctx.Done():
			}
		}
		if c != nil && c.alive() {
			return c, nil
		}
	}
	return nil, context.Cause(ctx)
}

func (cr *crew) start(w *World) (*child, error) {
	cr.mu.Lock()
	defer cr.mu.Unlock()
	if cr.session.ended.Load() {
		<-cr.host.slots
		return nil, errors.New("the job has ended")
	}
	c, err := cr.host.start(w)
	if err == nil {
		cr.children = append(slices.DeleteFunc(cr.children, func(c *child) bool { return !c.alive() }), c)
	}
	return c, err
}

func (cr *crew) release(c *child) {
	if !c.alive() {
		return
	}
	select {
	case cr.idle <- c:
	default: // the queue is full of children that died while idle
		c.dismiss()
	}
}
