package load

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/core/transport"
)

// An Outage stands in for a master that is not running, and fails each sign-in.
// Each of its methods returns after so many attempts.
type Outage struct{ Master *fleet.Master }

// Reset takes each sign-in, and then resets its connection.
func (o Outage) Reset(ctx context.Context, attempts int) error {
	return o.standIn(ctx, attempts, func(conn *net.TCPConn) {
		_ = conn.SetLinger(0) // fails only if the minion has hung up first
		conn.Close()
	})
}

// Drop takes each sign-in, says nothing for so long, and closes its connection.
func (o Outage) Drop(ctx context.Context, attempts int, silence time.Duration) error {
	return o.standIn(ctx, attempts, func(conn *net.TCPConn) {
		SleepUntil(ctx, time.Now().Add(silence))
		conn.Close()
	})
}

// standIn listens on the master's request port, and gives answer the connection of each request.
func (o Outage) standIn(ctx context.Context, attempts int, answer func(*net.TCPConn)) error {
	// A child that is being started holds the last listener until it has become its program.
	var inner net.Listener
	err := fleet.Wait(ctx, "the master's port", func(context.Context) (err error) {
		inner, err = net.Listen("tcp", fleet.Addr(o.Master.RetPort))
		return err
	})
	if err != nil {
		return err
	}
	serving, stop := context.WithCancel(ctx)
	defer stop()
	listener := &keepingListener{Listener: inner}
	var seen atomic.Int64
	cfg := transport.ServerConfig{Kind: transport.Kind(o.Master.Transport), Log: slog.New(slog.DiscardHandler)}
	err = transport.ServeRequests(serving, listener, cfg, func(ctx context.Context, req transport.Request) []byte {
		if conn, ok := listener.conns.Load(req.Remote.String()); ok {
			answer(conn.(*net.TCPConn))
		}
		<-ctx.Done()
		if seen.Add(1) == int64(attempts) {
			stop()
		}
		return nil
	})
	if n := seen.Load(); n < int64(attempts) {
		err = errors.Join(fmt.Errorf("the minion tried %d times, not %d", n, attempts), err)
	}
	return err
}

// A keepingListener remembers its connections by their peers' addresses.
type keepingListener struct {
	net.Listener
	conns sync.Map
}

func (l *keepingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.conns.Store(conn.RemoteAddr().String(), conn)
	}
	return conn, err
}
