package netapi

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// spareConnections may be open beyond the limit, only to be told of it.
	spareConnections = 64
	// writeStep is how much of a response counts as progress.
	writeStep = 64 << 10
)

// A conn is a caller's connection. It lies above TLS, so that it can answer for
// the HTTP server where that would hang up in silence.
type conn struct {
	net.Conn
	raw   net.Conn // below TLS; closing it never blocks
	s     *Server
	spare bool

	busy  atomic.Bool // a request's headers are in, and it has not been answered
	begun atomic.Bool // some of the next request has been read

	resting *list.Element // its place in connSet.resting, under that lock
}

type connKey struct{}

// connOf returns a request's connection, or nil if another server accepted it.
func connOf(ctx context.Context) *conn {
	c, _ := ctx.Value(connKey{}).(*conn)
	return c
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	switch {
	case c.busy.Load():
	case n > 0:
		c.begun.Store(true)
	case errors.Is(err, os.ErrDeadlineExceeded) && c.begun.Load():
		c.refuse(c.Conn, http.StatusRequestTimeout, fmt.Sprintf("The headers took longer than header_timeout, %v.", c.s.cfg.HeaderTimeout))
	default:
		if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
			c.refuse(c.raw, http.StatusBadRequest, "This port speaks HTTPS, not plain HTTP.")
		}
	}
	return n, err
}

// refuse answers and hangs up. A caller that does not take the answer goes without.
func (c *conn) refuse(to net.Conn, status int, message string) {
	if to.SetWriteDeadline(time.Now().Add(time.Second)) == nil {
		fmt.Fprintf(to, "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s",
			status, http.StatusText(status), len(message), message)
	}
	c.cut()
}

// Write gives up on a caller that has stopped reading, however long p is.
func (c *conn) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		if err = c.SetWriteDeadline(time.Now().Add(c.s.cfg.Bus.WriteTimeout)); err == nil {
			var step int
			step, err = c.Conn.Write(p[n:min(n+writeStep, len(p))])
			n += step
		}
	}
	if err != nil {
		c.cut()
	}
	return n, err
}

// CloseWrite lets the HTTP server deliver a refusal to a caller that is still sending.
func (c *conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

func (c *conn) Close() error {
	defer c.s.conns.remove(c)
	return c.Conn.Close()
}

func (c *conn) cut() { c.raw.Close() }

type listener struct {
	net.Listener
	s *Server
}

func (l listener) Accept() (net.Conn, error) {
	for {
		raw, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := &conn{Conn: raw, raw: raw, s: l.s}
		if l.s.cfg.TLS != nil {
			c.Conn = tls.Server(raw, l.s.cfg.TLS)
		}
		if l.s.conns.admit(c) {
			return c, nil
		}
		c.cut()
	}
}

// A connSet bounds the open connections.
type connSet struct {
	limit int

	mu      sync.Mutex
	all     map[*conn]struct{}
	resting list.List // those that owe a request or its body, the longest first
}

// admit makes room at the cost of the connection that has rested longest, so
// that idle and slow callers cannot keep others out.
func (s *connSet) admit(c *conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if oldest := s.resting.Front(); len(s.all) >= s.limit && oldest != nil {
		old := oldest.Value.(*conn)
		s.forget(old)
		old.cut()
	}
	if len(s.all) >= s.limit+spareConnections {
		return false
	}
	if s.all == nil {
		s.all = map[*conn]struct{}{}
	}
	if c.spare = len(s.all) >= s.limit; !c.spare {
		c.resting = s.resting.PushBack(c)
	}
	s.all[c] = struct{}{}
	return true
}

func (s *connSet) setBusy(c *conn, busy bool) {
	c.busy.Store(busy)
	c.begun.Store(false)
	s.setResting(c, !busy)
}

// setResting says whether c may be closed to make room.
func (s *connSet) setResting(c *conn, resting bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wake(c)
	if _, open := s.all[c]; open && resting {
		c.resting = s.resting.PushBack(c)
	}
}

func (s *connSet) remove(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget(c)
}

func (s *connSet) forget(c *conn) {
	s.wake(c)
	delete(s.all, c)
}

func (s *connSet) wake(c *conn) {
	if c.resting != nil {
		s.resting.Remove(c.resting)
		c.resting = nil
	}
}

func (s *connSet) cutAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.all {
		c.cut()
	}
}

func (s *connSet) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.all)
}
