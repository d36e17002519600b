// Package link turns settings into the configurations of core's sockets, so
// that every daemon and command reads them the same way.
package link

import (
	"log/slog"

	"github.com/brine/brine/core/bus"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/framing/ipc"
)

// Server returns the configuration of one of the master's ports.
func Server(c *config.Common, log *slog.Logger) (transport.ServerConfig, error) {
	tls, err := c.ServerTLS()
	return transport.ServerConfig{
		Kind: transport.Kind(c.Transport), TLS: tls, Log: log, Liveness: liveness(c),
		MaxConnections: Connections(c.MaxConnections, 2), MaxRequestBytes: c.MaxRequestSize, MaxHeldBytes: c.RequestBufferSize,
	}, err
}

// Connections returns how many connections each of a daemon's ports may take: as many
// as wanted, unless that would let them use up the descriptors that its work needs.
func Connections(wanted, ports int) int { return min(wanted, share(descriptorLimit(), ports)) }

func share(descriptors, ports int) int {
	const kept = 512
	return max(1, (descriptors-min(kept, descriptors/2))/ports)
}

// Client returns the configuration for dialling one of a master's ports.
func Client(c *config.Common, host string, port int) (transport.ClientConfig, error) {
	tls, err := c.ClientTLS(host)
	return transport.ClientConfig{Kind: transport.Kind(c.Transport), Host: host, Port: port, TLS: tls, Liveness: liveness(c)}, err
}

func liveness(c *config.Common) transport.Liveness {
	return transport.Liveness{
		StallTimeout:      c.IOProgressTimeout,
		KeepAliveIdle:     c.TCPKeepaliveIdle,
		KeepAliveInterval: c.TCPKeepaliveIntvl,
		KeepAliveCount:    c.TCPKeepaliveCnt,
	}
}

// Bus returns the limits of a publisher. onDrop is told of each subscriber cut.
func Bus(c *config.Common, onDrop func(name string, reason error)) bus.Config {
	return bus.Config{SubscriberBytes: c.IPCWriteBuffer, TotalBytes: c.IPCTotalWriteBuffer, WriteTimeout: c.IOProgressTimeout, OnDrop: onDrop}
}

// Events returns the configuration of a daemon's event sockets.
func Events(c *config.Common, pub, pull string, log *slog.Logger, onDrop func(name string, reason error)) event.Config {
	framing := ipc.Bare
	if c.IPCFraming == "prefixed" {
		framing = ipc.Prefixed
	}
	return event.Config{PubPath: pub, PullPath: pull, Framing: framing, Log: log, Bus: Bus(c, onDrop), MaxEventSize: c.MaxEventSize}
}
