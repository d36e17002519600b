package master

import (
	"context"
	"net"
	"net/netip"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/daemons/internal/cluster"
	"github.com/brine/brine/daemons/internal/lru"
)

// knownHosts are the master's own address and those of its minions. They go before
// strangers when a port runs short of room, and are trusted with nothing else.
type knownHosts struct {
	own     netip.Addr
	minions *lru.Cache[netip.Addr, struct{}]
}

func newKnownHosts(own net.Addr, most int) *knownHosts {
	return &knownHosts{own: hostOf(own), minions: lru.New[netip.Addr, struct{}](most, 0)}
}

func hostOf(addr net.Addr) netip.Addr { return addr.(*net.TCPAddr).AddrPort().Addr().Unmap() }

func (k *knownHosts) has(remote net.Addr) bool {
	host := hostOf(remote)
	if host == k.own || host == netip.IPv6Loopback() || host == netip.AddrFrom4([4]byte{127, 0, 0, 1}) {
		return true
	}
	_, ok := k.minions.Get(host)
	return ok
}

type peerKey struct{}

func withPeer(ctx context.Context, peer transport.Request) context.Context {
	return context.WithValue(ctx, peerKey{}, peer)
}

// vouching returns a route whose callers, having authenticated, are never
// disconnected to make room.
func (k *knownHosts) vouching(route channel.Route) channel.Route {
	handle := route.Handle
	route.Handle = func(ctx context.Context, req *channel.Request) (any, error) {
		if peer, _ := ctx.Value(peerKey{}).(transport.Request); peer.Vouch() {
			k.minions.Put(hostOf(peer.Remote), struct{}{}, 0)
		}
		return handle(ctx, req)
	}
	return route
}

// A hostNoter learns a minion's address from its sign-in, since its next request
// may already be large, and an idle one makes none.
type hostNoter struct {
	channel.Registry
	hosts *knownHosts
}

func (n hostNoter) Admit(ctx context.Context, a channel.Applicant) (verdict channel.Verdict, err error) {
	// Python's minions take a failed sign-in badly, and a slow one well.
	err = cluster.Patiently(ctx, func() (err error) {
		verdict, err = n.Registry.Admit(ctx, a)
		return err
	})
	if peer, ok := ctx.Value(peerKey{}).(transport.Request); ok && err == nil && verdict == channel.Accepted {
		n.hosts.minions.Put(hostOf(peer.Remote), struct{}{}, 0)
	}
	return verdict, err
}
