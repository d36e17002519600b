package fleet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Master is a salt-master.
type Master struct {
	*Daemon
	Transport            Transport
	PublishPort, RetPort int
	Host                 string // the address on which it listens
	FileRoot, PillarRoot string // of the base environment
}

// Master configures a master that accepts every key, and does not start it.
// Settings replace the fleet's defaults key by key.
func (f *Fleet) Master(impl Impl, transport Transport, settings Config) (*Master, error) {
	publish, publishErr := f.Port()
	ret, retErr := f.Port()
	if err := errors.Join(publishErr, retErr); err != nil {
		return nil, err
	}
	srv := filepath.Join(f.Root, fmt.Sprint("srv", ret))
	m := &Master{
		Transport: transport, Host: loopback, PublishPort: publish, RetPort: ret,
		FileRoot: filepath.Join(srv, "salt"), PillarRoot: filepath.Join(srv, "pillar"),
	}
	// Python 3008 serves no pillar over TLS with its worker pools on, and
	// nothing over ZeroMQ with them off.
	pools := Config{}
	if transport == TLS {
		pools["worker_pools_enabled"] = false
	}
	var err error
	m.Daemon, err = f.newDaemon(impl, "master", Addr(ret), transport, Config{
		"id":           "master",
		"interface":    loopback,
		"publish_port": publish,
		"ret_port":     ret,
		"auto_accept":  true,
		"file_roots":   Config{"base": []string{m.FileRoot}},
		"pillar_roots": Config{"base": []string{m.PillarRoot}},
		// Each Python worker is a process that loads all of Salt. Python
		// raises fewer than three to three when peer publishing is on.
		"worker_threads": 2,
	}, pools, settings)
	if err != nil {
		return nil, err
	}
	return m, errors.Join(os.MkdirAll(m.FileRoot, 0o755), os.MkdirAll(m.PillarRoot, 0o755))
}

// ListenAt sets the master's loopback address and ports, for its next start.
func (m *Master) ListenAt(host string, publishPort, retPort int) error {
	m.Host, m.PublishPort, m.RetPort = host, publishPort, retPort
	return m.Configure(Config{"interface": host, "publish_port": publishPort, "ret_port": retPort})
}

// WaitReady waits until the master listens on its ports and event sockets.
func (m *Master) WaitReady(ctx context.Context) error {
	return m.Wait(ctx, m.String()+" to listen", func(ctx context.Context) error {
		for _, socket := range [][2]string{
			{"tcp", net.JoinHostPort(m.Host, strconv.Itoa(m.RetPort))},
			{"tcp", net.JoinHostPort(m.Host, strconv.Itoa(m.PublishPort))},
			{"unix", filepath.Join(m.SockDir, "master_event_pub.ipc")},
			{"unix", filepath.Join(m.SockDir, "master_event_pull.ipc")},
		} {
			conn, err := new(net.Dialer).DialContext(ctx, socket[0], socket[1])
			if err != nil {
				return err
			}
			_ = conn.Close()
		}
		// Python's client needs this, and a master makes it only once it has its keys.
		_, err := os.Stat(filepath.Join(m.SockDir, "publish_pull.ipc"))
		return err
	})
}

// WaitKey waits until a minion's key is in a folder of PKIDir, such as minions
// (signed in) or minions_pre (pending).
func (m *Master) WaitKey(ctx context.Context, folder, id string) error {
	return m.Wait(ctx, "the key of "+id, func(context.Context) error {
		_, err := os.Stat(filepath.Join(m.PKIDir, folder, id))
		return err
	})
}

// WaitPing waits until each minion has answered a test.ping from the master's
// own salt command.
func (m *Master) WaitPing(ctx context.Context, minions ...*Minion) error {
	ctx, cancel := bounded(ctx)
	defer cancel()
	// Python's salt command is costly, so do not run it before it can succeed.
	for _, n := range minions {
		err := n.Wait(ctx, n.String()+" to sign in", func(context.Context) error {
			_, err := os.Stat(filepath.Join(m.PKIDir, "minions", n.ID))
			return err
		})
		if err != nil {
			return err
		}
	}
	answered := map[string]any{}
	silent := func() (ids []string) {
		for _, n := range minions {
			if answered[n.ID] != true {
				ids = append(ids, n.ID)
			}
		}
		return ids
	}
	return m.Wait(ctx, "minions to answer "+m.String(), func(ctx context.Context) error {
		// A minion that has yet to subscribe misses the job, and is asked again.
		r, err := m.Run(ctx, "salt", "--out=json", "-t", "2", "-L", strings.Join(silent(), ","), "test.ping")
		if err != nil {
			return err
		}
		if err := r.JSON(&answered); err != nil {
			return err
		}
		if ids := silent(); len(ids) > 0 {
			return fmt.Errorf("no answer from %v: %s", ids, r)
		}
		return nil
	})
}

// Minion is a salt-minion.
type Minion struct {
	*Daemon
	ID string
}

// Minion configures a minion of m, and does not start it. Settings replace the
// fleet's defaults key by key.
func (m *Master) Minion(impl Impl, id string, settings Config) (*Minion, error) {
	d, err := m.fleet.newDaemon(impl, "minion", id, m.Transport, Config{
		"id":           id,
		"master":       loopback,
		"master_port":  m.RetPort,
		"publish_port": m.PublishPort,
		// For salt-call --local, which would otherwise read the host's /srv.
		"file_roots":   Config{"base": []string{m.FileRoot}},
		"pillar_roots": Config{"base": []string{m.PillarRoot}},
		// Salt's defaults spread a large fleet's retries over ten seconds and more.
		"acceptance_wait_time": 1,
		"random_reauth_delay":  1,
		"recon_default":        200,
		"recon_max":            1000,
	}, settings)
	if err != nil {
		return nil, err
	}
	return &Minion{Daemon: d, ID: id}, nil
}

// DefaultRetries returns minion settings that undo the fleet's short waits.
func DefaultRetries() Config {
	return Config{"acceptance_wait_time": Unset, "random_reauth_delay": Unset, "recon_default": Unset, "recon_max": Unset}
}

// Via routes the minion, from its next start, through a proxy in front of each
// of the master's ports.
func (n *Minion) Via(m *Master) (publish, ret *Proxy, err error) {
	if publish, err = n.fleet.Proxy(m.PublishPort); err != nil {
		return nil, nil, err
	}
	if ret, err = n.fleet.Proxy(m.RetPort); err != nil {
		return nil, nil, err
	}
	return publish, ret, n.Configure(Config{"publish_port": publish.Port, "master_port": ret.Port})
}
