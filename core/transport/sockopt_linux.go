package transport

import (
	"errors"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// limitRetransmission covers what keepalive does not: a peer that vanishes
// while data is on its way to it.
func limitRetransmission(conn *net.TCPConn, limit time.Duration) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var setErr error
	err = raw.Control(func(fd uintptr) {
		setErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
	})
	return errors.Join(err, setErr)
}
