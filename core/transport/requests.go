package transport

import (
	"context"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"github.com/brine/brine/core/internal/intake"
	"github.com/brine/brine/core/scratch"
	"github.com/brine/brine/framing/ipc"
	"github.com/brine/brine/framing/zmtp"
)

const (
	packedNil       = "\xc0"
	packedEmptyText = "\xa0" // Salt's reply when a handler fails

	// lingerTime is how long a peer has to take its last reply at shutdown.
	lingerTime = time.Second

	// requestWeight is the memory that each byte of a request is charged. A handler
	// makes copies, and the heap doubles between collections.
	requestWeight = 3
)

// A Request is one message to the master's request port.
type Request struct {
	Payload []byte // the handler's to keep; on ZeroMQ it need not be msgpack
	Remote  net.Addr

	guest *intake.Guest
}

// Vouch says that the peer has authenticated, and reports whether that is news. At
// MaxConnections, a new connection takes the place of the one that has been
// longest without a request, among those that nobody has vouched for.
func (r Request) Vouch() bool { return r.guest != nil && r.guest.Vouch() }

// A Handler returns the packed reply to a request; an empty one is sent as nil.
// It runs on a goroutine of its own. Its context ends when the peer hangs up,
// or when shutdown has waited DrainTimeout for it. The context carries a
// [scratch.Loan] that lasts until the reply has been written.
type Handler func(ctx context.Context, req Request) []byte

type requestServer struct {
	cfg    ServerConfig
	handle Handler
	log    *intake.Log
	budget *intake.Budget
	unread backlog
	slow   turns
}

// ServeRequests answers requests on ln until ctx ends, and closes ln. It then
// reads no more, lets running handlers finish and writes their replies, and
// returns nil once everything it started has ended.
func ServeRequests(ctx context.Context, ln net.Listener, cfg ServerConfig, handle Handler) error {
	if err := cfg.prepare(); err != nil {
		ln.Close()
		return err
	}
	s := &requestServer{
		cfg: cfg, handle: handle, log: intake.NewLog(cfg.Log),
		budget: intake.NewBudget(cfg.MaxRequestBytes+(cfg.MaxHeldBytes-cfg.MaxRequestBytes)/requestWeight, cfg.MaxRequestBytes),
		unread: backlog{limit: backlogFactor * cfg.MaxHeldBytes},
		slow:   turns{free: cfg.MaxSlow},
	}
	return intake.Host(ctx, ln, cfg.MaxConnections, intake.Parking{Crowd: cfg.crowd}, s.log, s.open)
}

// A requestConn is one peer of the request port. Its session reads, and starts and
// joins a goroutine for each request.
type requestConn struct {
	*requestServer
	guest *intake.Guest
	conn  net.Conn // the guest's, or TLS over it
	src   *intake.Source

	ctx    context.Context // of handlers; outlasts the server's while draining
	cancel context.CancelCauseFunc
	slots  chan struct{} // one for each request in flight
	wg     sync.WaitGroup

	writing sync.Mutex
}

func (s *requestServer) open(ctx context.Context, guest *intake.Guest) (intake.Session, error) {
	conn, err := s.cfg.secure(ctx, guest.Conn)
	if err != nil {
		return intake.Session{}, err
	}
	c := &requestConn{requestServer: s, guest: guest, conn: conn, slots: make(chan struct{}, s.cfg.MaxInFlight)}
	c.ctx, c.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	c.src = guest.Source(ctx, conn, s.cfg.StallTimeout)
	c.src.Claim = s.budget.Claim()
	session := intake.Session{End: func(err error) error { return c.end(ctx, err) }}
	if s.cfg.Kind == TCP {
		r := ipc.NewReader(c.src, ipc.Options{MaxBytes: c.cfg.MaxRequestBytes, Reserve: c.reserve})
		c.src.Begun = r.Begun
		session.Read = func() error { return c.readTCP(ctx, r) }
		return session, nil
	}
	r := zmtp.NewReader(c.src, zmtp.Options{MaxBytes: c.cfg.MaxRequestBytes, Reserve: c.reserve})
	if err := c.greetZMTP(ctx, r); err != nil {
		return intake.Session{}, c.end(ctx, err)
	}
	session.Read = func() error { return c.readZMTP(ctx, r) }
	return session, nil
}

func (c *requestConn) reserve(size int, large bool) error {
	return c.guest.Reserve(size, large, func() bool { return c.cfg.knows(c.conn.RemoteAddr()) })
}

func (c *requestConn) end(ctx context.Context, reason error) error {
	c.src.Claim.Release()
	if ctx.Err() != nil {
		c.drain()
	}
	c.cut(reason)
	c.wg.Wait()
	return context.Cause(c.ctx)
}

func (c *requestConn) readTCP(ctx context.Context, r *ipc.Reader) error {
	for {
		f, err := r.Next()
		if err != nil {
			return err
		}
		header := func(size int) []byte { return ipc.AppendHeader(nil, ipc.Bare, f.Head, size) }
		if err := c.start(ctx, f.Body, header); err != nil {
			return err
		}
	}
}

func (c *requestConn) greetZMTP(ctx context.Context, r *zmtp.Reader) error {
	greeting, err := greet(ctx, c.conn, r, c.cfg.StallTimeout, "REQ", "DEALER")
	if err != nil {
		return err
	}
	if err := c.send(zmtp.AppendReady(nil, "ROUTER"), nil); err != nil {
		return err
	}
	c.src.Begun = r.Begun
	if greeting.Heartbeats() {
		c.src.Interval, c.src.Timeout = c.cfg.lateBeat(), c.cfg.HeartbeatTimeout
		c.src.Ping = func() error { return c.send(zmtp.AppendPing(nil), nil) }
	}
	return nil
}

func (c *requestConn) readZMTP(ctx context.Context, r *zmtp.Reader) error {
	for {
		m, err := r.Next()
		if err != nil {
			return err
		}
		if last := len(m.Parts) - 1; last >= 0 {
			// What precedes the payload is the peer's envelope, and goes back.
			var envelope []byte
			for _, part := range m.Parts[:last] {
				envelope = append(zmtp.AppendHeader(envelope, len(part), true), part...)
			}
			err = c.start(ctx, m.Parts[last], func(size int) []byte { return zmtp.AppendHeader(envelope, size, false) })
		} else if pong := m.Pong(); pong != nil {
			err = c.send(pong, nil)
		}
		if err != nil {
			return err
		}
	}
}

// start hands a request to its own goroutine, once the connection has a slot.
func (c *requestConn) start(ctx context.Context, payload []byte, header func(size int) []byte) error {
	c.guest.Heard()
	select {
	case c.slots <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
	claim := c.src.Claim
	c.src.Claim = c.budget.Claim()
	c.wg.Add(1)
	run := func(leave func()) {
		defer c.wg.Done()
		defer func() { <-c.slots }()
		defer claim.Release()
		var loan scratch.Loan
		defer loan.End()
		reply := c.answer(scratch.With(c.ctx, &loan), payload)
		leave() // now, since a peer may never read its reply
		if len(reply) == 0 {
			reply = []byte(packedNil)
		}
		defer c.unread.add(len(reply), c.cut)()
		defer claim.Watch(c.cfg.StallTimeout, func() { c.cut(intake.ErrHogging) })()
		if err := c.send(header(len(reply)), reply); err != nil {
			c.cut(fmt.Errorf("writing a reply: %w", err))
		}
	}
	if c.cfg.Slow != nil && c.cfg.Slow(payload) {
		c.slow.start(c.ctx, run)
	} else {
		go run(func() {})
	}
	return nil
}

func (c *requestConn) answer(ctx context.Context, payload []byte) (reply []byte) {
	defer func() {
		if cause := recover(); cause != nil {
			c.log.Warn("A request handler panicked", "panic", cause, "stack", string(debug.Stack()))
			reply = []byte(packedEmptyText)
		}
	}()
	return c.handle(ctx, Request{Payload: payload, Remote: c.conn.RemoteAddr(), guest: c.guest})
}

func (c *requestConn) send(header, body []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return write(c.ctx, c.conn, c.cfg.StallTimeout, header, body)
}

// cut ends the connection and its handlers' context. The first reason stays.
func (c *requestConn) cut(reason error) {
	c.cancel(reason)
	c.guest.Close()
}

// drain gives the requests in flight DrainTimeout to be answered.
//
// It discards input meanwhile, to notice a hang-up, and then lets the peer close
// first: closing with bytes unread resets the connection, which can destroy a
// reply that is still on its way.
func (c *requestConn) drain() {
	raw := c.guest.Conn
	if len(c.slots) == 0 || raw.SetReadDeadline(time.Now().Add(c.cfg.DrainTimeout)) != nil {
		return
	}
	var closer sync.WaitGroup
	defer closer.Wait()
	closer.Go(func() {
		c.wg.Wait()
		tcp, ok := raw.(*net.TCPConn)
		if !ok || tcp.CloseWrite() != nil || tcp.SetReadDeadline(time.Now().Add(lingerTime)) != nil {
			c.guest.Close()
		}
	})
	_, err := io.Copy(io.Discard, struct{ io.Reader }{raw})
	c.cut(err)
}
