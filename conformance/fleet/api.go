package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"path/filepath"
)

// API is a salt-api on 127.0.0.1, with TLS and one user of the file backend.
type API struct {
	*Daemon
	Addr           string
	CA             string // the PEM file of its certificate's authority
	User, Password string

	master *Master
}

// API configures a salt-api, and does not start it. Its user has a random
// password and the given grants, which the master reads at its next start.
func (m *Master) API(impl Impl, grants ...any) (*API, error) {
	f := m.fleet
	port, portErr := f.Port()
	certs, err := f.Certificates()
	if err := errors.Join(portErr, err); err != nil {
		return nil, err
	}
	a := &API{Addr: Addr(port), CA: certs.CA, User: "operator", Password: rand.Text(), master: m}
	a.Daemon = &Daemon{
		Dir: m.Dir, ConfDir: m.ConfDir, PKIDir: m.PKIDir, CacheDir: m.CacheDir, SockDir: m.SockDir,
		LogFile: filepath.Join(m.Dir, "api.log"), fleet: f, role: "api", name: a.Addr, impl: impl, shares: m.Daemon,
	}
	f.mu.Lock()
	f.daemons = append(f.daemons, a.Daemon)
	f.mu.Unlock()
	users := filepath.Join(m.ConfDir, "users")
	return a, errors.Join(WriteFile(users, a.User+":"+a.Password+"\n"), a.Configure(Config{
		"rest_cherrypy":         Config{"host": loopback, "port": port, "ssl_crt": certs.Cert, "ssl_key": certs.Key},
		"netapi_enable_clients": []string{"local", "local_async", "runner", "wheel"},
		"external_auth":         Config{"file": Config{"^filename": users, a.User: grants}},
	}))
}

// Configure changes the master's config file, which is the API's too.
func (a *API) Configure(changes Config) error { return a.master.Configure(changes) }

// WaitReady waits until the API listens.
func (a *API) WaitReady(ctx context.Context) error {
	return a.Wait(ctx, a.String()+" to listen", func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", a.Addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
