package config

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"strings"
	"testing"
	"time"
)

// selfSigned returns a certificate for name with its key, in one PEM text.
func selfSigned(t *testing.T, name string) string {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	cert := &x509.Certificate{Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, cert, cert, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}

func handshake(t *testing.T, server, client *tls.Config) error {
	t.Helper()
	listener, err := tls.Listen("tcp", "127.0.0.1:0", server)
	must(t, err)
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer conn.Close()
	accepted, err := listener.Accept()
	must(t, err)
	defer accepted.Close()
	served := make(chan error)
	go func() { served <- accepted.(*tls.Conn).Handshake() }()
	return errors.Join(tls.Client(conn, client).Handshake(), <-served)
}

func TestTLSOptions(t *testing.T) {
	minion := selfSigned(t, "minion")
	certs := write(t, "hub", selfSigned(t, "hub"), "minion", minion, "other", selfSigned(t, "other"), "ca/0123abcd.0", minion)
	network := func(ssl string) *Network {
		m, err := LoadMaster(write(t, "master", "transport: tcp\nssl: "+strings.ReplaceAll(ssl, "@", certs+"/")), named())
		must(t, err)
		return &m.Network
	}
	const strict, full = "{certfile: @hub, ca_certs: @minion}", "{certfile: @minion, keyfile: @minion, ca_certs: @hub}"
	for _, c := range []struct {
		server, client, host string
		ok                   bool
	}{
		{strict, full, "hub", true},
		{strict, full, "elsewhere", false},
		{strict, "{ca_certs: @hub}", "hub", false},
		{strict, "{certfile: @other, ca_certs: @hub}", "hub", false},
		{strict, "{certfile: @minion, ca_certs: @other}", "hub", false},
		{strict, "{certfile: @minion, cert_reqs: CERT_NONE}", "elsewhere", true},
		{"{certfile: @hub, verify_locations: [{capath: @ca}]}", full, "hub", true},
		{"{certfile: @hub, cert_reqs: CERT_NONE}", "{verify_locations: [@hub]}", "hub", true},
		{"{certfile: @hub, cert_reqs: CERT_OPTIONAL, ca_certs: @minion}", "{ca_certs: @hub}", "hub", true},
	} {
		server, err := network(c.server).ServerTLS()
		must(t, err)
		client, err := network(c.client).ClientTLS(c.host)
		must(t, err)
		if err := handshake(t, server, client); (err == nil) != c.ok {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	for ssl, want := range map[string]string{
		"True": "needs certfile", "{certfile: @hub}": "no minion could connect", "{certfile: @absent}": "no such file",
	} {
		_, err := network(ssl).ServerTLS()
		wantError(t, err, want)
	}
	if conf, err := network("False").ServerTLS(); conf != nil || err != nil {
		t.Errorf("without ssl: got %v, %v", conf, err)
	}
}
