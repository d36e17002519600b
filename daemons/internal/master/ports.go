package master

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/daemons/internal/link"
	"github.com/brine/brine/daemons/internal/lru"
)

type portState struct {
	requestListener, publishListener net.Listener
	portConfig                       transport.ServerConfig
	subscribers                      *transport.PublishServer
	minionHosts                      *lru.Cache[netip.Addr, struct{}] // from which minions have authenticated
}

func (m *master) bindPorts(ctx context.Context) (err error) {
	if m.portConfig, err = link.Server(&m.cfg.Common, m.log); err != nil {
		return err
	}
	if m.requestListener, err = m.bind(ctx, "ret_port", m.cfg.RetPort); err != nil {
		return err
	}
	m.publishListener, err = m.bind(ctx, "publish_port", m.cfg.PublishPort)
	return err
}

func (m *master) bind(ctx context.Context, setting string, port int) (net.Listener, error) {
	host, network := strings.Trim(m.cfg.Interface, "[]"), "tcp"
	if host == "0.0.0.0" && !m.cfg.IPv6 {
		network = "tcp4" // Go would otherwise take this address to include IPv6
	}
	ln, err := new(net.ListenConfig).Listen(ctx, network, net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return nil, &daemon.ExitError{Code: daemon.ExitPortsInUse, Err: fmt.Errorf("cannot open %s; is another master running? %w", setting, err)}
	}
	m.scope.Defer(func() { _ = ln.Close() }) // a second close, unless start-up failed
	return ln, nil
}

func (m *master) startPublishPort(context.Context) (err error) {
	m.minionHosts = lru.New[netip.Addr, struct{}](m.portConfig.MaxConnections, 0)
	m.subscribers, err = transport.NewPublishServer(transport.PublishConfig{
		ServerConfig: m.portConfig,
		Bus:          link.Bus(&m.cfg.Common, m.reclaimer.OnDrop),
		Filtering:    m.cfg.ZMQFiltering,
		Identify:     m.channel.Identify,
		Known: func(remote net.Addr) bool {
			_, ok := m.minionHosts.Get(hostOf(remote))
			return ok
		},
	})
	if err != nil {
		return err
	}
	m.scope.Go("publish port", func(ctx context.Context) error { return m.subscribers.Serve(ctx, m.publishListener) })
	return nil
}

func (m *master) startRequestPort(context.Context) error {
	cfg := m.portConfig
	cfg.Slow = channel.IsSignIn
	for cmd, route := range m.sealed {
		m.sealed[cmd] = m.vouching(route)
	}
	m.scope.Go("request port", func(ctx context.Context) error {
		return transport.ServeRequests(ctx, m.requestListener, cfg, func(ctx context.Context, req transport.Request) []byte {
			return m.handle(context.WithValue(ctx, peerKey{}, req), req.Payload, req.Remote.String())
		})
	})
	return nil
}

type peerKey struct{}

// vouching returns a route whose callers, having authenticated, are never
// disconnected to make room.
func (m *master) vouching(route channel.Route) channel.Route {
	handle := route.Handle
	route.Handle = func(ctx context.Context, req *channel.Request) (any, error) {
		if peer, _ := ctx.Value(peerKey{}).(transport.Request); peer.Vouch() && m.portConfig.Kind == transport.ZeroMQ {
			m.minionHosts.Put(hostOf(peer.Remote), struct{}{}, 0)
		}
		return handle(ctx, req)
	}
	return route
}

func hostOf(remote net.Addr) netip.Addr { return remote.(*net.TCPAddr).AddrPort().Addr().Unmap() }
