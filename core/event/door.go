package event

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/brine/brine/core/internal/intake"
)

// acceptPause is how long the door stays shut after a failed accept.
const acceptPause = 100 * time.Millisecond

// A door lets listeners in from the pub socket.
//
// A listener's connect returns before it is accepted, and it may at once cause
// an event that it must not miss. So whoever is about to publish first admits
// everyone who waits; the door's own goroutine covers quiet times.
type door struct {
	server *Server
	ln     *net.UnixListener
	file   *os.File // ln again: only a file can be waited on without accepting
	raw    syscall.RawConn
	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup // its own goroutine and the listeners'
	open   atomic.Int64

	mu       sync.Mutex // held from an accept until its subscription exists
	fd       uintptr    // of file; valid until ctx ends
	admitted uint64
	retryAt  time.Time
}

func newDoor(ln *net.UnixListener, server *Server) (*door, error) {
	file, err := ln.File()
	if err != nil {
		return nil, err
	}
	d := &door{server: server, ln: ln, file: file}
	if d.raw, err = file.SyscallConn(); err == nil {
		err = d.raw.Control(func(fd uintptr) { d.fd = fd })
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	return d, nil
}

// start admits listeners as they come, until the door is closed.
func (d *door) start() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		return
	}
	d.wg.Go(func() {
		for d.raw.Read(connectionWaiting) == nil && (d.admit() || intake.Sleep(d.ctx, acceptPause)) {
		}
	})
}

// close admits nobody more. Those who are in stay until the bus ends.
func (d *door) close() {
	d.mu.Lock()
	d.cancel()
	d.mu.Unlock()
	d.ln.Close()
	d.file.Close()
}

// admit subscribes everyone who has connected, and reports whether it could.
func (d *door) admit() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.ctx.Err() == nil {
		if !connectionWaiting(d.fd) {
			return true
		}
		if time.Now().Before(d.retryAt) {
			break
		}
		if err := d.accept(); err != nil {
			d.server.log.Warn("Cannot accept an event listener", "reason", err)
			d.retryAt = time.Now().Add(acceptPause)
		}
	}
	return false
}

// accept takes one waiting connection. The caller holds mu.
func (d *door) accept() error {
	if err := d.ln.SetDeadline(time.Now().Add(acceptPause)); err != nil {
		return err
	}
	conn, err := d.ln.Accept()
	if err != nil {
		return err
	}
	if limit := d.server.cfg.MaxConnections; d.open.Load() >= int64(limit) {
		d.server.log.Warn("Refused an event listener: too many are connected", "limit", limit)
		conn.Close()
		return nil
	}
	d.admitted++
	sub, err := d.server.bus.Subscribe(fmt.Sprintf("connection %d", d.admitted), nil, func() {
		d.open.Add(-1)
		conn.Close()
	})
	if err != nil {
		conn.Close()
		return err
	}
	d.open.Add(1)
	d.wg.Go(func() {
		_ = sub.Pump(context.Background(), conn) // the bus reports drops itself
	})
	d.wg.Go(func() {
		// Listeners have nothing to say; reading shows when they hang up.
		defer sub.Close()
		for ignored := make([]byte, 64); ; {
			if _, err := conn.Read(ignored); err != nil {
				return
			}
		}
	})
	return nil
}
