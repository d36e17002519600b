package transport

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/brine/brine/core/leakcheck"
)

func TestFailedConnectsFailFastAndLeakNothing(t *testing.T) {
	eachKind(t, func(t *testing.T, s setup) {
		s.serve(t, echo)()
		// Another address than the source's, or a socket could connect to itself.
		s.client.Host = "127.0.0.2"
		s.client.SourceIP = netip.MustParseAddr("127.0.0.1")
		leakcheck.Descriptors(t)
		c := s.newClient(t)
		for range 500 {
			_, err := c.Request(bounded(t), packed(1))
			if !errors.Is(err, ErrNotSent) || !strings.Contains(err.Error(), "refused") {
				t.Fatalf("request: %v", err)
			}
			if _, err := Subscribe(bounded(t), s.client, SubscribeOptions{}); err == nil || !strings.Contains(err.Error(), "refused") {
				t.Fatalf("subscribe: %v", err)
			}
		}
	})
}

func TestRestartOfAnIdleMasterFailsNoRequest(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		stop := s.serve(t, echo)
		c := s.newClient(t)
		for range 6 {
			wantEcho(t, c, packed(1))
			stop()
			stop = s.serve(t, echo)
		}
	})
}

func TestNameIsResolvedForEachConnection(t *testing.T) {
	eachKind(t, func(t *testing.T, s setup) {
		stop := s.serve(t, echo)
		cfg := s.client
		cfg.Host = "master.test"
		cfg.Resolver = func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("127.0.0.9"), netip.MustParseAddr(s.client.Host)}, nil
		}
		c := NewClient(cfg)
		defer c.Close()
		wantEcho(t, c, packed(1))
		stop()
		s.client.Host = "127.0.0.2"
		s.serve(t, echo)
		wantEcho(t, c, packed(2))
	})
}

func TestSourceIP(t *testing.T) {
	eachKind(t, func(t *testing.T, s setup) {
		s.client.SourceIP = netip.MustParseAddr("127.0.0.3")
		s.serve(t, func(_ context.Context, req Request) []byte { return packed(req.Remote.(*net.TCPAddr).IP.String()) })
		wantEcho(t, s.newClient(t), packed("127.0.0.3"))
	})
}

func TestUntrustedCertificateIsRefused(t *testing.T) {
	s := withTLS(t)
	s.client.TLS = withTLS(t).client.TLS
	s.serve(t, echo)
	if _, err := s.newClient(t).Request(bounded(t), packed(1)); !errors.Is(err, ErrNotSent) {
		t.Errorf("got %v", err)
	}
}

func TestSpareConnectionsAreClosed(t *testing.T) {
	s := plain(ZeroMQ)
	s.client.SpareTimeout = 10 * time.Millisecond
	var arrived, done sync.WaitGroup
	arrived.Add(3)
	s.serve(t, func(_ context.Context, req Request) []byte {
		arrived.Done()
		arrived.Wait()
		return req.Payload
	})
	c := s.newClient(t)
	for range 3 {
		done.Go(func() { wantEcho(t, c, packed(1)) })
	}
	done.Wait()
	eventually(t, "one connection is left", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return len(c.idle) == 1
	})
}

func TestCloseEndsRequests(t *testing.T) {
	eachKind(t, func(t *testing.T, s setup) {
		begun := make(chan struct{})
		s.serve(t, func(ctx context.Context, _ Request) []byte {
			close(begun)
			<-ctx.Done()
			return nil
		})
		c := s.newClient(t)
		go func() { <-begun; c.Close() }()
		for _, class := range []error{ErrNoReply, ErrNotSent} {
			if _, err := c.Request(bounded(t), packed(1)); !errors.Is(err, class) || !errors.Is(err, ErrClosed) {
				t.Errorf("got %v, want %v", err, class)
			}
		}
	})
}

func TestIdleConnectionsHoldLittle(t *testing.T) {
	eachKind(t, func(t *testing.T, s setup) {
		s.serve(t, func(context.Context, Request) []byte { return nil })
		heap := func() int64 {
			var m runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&m)
			return int64(m.HeapAlloc)
		}
		const peers = 200
		wire := s.request(packed(make([]byte, 100_000)))
		before := heap()
		for range peers {
			conn, _ := s.handshake(t, "REQ")
			send(t, conn, wire)
			_, err := conn.Read(make([]byte, 64))
			check(t, err)
		}
		if each := (heap() - before) / peers; each > 10_000 {
			t.Errorf("each connection holds %d bytes after a request of %d", each, len(wire))
		} else {
			t.Logf("%d bytes each, for both ends", each)
		}
	})
}

func TestAMasterOnTheOtherTransportIsNamedAsTheCause(t *testing.T) {
	s := plain(ZeroMQ)
	s.serve(t, echo)
	s.client.Kind = TCP
	if _, err := s.newClient(t).Request(bounded(t), packed(1)); !errors.Is(err, errNotTCP) {
		t.Errorf("got %v", err)
	}
}
