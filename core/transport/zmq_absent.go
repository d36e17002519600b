//go:build !cgo || !unix

package transport

import (
	"context"
	"errors"
	"net/netip"
)

var errNoZMQ = errors.New("this build has no libzmq, which needs cgo and a Unix system: use the tcp transport")

func holdZMQ()    {}
func releaseZMQ() {}

func dialZMQRequests(context.Context, *ClientConfig, netip.AddrPort) (link, error) {
	return nil, errNoZMQ
}

func dialZMQFeed(context.Context, *ClientConfig, netip.AddrPort, SubscribeOptions) (feed, error) {
	return nil, errNoZMQ
}
