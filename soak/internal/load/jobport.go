package load

import (
	"context"
	"io"
	"net"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/framing/zmtp"
)

// pastHandshake is more than a master sends before a job.
const pastHandshake = 2000

// Overhear subscribes to a master's job port, and returns the connection in the
// middle of a large job that somebody else publishes.
func Overhear(ctx context.Context, m *fleet.Master) (*net.TCPConn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", fleet.Addr(m.PublishPort))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if m.Transport == fleet.ZeroMQ {
		const everything = 1 // a subscription with an empty topic
		hello := zmtp.AppendReady(zmtp.AppendGreeting(nil), "SUB")
		_, err = conn.Write(append(zmtp.AppendHeader(hello, 1, false), everything))
	}
	if err == nil {
		_, err = io.ReadFull(conn, make([]byte, pastHandshake))
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}
