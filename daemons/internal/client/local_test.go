package client

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"testing"
	"time"
)

func TestOwnAddress(t *testing.T) {
	for iface, want := range map[string]string{"0.0.0.0": "127.0.0.1", "::": "::1", "127.0.0.2": "127.0.0.2", "localhost": "localhost"} {
		if got := ownAddress(iface); got != want {
			t.Errorf("%s gives %s", iface, got)
		}
	}
}

func TestOnlyTheMastersOwnCertificateIsExcusedItsName(t *testing.T) {
	roots := x509.NewCertPool()
	issue := func(addresses ...net.IP) *x509.Certificate {
		key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
		template := &x509.Certificate{IPAddresses: addresses, DNSNames: []string{"salt.example"}, NotAfter: time.Now().Add(time.Hour)}
		cert := must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))))
		roots.AddCert(cert)
		return cert
	}
	own, named, other := issue(), issue(net.IPv4(127, 0, 0, 1)), issue()
	cfg := &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{{Certificate: [][]byte{own.Raw}}}}
	trustOwnCertificate(cfg, "127.0.0.1")
	for i, cert := range []*x509.Certificate{own, named, other} {
		if err := cfg.VerifyConnection(tls.ConnectionState{PeerCertificates: []*x509.Certificate{cert}}); (err != nil) != (cert == other) {
			t.Errorf("certificate %d: %v", i, err)
		}
	}
}
