package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/brine/brine/framing/value"
)

// tlsOptions is the ssl setting. The files it names are read only on use, since
// a command that needs no TLS may have no right to them.
type tlsOptions struct {
	certFile, keyFile string
	certReqs          string
	caFiles, caDirs   []string
	caData            []string
	// onlyNamedCAs keeps a client from trusting the system's authorities too.
	onlyNamedCAs bool
}

func readTLSOptions(l *loader, setting any, transport string) (*tlsOptions, error) {
	if setting == nil || setting == false {
		return nil, nil
	}
	if transport != "tcp" {
		l.notice(slog.LevelWarn, "ssl", "has no effect, as in Salt, unless transport is tcp")
		return nil, nil
	}
	o := &tlsOptions{certReqs: "CERT_REQUIRED"}
	if setting == true {
		return o, nil
	}
	keys, err := toMap(setting)
	if err != nil {
		return nil, err
	}
	for key, v := range keys.All() {
		if v == nil {
			continue
		}
		known, err := o.set(value.Str(key), v)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", value.Str(key), err)
		}
		if !known {
			l.notice(slog.LevelError, "ssl", "%s is not implemented, and TLS could be weaker without it", value.Str(key))
		}
	}
	return o, nil
}

func (o *tlsOptions) set(key string, v any) (known bool, err error) {
	switch key {
	case "certfile":
		o.certFile, err = toText(v)
	case "keyfile":
		o.keyFile, err = toText(v)
	case "ca_certs":
		err = o.addLocation("cafile", v)
	case "verify_locations":
		err = o.addLocations(v)
	case "cert_reqs":
		switch o.certReqs = value.Str(v); o.certReqs {
		case "CERT_NONE", "CERT_OPTIONAL", "CERT_REQUIRED":
		default:
			err = mismatch("CERT_NONE, CERT_OPTIONAL or CERT_REQUIRED", v)
		}
	case "ssl_version":
		switch value.Str(v) {
		case "PROTOCOL_TLS_CLIENT", "PROTOCOL_TLS_SERVER":
		case "PROTOCOL_TLS", "PROTOCOL_SSLv23", "PROTOCOL_TLSv1_2":
			o.onlyNamedCAs = true
		default:
			err = mismatch("PROTOCOL_TLS or PROTOCOL_TLSv1_2", v)
		}
	default:
		return false, nil
	}
	return true, err
}

func (o *tlsOptions) addLocations(v any) error {
	items, ok := value.Items(v)
	if !ok {
		return mismatch("a list", v)
	}
	for _, item := range items {
		kinds, ok := item.(*value.Map)
		if !ok {
			kinds = value.NewMap("cafile", item)
		}
		for kind, location := range kinds.All() {
			if err := o.addLocation(value.Str(kind), location); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *tlsOptions) addLocation(kind string, v any) error {
	text, err := toText(v)
	switch strings.ToLower(kind) {
	case "cafile":
		o.caFiles = append(o.caFiles, text)
	case "capath":
		o.caDirs = append(o.caDirs, text)
	case "cadata":
		o.caData = append(o.caData, text)
	default:
		return mismatch("cafile, capath or cadata", kind)
	}
	return err
}

// ServerTLS returns the master's TLS configuration, or nil if it uses no TLS.
// Clients must show a certificate from a named authority unless cert_reqs says
// otherwise.
func (n *Network) ServerTLS() (*tls.Config, error) {
	o := n.tls
	if o == nil {
		return nil, nil
	}
	if o.certFile == "" {
		return nil, errors.New("ssl: a master needs certfile")
	}
	conf, err := o.base()
	if err != nil || o.certReqs == "CERT_NONE" {
		return conf, err
	}
	conf.ClientAuth = tls.RequireAndVerifyClientCert
	if o.certReqs == "CERT_OPTIONAL" {
		conf.ClientAuth = tls.VerifyClientCertIfGiven
	} else if len(o.caFiles)+len(o.caDirs)+len(o.caData) == 0 {
		return nil, errors.New("ssl: no minion could connect: name an authority in ca_certs, or set cert_reqs to CERT_NONE")
	}
	conf.ClientCAs = x509.NewCertPool()
	if err := o.addAuthorities(conf.ClientCAs); err != nil {
		return nil, err
	}
	return conf, nil
}

// ClientTLS returns the TLS configuration for dialling host, or nil if no TLS
// is used. The server's certificate and name are checked unless cert_reqs is
// CERT_NONE.
func (n *Network) ClientTLS(host string) (*tls.Config, error) {
	o := n.tls
	if o == nil {
		return nil, nil
	}
	conf, err := o.base()
	if err != nil {
		return nil, err
	}
	conf.ServerName = host
	if o.certReqs == "CERT_NONE" {
		conf.InsecureSkipVerify = true
		return conf, nil
	}
	conf.RootCAs = x509.NewCertPool()
	if !o.onlyNamedCAs {
		if conf.RootCAs, err = x509.SystemCertPool(); err != nil {
			return nil, fmt.Errorf("ssl: the system's authorities: %w", err)
		}
	}
	if err := o.addAuthorities(conf.RootCAs); err != nil {
		return nil, err
	}
	return conf, nil
}

func (o *tlsOptions) base() (*tls.Config, error) {
	conf := &tls.Config{MinVersion: tls.VersionTLS12}
	if o.certFile == "" {
		return conf, nil
	}
	keyFile := o.keyFile
	if keyFile == "" {
		keyFile = o.certFile
	}
	cert, err := tls.LoadX509KeyPair(o.certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("ssl: certfile %s with key %s: %w", o.certFile, keyFile, err)
	}
	conf.Certificates = []tls.Certificate{cert}
	return conf, nil
}

// hashedName matches the names that OpenSSL trusts in a capath folder.
const hashedName = "????????.[0-9]*"

func (o *tlsOptions) addAuthorities(pool *x509.CertPool) error {
	files := append([]string(nil), o.caFiles...)
	for _, dir := range o.caDirs {
		found, err := matchIn(filepath.Clean(dir), hashedName)
		if err != nil {
			return fmt.Errorf("ssl: capath: %w", err)
		}
		if len(found) == 0 {
			return fmt.Errorf("ssl: capath %s holds no hashed certificate; run openssl rehash there", dir)
		}
		files = append(files, found...)
	}
	for _, file := range files {
		pem, err := os.ReadFile(file)
		if err != nil {
			return fmt.Errorf("ssl: authority: %w", err)
		}
		if !pool.AppendCertsFromPEM(pem) {
			return fmt.Errorf("ssl: %s holds no PEM certificate", file)
		}
	}
	for _, pem := range o.caData {
		if !pool.AppendCertsFromPEM([]byte(pem)) {
			return errors.New("ssl: cadata holds no PEM certificate")
		}
	}
	return nil
}
