package fleet

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"strings"
)

// balancing is the configuration in docs/cluster.md, less its addresses.
const balancing = `global
  maxconn 8000
defaults
  mode tcp
  balance leastconn
  option redispatch 1
  option tcpka
  option httpchk GET /readyz
  timeout connect 2s
  timeout client 24d
  timeout server 24d
  default-server check inter 1s rise 1 fall 15 on-marked-down shutdown-sessions
`

// Behind moves masters that have yet to start to addresses of their own, all with the
// first one's ports. It returns a stand-in for them with the address that that had,
// for minions, and for Balance.
func Behind(masters ...*Master) (*Master, error) {
	front := *masters[0]
	for i, m := range masters {
		if err := m.ListenAt(fmt.Sprint("127.0.9.", i+1), front.PublishPort, front.RetPort); err != nil {
			return nil, err
		}
	}
	return &front, nil
}

// Balance starts HAProxy at the front of monitored masters that have been started.
func (f *Fleet) Balance(ctx context.Context, front *Master, masters ...*Master) error {
	var text strings.Builder
	text.WriteString(balancing)
	for _, port := range []int{front.PublishPort, front.RetPort} {
		fmt.Fprintf(&text, "listen port%d\n  bind %s\n", port, Addr(port))
		for i, m := range masters {
			host, monitor, _ := net.SplitHostPort(m.MonitorAddr()) // HAProxy objects if there is none
			fmt.Fprintf(&text, "  server m%d %s:%d addr %s port %s\n", i, m.Host, port, host, monitor)
		}
	}
	path := filepath.Join(f.Root, "haproxy.cfg")
	if err := WriteFile(path, text.String()); err != nil {
		return err
	}
	if _, err := f.output(ctx, Command{Path: "/usr/sbin/haproxy", Args: []string{"-c", "-f", path}}); err != nil {
		return err
	}
	if _, err := f.Start(Command{Path: "/usr/sbin/haproxy", Args: []string{"-db", "-f", path}}, nil, nil); err != nil {
		return err
	}
	return Wait(ctx, "HAProxy to listen", func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", Addr(front.RetPort))
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
