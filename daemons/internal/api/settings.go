package api

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"slices"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/link"
	"github.com/brine/brine/framing/value"
	"github.com/brine/brine/netapi"
)

func serverConfig(cfg *config.API, log *slog.Logger) (c netapi.Config, err error) {
	r := cfg.REST
	c = netapi.Config{
		JSON: jsonCodec(), YAML: yamlCodec(), ParseArg: parseArg, Log: log,
		Prefix: r.RootPrefix, HookPath: r.WebhookURL, AppPath: r.AppPath, StaticPath: r.StaticPath,
		App: r.App, Favicon: r.Favicon, Static: r.Static,
		NoSessions: !r.EnableSessions, OpenHook: r.WebhookDisableAuth, OpenStats: r.StatsDisableAuth, Origins: r.CORSOrigin,
		Limits: netapi.Limits{
			MaxBodyBytes: r.MaxRequestBodySize, MaxHeldBytes: r.MaxHeldBodySize, MaxConnections: link.Connections(r.MaxConnections, 1),
			MaxJobs: r.MaxConcurrentJobs, MaxStreams: r.MaxStreams, HeaderTimeout: r.HeaderTimeout, IdleTimeout: r.IdleTimeout,
		},
	}
	if c.MaxConnections < r.MaxConnections {
		log.Warn("The limit on open files allows fewer connections than max_connections", "connections", c.MaxConnections)
	}
	if len(r.AuthorizedIPs) > 0 {
		if c.Allow, err = addressList(r.AuthorizedIPs); err != nil {
			return c, fmt.Errorf("rest_cherrypy: authorized_ips: %w", err)
		}
	}
	if r.APIACL.Len() > 0 {
		if c.AllowUser, err = userAddresses(r.APIACL); err != nil {
			return c, fmt.Errorf("rest_cherrypy: api_acl: %w", err)
		}
	}
	if !r.DisableSSL {
		if c.TLS, err = serverTLS(r); err != nil {
			return c, fmt.Errorf("rest_cherrypy: the certificate: %w", err)
		}
	}
	return c, nil
}

// addressList returns a test for the addresses listed, among which * stands for all.
func addressList(list []string) (func(netip.Addr) bool, error) {
	if slices.Contains(list, "*") {
		return func(netip.Addr) bool { return true }, nil
	}
	allowed := map[netip.Addr]bool{}
	for _, text := range list {
		addr, err := netip.ParseAddr(text)
		if err != nil {
			return nil, fmt.Errorf("%q is not an IP address", text)
		}
		allowed[addr.Unmap()] = true
	}
	return func(addr netip.Addr) bool { return allowed[addr] }, nil
}

func userAddresses(acl *value.Map) (func(string, netip.Addr) bool, error) {
	users := acl.Map("users")
	if users.Len() == 0 || acl.Len() > 1 {
		return nil, errors.New("expected one key, users, with a mapping of names to addresses")
	}
	tests := map[string]func(netip.Addr) bool{}
	for user, listed := range users.All() {
		var texts []string
		for _, item := range listOf(listed) {
			texts = append(texts, value.Str(item))
		}
		test, err := addressList(texts)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", value.Str(user), err)
		}
		tests[value.Str(user)] = test
	}
	return func(user string, from netip.Addr) bool {
		test, named := tests[user]
		if !named {
			test = tests["*"]
		}
		return test != nil && test(from)
	}, nil
}

func serverTLS(r config.REST) (*tls.Config, error) {
	certs, certErr := os.ReadFile(r.SSLCrt)
	key, keyErr := os.ReadFile(r.SSLKey)
	var chain []byte
	var chainErr error
	if r.SSLChain != "" {
		chain, chainErr = os.ReadFile(r.SSLChain)
	}
	if err := errors.Join(certErr, keyErr, chainErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(slices.Concat(certs, []byte("\n"), chain), key)
	return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, err
}

// openAccessLog appends, so each line is written whole and the file can be rotated by truncation.
func openAccessLog(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return nil, fmt.Errorf("rest_cherrypy: log_access_file: %w", err)
	}
	return f, nil
}
