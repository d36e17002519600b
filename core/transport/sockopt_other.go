//go:build !linux

package transport

import (
	"net"
	"time"
)

// limitRetransmission leaves the system's own limit: the option is Linux's.
func limitRetransmission(*net.TCPConn, time.Duration) error { return nil }
