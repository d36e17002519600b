package transport

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/framing/ipc"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/zmtp"
)

const patience = 20 * time.Second

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	leakcheck.Main(m)
}

// A setup is a transport, as each side is configured for it.
type setup struct {
	server ServerConfig
	client ClientConfig
}

func plain(kind Kind) setup {
	return setup{ServerConfig{Kind: kind}, ClientConfig{Kind: kind, Host: "127.0.0.1"}}
}

// parked gives no idle connection a goroutine, as for most of a large fleet.
func parked(kind Kind) setup {
	s := plain(kind)
	s.server.crowd = -1
	return s
}

func withTLS(t *testing.T) setup {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	check(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	cert, err := x509.ParseCertificate(der)
	check(t, err)
	s := parked(TCP) // which TLS must not be
	s.server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}
	s.client.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
	s.client.TLS.RootCAs.AddCert(cert)
	return s
}

func eachKind(t *testing.T, test func(*testing.T, setup)) {
	for _, kind := range []Kind{ZeroMQ, TCP} {
		t.Run(string(kind), func(t *testing.T) { test(t, plain(kind)) })
		t.Run(string(kind)+" parked", func(t *testing.T) { test(t, parked(kind)) })
	}
}

func eachSetup(t *testing.T, test func(*testing.T, setup)) {
	eachKind(t, test)
	t.Run("tls", func(t *testing.T) { test(t, withTLS(t)) })
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, cond func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !cond(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func packed(v any) []byte {
	b, err := pack.Encode(v)
	if err != nil {
		panic(err)
	}
	return b
}

func echo(_ context.Context, req Request) []byte { return req.Payload }

// run serves on the client's host and port, choosing a port if there is none.
// stop returns when the server has.
func (s *setup) run(t *testing.T, serve func(context.Context, net.Listener) error) (stop func()) {
	ln, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(s.client.Host), Port: s.client.Port})
	check(t, err)
	s.client.Port = ln.Addr().(*net.TCPAddr).Port
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- serve(ctx, ln) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return stop
}

func (s *setup) serve(t *testing.T, h Handler) (stop func()) {
	cfg := s.server
	return s.run(t, func(ctx context.Context, ln net.Listener) error { return ServeRequests(ctx, ln, cfg, h) })
}

func (s *setup) newClient(t *testing.T) *Client {
	c := NewClient(s.client)
	t.Cleanup(c.Close)
	return c
}

func (s *setup) connect(t *testing.T) net.Conn {
	conn, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.ParseIP(s.client.Host), Port: s.client.Port})
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

// handshake connects without libzmq, and on ZeroMQ says it is a socketType.
func (s *setup) handshake(t *testing.T, socketType string) (net.Conn, *zmtp.Reader) {
	conn := s.connect(t)
	if s.client.Kind == TCP {
		return conn, nil
	}
	send(t, conn, zmtp.AppendReady(zmtp.AppendGreeting(nil), socketType))
	r := zmtp.NewReader(conn, zmtp.Options{})
	_, err := r.Greeting()
	check(t, err)
	_, err = r.Next()
	check(t, err)
	return conn, r
}

func (s *setup) request(payload []byte) []byte {
	if s.client.Kind == TCP {
		return ipc.Append(nil, ipc.Bare, ipc.Frame{Body: payload})
	}
	return zmtp.AppendMessage(nil, nil, payload)
}

func send(t *testing.T, conn net.Conn, b []byte) {
	t.Helper()
	_, err := conn.Write(b)
	check(t, err)
}

func wantDropped(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, struct{ io.Reader }{conn}); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the server kept the connection")
	}
}

func wantEcho(t *testing.T, c *Client, payload []byte) {
	t.Helper()
	if reply, err := c.Request(bounded(t), payload); err != nil || string(reply) != string(payload) {
		t.Errorf("sent %d bytes and got %d back, error %v", len(payload), len(reply), err)
	}
}
