// Package intake holds what every listening socket needs to stay bounded: an
// accept loop, reads that notice stalls, and a budget for bytes held.
package intake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/time/rate"
)

// Accept runs serve on a goroutine for each connection, then closes it. One
// beyond limit is closed at once. When ctx ends or ln is closed, Accept closes
// ln, ends the context that serve was given and waits for every call.
func Accept(ctx context.Context, ln net.Listener, limit int, log *Log, serve func(context.Context, net.Conn) error) error {
	return accept(ctx, ln, limit, log, new(strangers), func(ctx context.Context, conn net.Conn, _ int, done func(error)) {
		go func() { done(serve(ctx, conn)) }()
	})
}

// maxLeaving bounds the connections that were closed to make room, but whose
// sessions have yet to end.
const maxLeaving = 4096

// accept calls begin, which must not block, for each connection, with the number of
// others that are open. The connection lasts until done is called. One beyond limit
// takes the place of a stranger, if there is any.
func accept(ctx context.Context, ln net.Listener, limit int, log *Log, waiting *strangers, begin func(ctx context.Context, conn net.Conn, others int, done func(error))) error {
	var (
		wg    sync.WaitGroup
		open  atomic.Int64
		pause time.Duration
	)
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer ln.Close()
	defer OnDone(ctx, func() { ln.Close() })()
	hasRoom := func() bool {
		excess := open.Load() - int64(limit)
		if excess < 0 {
			return true
		}
		if excess >= maxLeaving {
			return false
		}
		g := waiting.takeOldest()
		if g != nil {
			log.Warn("Too many connections are open, so one that never authenticated was closed", "listener", ln.Addr(), "peer", g.Conn.RemoteAddr(), "limit", limit)
			g.Close()
		}
		return g != nil
	}
	for {
		conn, err := ln.Accept()
		switch {
		case err == nil && !hasRoom():
			log.Warn("Refused a connection: too many are open", "listener", ln.Addr(), "limit", limit)
			conn.Close()
		case err == nil:
			pause = 0
			wg.Add(1)
			begin(ctx, conn, int(open.Add(1))-1, func(err error) {
				defer wg.Done()
				open.Add(-1)
				conn.Close()
				if ctx.Err() == nil && !hungUp(err) {
					log.Warn("Dropped a connection", "listener", ln.Addr(), "peer", conn.RemoteAddr(), "reason", err)
				}
			})
		case errors.Is(err, net.ErrClosed):
			if ctx.Err() == nil {
				return fmt.Errorf("listener on %s: %w", ln.Addr(), err)
			}
			return nil
		default:
			log.Warn("Cannot accept a connection", "listener", ln.Addr(), "reason", err)
			pause = min(max(2*pause, 5*time.Millisecond), time.Second)
			if !Sleep(ctx, pause) {
				return nil
			}
		}
	}
}

// hungUp reports whether err is the ordinary end of a connection.
func hungUp(err error) bool {
	return err == nil || errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// Sleep waits for d, and reports false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// OnDone runs f when ctx ends. Once release, which is called once, has
// returned, f has either finished or will never run.
func OnDone(ctx context.Context, f func()) (release func()) {
	finished := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(finished)
		f()
	})
	return func() {
		if !stop() {
			<-finished
		}
	}
}

// Log writes warnings that peers can cause, at a bounded rate.
type Log struct {
	to      *slog.Logger
	limit   *rate.Limiter
	skipped atomic.Int64
}

// NewLog returns a Log that writes to log, or to the default logger if nil.
func NewLog(log *slog.Logger) *Log {
	if log == nil {
		log = slog.Default()
	}
	return &Log{to: log, limit: rate.NewLimiter(rate.Every(5*time.Second), 20)}
}

// Warn logs a warning, or counts it in the next one that is logged.
func (l *Log) Warn(msg string, args ...any) {
	if !l.limit.Allow() {
		l.skipped.Add(1)
		return
	}
	if n := l.skipped.Swap(0); n > 0 {
		args = append(args, "warnings_skipped", n)
	}
	l.to.Warn(msg, args...)
}
