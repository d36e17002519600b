package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/link"
)

// Local returns a client of the master on this host, acting as the user who
// runs the program. It connects when it is first used; release closes that.
func Local(cfg *config.Master, log *slog.Logger) (c *Client, release func(), err error) {
	dial, err := OwnMaster(cfg)
	if err != nil {
		return nil, nil, err
	}
	conn := transport.NewClient(dial)
	name, keyOwner := identity(accountName(), os.Getenv("SUDO_USER"), cfg.User)
	pub, _ := event.MasterPaths(cfg.SockDir)
	return &Client{
		Conn: conn, User: name, Timeout: cfg.Timeout, GatherTimeout: cfg.GatherJobTimeout, Log: log,
		Listen: func(ctx context.Context) (*event.Listener, error) { return event.Dial(ctx, pub) },
		Key: func() (string, error) {
			key, err := os.ReadFile(filepath.Join(cfg.CacheDir, "."+keyOwner+"_key"))
			if err != nil {
				return "", fmt.Errorf("cannot read the key of user %s: %w", keyOwner, err)
			}
			return string(key), nil
		},
	}, conn.Close, nil
}

// OwnMaster returns how to reach the request port of the master on this host.
func OwnMaster(cfg *config.Master) (transport.ClientConfig, error) {
	dial, err := link.Client(&cfg.Common, ownAddress(cfg.Interface), cfg.RetPort)
	if err == nil && dial.TLS != nil {
		trustOwnCertificate(dial.TLS, dial.Host)
	}
	return dial, err
}

// ownAddress returns where to find a master that listens on iface.
func ownAddress(iface string) string {
	switch addr, err := netip.ParseAddr(iface); {
	case err != nil || !addr.IsUnspecified():
		return iface
	case addr.Is6():
		return "::1"
	}
	return "127.0.0.1"
}

// trustOwnCertificate accepts the certificate in the master's own settings,
// which seldom names the loopback address. Any other is checked as usual.
func trustOwnCertificate(cfg *tls.Config, host string) {
	if cfg.InsecureSkipVerify || len(cfg.Certificates) == 0 {
		return
	}
	own, roots := cfg.Certificates[0].Certificate[0], cfg.RootCAs
	cfg.InsecureSkipVerify = true
	cfg.VerifyConnection = func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0]
		if bytes.Equal(leaf.Raw, own) {
			return nil
		}
		opts := x509.VerifyOptions{DNSName: host, Roots: roots, Intermediates: x509.NewCertPool()}
		for _, cert := range state.PeerCertificates[1:] {
			opts.Intermediates.AddCert(cert)
		}
		_, err := leaf.Verify(opts)
		return err
	}
}

func accountName() string {
	if self, err := user.Current(); err == nil {
		return self.Username
	}
	return strconv.Itoa(os.Getuid()) // a uid without an account
}

// identity returns the name that an account's jobs carry, and whose key it
// shows. Root uses the key of the user that the master runs as.
func identity(account, sudoUser, masterUser string) (name, keyOwner string) {
	switch {
	case account != "root":
		return account, account
	case sudoUser != "":
		account = "sudo_" + sudoUser
	}
	return account, cmp.Or(masterUser, "root")
}
