package master

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/daemons/internal/link"
)

type portState struct {
	requestListener, publishListener net.Listener
	portConfig                       transport.ServerConfig
	subscribers                      *transport.PublishServer
	knownHosts                       *knownHosts
}

func (m *master) bindPorts(ctx context.Context) (err error) {
	if m.portConfig, err = link.Server(&m.cfg.Common, m.log); err != nil {
		return err
	}
	if m.requestListener, err = m.bind(ctx, "ret_port", m.cfg.RetPort); err != nil {
		return err
	}
	m.knownHosts = newKnownHosts(m.requestListener.Addr(), m.portConfig.MaxConnections)
	m.portConfig.Known = m.knownHosts.has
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
	m.subscribers, err = transport.NewPublishServer(transport.PublishConfig{
		ServerConfig: m.portConfig,
		Bus:          link.Bus(&m.cfg.Common, m.reclaimer.OnDrop),
		Filtering:    m.cfg.ZMQFiltering,
		Identify:     m.channel.Identify,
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
		m.sealed[cmd] = m.knownHosts.vouching(route)
	}
	m.scope.Go("request port", func(ctx context.Context) error {
		return transport.ServeRequests(ctx, m.requestListener, cfg, func(ctx context.Context, req transport.Request) []byte {
			return m.handle(withPeer(ctx, req), req.Payload, req.Remote.String())
		})
	})
	return nil
}
