package transport

import (
	"context"
	"crypto/sha1"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/zmtp"
)

const (
	// writeChunk is how much of a write counts as progress.
	writeChunk = 64 << 10
	// joinedBody is the largest body that is copied behind its header, so that
	// under TLS they share a record.
	joinedBody = 8 << 10
)

// Salt's TCP protocol has no heartbeat, so a Brine subscriber asks for one with
// this frame, which Python's master ignores and Brine's sends back.
const (
	heartbeatHead = "\x81\xa9heartbeat\xc3" // {heartbeat: true}
	heartbeatBody = "\x81\xa3enc\xa5clear"  // {enc: clear}
)

// The topics of zmq_filtering, besides each minion's own.
const (
	broadcastTopic = "broadcast"
	syndicTopic    = "syndic"
)

func topicOf(id string) string {
	sum := sha1.Sum([]byte(id))
	return hex.EncodeToString(sum[:])
}

// keepAlive has the kernel give up on a peer that has vanished.
func keepAlive(conn net.Conn, l *Liveness) error {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return nil
	}
	return errors.Join(
		tcp.SetKeepAliveConfig(net.KeepAliveConfig{
			Enable: true, Idle: l.KeepAliveIdle, Interval: l.KeepAliveInterval, Count: l.KeepAliveCount,
		}),
		limitRetransmission(tcp, l.deadAfter()),
	)
}

// secure readies an accepted connection, and returns the one to talk through.
// Close raw, not the result: closing TLS can block.
func (c *ServerConfig) secure(ctx context.Context, raw net.Conn) (net.Conn, error) {
	if err := keepAlive(raw, &c.Liveness); err != nil || c.TLS == nil {
		return raw, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.StallTimeout)
	defer cancel()
	conn := tls.Server(raw, c.TLS)
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return conn, nil
}

// greet does all of a ZMTP handshake but the sending of our READY.
func greet(ctx context.Context, conn net.Conn, r *zmtp.Reader, stall time.Duration, peerTypes ...string) (zmtp.Greeting, error) {
	if err := write(ctx, conn, stall, zmtp.AppendGreeting(nil), nil); err != nil {
		return zmtp.Greeting{}, err
	}
	greeting, err := r.Greeting()
	if err != nil {
		return greeting, err
	}
	m, err := r.Next()
	if err != nil {
		return greeting, err
	}
	peerType, err := m.Ready()
	if err == nil && !slices.Contains(peerTypes, peerType) {
		err = fmt.Errorf("%w: a %q socket cannot use this port", zmtp.ErrProtocol, peerType)
	}
	return greeting, err
}

// write writes header, to which it may append, and body. Each chunk has the
// stall time to itself. To interrupt it, end ctx and then expire the deadline.
func write(ctx context.Context, conn net.Conn, stall time.Duration, header []byte, body pack.Raw) error {
	if len(body) <= joinedBody {
		header, body = append(header, body...), nil
	}
	for len(header)+len(body) > 0 {
		if err := conn.SetWriteDeadline(time.Now().Add(stall)); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		h := min(len(header), writeChunk)
		b := min(len(body), writeChunk-h)
		chunk := slices.DeleteFunc(net.Buffers{header[:h], body[:b]}, func(part []byte) bool { return len(part) == 0 })
		if _, err := chunk.WriteTo(conn); err != nil {
			return err
		}
		header, body = header[h:], body[b:]
	}
	return nil
}
