package transport

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/brine/brine/core/internal/intake"
	"github.com/brine/brine/framing/ipc"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

var (
	errHungUp = errors.New("the master closed the connection")
	errNotTCP = errors.New("the peer does not speak Salt's TCP protocol; check that transport is the same on both sides")
)

// A tcpLink is a client's connection to either port on the TCP transport.
type tcpLink struct {
	cfg  *ClientConfig
	raw  *net.TCPConn
	conn net.Conn // raw, or TLS over it
	mid  int64    // of the last request
}

func dialTCP(ctx context.Context, cfg *ClientConfig, addr netip.AddrPort) (*tcpLink, error) {
	var source netip.AddrPort
	if cfg.SourceIP.IsValid() {
		source = netip.AddrPortFrom(cfg.SourceIP, 0)
	}
	raw, err := new(net.Dialer).DialTCP(ctx, "tcp", source, addr)
	if err != nil {
		return nil, err
	}
	l := &tcpLink{cfg: cfg, raw: raw, conn: raw}
	if err = keepAlive(raw, &cfg.Liveness); err == nil && cfg.TLS != nil {
		secure := cfg.TLS.Clone()
		if secure.ServerName == "" {
			secure.ServerName = strings.Trim(cfg.Host, "[]")
		}
		conn := tls.Client(raw, secure)
		l.conn, err = conn, conn.HandshakeContext(ctx)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *tcpLink) close() { l.raw.Close() }

// usable takes any byte for bad news too: on an idle link it is TLS's goodbye.
func (l *tcpLink) usable() bool {
	var waiting, closed bool
	raw, err := l.raw.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { waiting, closed = peek(fd) })
	}
	return err == nil && !waiting && !closed
}

func (l *tcpLink) send(ctx context.Context, head, body []byte) error {
	// Setting a deadline fails only on a closed connection, which blocks nobody.
	defer intake.OnDone(ctx, func() { _ = l.conn.SetWriteDeadline(intake.Past) })()
	return write(ctx, l.conn, l.cfg.StallTimeout, ipc.AppendHeader(nil, ipc.Bare, head, len(body)), body)
}

// frames returns a reader of the frames in from, which reads src.
func (l *tcpLink) frames(from io.Reader, src *intake.Source) *ipc.Reader {
	r := ipc.NewReader(from, ipc.Options{MaxBytes: l.cfg.MaxBytes, IdleBytes: 2 << 10})
	src.Begun = r.Begun
	return r
}

func (l *tcpLink) roundTrip(ctx context.Context, payload []byte) ([]byte, error) {
	l.mid++
	head, err := pack.Encode(value.NewMap("mid", l.mid))
	if err != nil {
		return nil, err
	}
	if err := l.send(ctx, head, payload); err != nil {
		return nil, err
	}
	src := intake.NewSource(ctx, l.conn, l.cfg.StallTimeout)
	defer src.Close()
	f, err := l.frames(src, src).Next()
	if err != nil {
		return nil, explain(err)
	}
	if !bytes.Equal(f.Head.Field("mid"), pack.Raw(head).Field("mid")) {
		return nil, errors.New("the master answered another request")
	}
	return f.Body, nil
}

func dialTCPFeed(ctx context.Context, cfg *ClientConfig, addr netip.AddrPort, hello []byte) (feed, error) {
	l, err := dialTCP(ctx, cfg, addr)
	if err != nil {
		return nil, err
	}
	if len(hello) > 0 {
		err = l.send(ctx, nil, hello)
	}
	if err == nil {
		err = l.ping(ctx)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *tcpLink) ping(ctx context.Context) error {
	return l.send(ctx, []byte(heartbeatHead), []byte(heartbeatBody))
}

// run expects heartbeats only of a master that has answered the first one. Any
// other is left to TCP keepalive. A heartbeat that is no echo is the master's
// own, and is answered.
func (l *tcpLink) run(ctx context.Context, confirm func(), deliver func([]byte) error) error {
	src := &beating{Source: intake.NewSource(ctx, l.conn, l.cfg.StallTimeout), last: time.Now()}
	defer src.Close()
	r := l.frames(src, src.Source)
	src.Interval, src.Timeout = l.cfg.HeartbeatInterval, l.cfg.HeartbeatTimeout
	unechoed := 1 // dialTCPFeed sent it
	ping := func() error {
		unechoed, src.last = unechoed+1, time.Now()
		return l.ping(ctx)
	}
	for {
		f, err := r.Next()
		if err != nil {
			return explain(err)
		}
		if string(f.Head) == heartbeatHead {
			confirm() // the master has read the hello, which came first
			if src.Ping = ping; unechoed > 0 {
				unechoed--
			} else if err := ping(); err != nil {
				return err
			}
			continue
		}
		// 3006 sends the envelope itself, and 3008 sends it packed into bytes.
		envelope, packed := f.Body.Bytes()
		if !packed {
			envelope = f.Body
		}
		if err := deliver(envelope); err != nil {
			return err
		}
	}
}

// beating is a source that also pings while it is receiving. Behind a long backlog
// the master's own ping would come too late to be answered.
type beating struct {
	*intake.Source
	last time.Time // of a ping
}

func (b *beating) Read(p []byte) (int, error) {
	if b.Ping != nil && time.Since(b.last) >= b.Interval {
		if err := b.Ping(); err != nil {
			return 0, err
		}
	}
	return b.Source.Read(p)
}

func explain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errHungUp
	}
	if errors.Is(err, ipc.ErrNotFrame) {
		return errNotTCP
	}
	return err
}
