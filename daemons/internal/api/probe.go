package api

import (
	"context"
	"net"

	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/netapi"
)

// A door is a listener that shows whether its server comes back for more connections.
type door struct {
	net.Listener
	admitting daemon.Loop
}

func (d *door) Accept() (net.Conn, error) {
	d.admitting.End()
	conn, err := d.Listener.Accept()
	if err == nil {
		d.admitting.Begin()
	}
	return conn, err
}

// probe is for systemd's watchdog. It passes through the loops that admit callers
// and that pass events on, and the streams' publisher. It waits for no master.
func probe(d *door, f *feed, server *netapi.Server) func(context.Context) {
	return func(ctx context.Context) {
		d.admitting.Await(ctx)
		f.passing.Await(ctx)
		server.StreamStats()
	}
}
