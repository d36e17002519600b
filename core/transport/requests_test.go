package transport

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/brine/brine/framing/zmtp"
)

func TestRepliesReachTheirOwnRequests(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		var remotes sync.Map
		s.serve(t, func(_ context.Context, req Request) []byte {
			remotes.Store(req.Remote.String(), true)
			return req.Payload
		})
		c := s.newClient(t)
		var wg sync.WaitGroup
		for i := range 16 {
			wg.Go(func() {
				for _, size := range []int{0, 250, 600, 5000, 300_000} {
					wantEcho(t, c, packed(bytes.Repeat([]byte{byte(i)}, size+i)))
				}
			})
		}
		wg.Wait()
		n := 0
		for range remotes.Range {
			n++
		}
		if n > 4 {
			t.Errorf("the client made %d connections", n)
		}
	})
}

func TestRequestSizeLimitAtItsEdge(t *testing.T) {
	eachKind(t, func(t *testing.T, s setup) {
		s.server.MaxRequestBytes = 10_000
		s.serve(t, echo)
		size := 10_000 - 3 // the header of a bin 16
		if s.client.Kind == TCP {
			size -= len("\x82\xa4head\x81\xa3mid\x01\xa4body")
		}
		c := s.newClient(t)
		wantEcho(t, c, packed(make([]byte, size)))
		if _, err := c.Request(bounded(t), packed(make([]byte, size+1))); !errors.Is(err, ErrNoReply) {
			t.Errorf("one byte over the limit: %v", err)
		}
		wantEcho(t, c, packed("after"))
	})
}

func TestBadInputCostsOnlyItsConnection(t *testing.T) {
	eachKind(t, func(t *testing.T, s setup) {
		s.serve(t, echo)
		c := s.newClient(t)
		for _, input := range map[Kind][][]byte{
			TCP: {
				[]byte("GET / HTTP/1.1\r\n\r\n"), []byte("\x81\xa1x\xc6\xff\xff\xff\xff"),
				append([]byte("\x81\xa4body"), bytes.Repeat([]byte{0x91}, 300)...),
			},
			ZeroMQ: {
				[]byte("GET / HTTP/1.1\r\n\r\n"), []byte("\x02\xff\xff\xff\xff\xff\xff\xff\xff"),
				bytes.Repeat([]byte{1, 0}, 8),
			},
		}[s.client.Kind] {
			conn, _ := s.handshake(t, "DEALER")
			send(t, conn, input)
			wantDropped(t, conn)
			wantEcho(t, c, packed("still here"))
		}
	})
}

func TestStalledPeersAreDropped(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		s.server.StallTimeout = 50 * time.Millisecond
		s.serve(t, echo)
		conn := s.connect(t)
		if s.client.Kind == TCP && s.client.TLS == nil {
			send(t, conn, []byte("\x82\xa4he"))
		}
		wantDropped(t, conn)
	})
}

func TestPeerThatReadsNoReplyIsDropped(t *testing.T) {
	s := plain(TCP)
	s.server.StallTimeout = 50 * time.Millisecond
	contexts := make(chan context.Context, 1)
	s.serve(t, func(ctx context.Context, _ Request) []byte {
		contexts <- ctx
		return make([]byte, 32<<20)
	})
	send(t, s.connect(t), s.request(packed(1)))
	ctx := <-contexts
	eventually(t, "the connection is cut", func() bool { return ctx.Err() != nil })
}

func TestLargeRequestsFinishWhenTogetherTheyOverfillTheBudget(t *testing.T) {
	eachKind(t, func(t *testing.T, s setup) {
		s.server.MaxRequestBytes, s.server.MaxHeldBytes = 1<<20, 2<<20
		var held atomic.Int64
		s.serve(t, func(_ context.Context, req Request) []byte {
			defer held.Add(-int64(len(req.Payload)))
			if n := held.Add(int64(len(req.Payload))); n > 2<<20 {
				t.Errorf("%d bytes are held", n)
			}
			return req.Payload
		})
		wire, half := s.request(packed(make([]byte, 900_000))), make(chan struct{})
		var wg sync.WaitGroup
		for range 8 {
			conn, _ := s.handshake(t, "DEALER")
			wg.Go(func() {
				_, first := conn.Write(wire[:600_000])
				<-half
				_, second := conn.Write(wire[600_000:])
				_, read := conn.Read(make([]byte, 1))
				conn.Close()
				if err := errors.Join(first, second, read); err != nil {
					t.Error(err)
				}
			})
		}
		c := s.newClient(t)
		for range 20 {
			wantEcho(t, c, packed(make([]byte, 20_000)))
		}
		close(half)
		wg.Wait()
	})
}

func TestPeerThatReadsItsReplySlowlyCannotKeepTheBudget(t *testing.T) {
	s := plain(TCP)
	s.server.MaxRequestBytes, s.server.MaxHeldBytes, s.server.StallTimeout = 1<<20, 1<<20, 300*time.Millisecond
	long, request := packed(make([]byte, 64<<20)), packed(make([]byte, 100_000))
	s.serve(t, func(_ context.Context, req Request) []byte {
		if bytes.Equal(req.Payload, request) {
			return long
		}
		return req.Payload
	})
	conn := s.connect(t)
	send(t, conn, s.request(request))
	buf := make([]byte, 64<<10)
	got, err := conn.Read(buf)
	var other sync.WaitGroup
	other.Go(func() { wantEcho(t, s.newClient(t), packed(make([]byte, 20_000))) })
	for err == nil && got < len(long) {
		time.Sleep(2 * time.Millisecond) // quick enough never to count as stalled
		var n int
		n, err = conn.Read(buf)
		got += n
	}
	if err == nil {
		t.Error("another request had to wait for the whole reply")
	}
	other.Wait()
}

func TestRequestsCountThreeTimesTheirSize(t *testing.T) {
	s := plain(TCP)
	// Beside the one that is set aside, 3.5 MiB is left for large requests.
	s.server.MaxRequestBytes, s.server.MaxHeldBytes = 1<<20, 13<<20
	var running atomic.Int64
	release := make(chan struct{})
	s.serve(t, func(context.Context, Request) []byte {
		if running.Add(1) > 4 {
			t.Error("a fifth request is held")
		}
		<-release
		running.Add(-1)
		return nil
	})
	var senders sync.WaitGroup
	for i := range 12 {
		conn := s.connect(t)
		senders.Go(func() {
			_, sent := conn.Write(s.request(packed(make([]byte, 1_000_000))))
			if _, read := conn.Read(make([]byte, 1)); sent != nil || read != nil {
				t.Error(sent, read)
			}
		})
		eventually(t, "requests are held", func() bool { return running.Load() >= int64(min(i+1, 4)) })
	}
	close(release)
	senders.Wait()
}

func TestUnreadRepliesAreBounded(t *testing.T) {
	s := plain(TCP)
	s.server.MaxRequestBytes, s.server.MaxHeldBytes = 1<<20, 16<<20
	reply := packed(make([]byte, 30<<20)) // more than the kernel takes, and two fit the bound
	s.serve(t, func(context.Context, Request) []byte { return reply })
	var conns []net.Conn
	for range 3 {
		conn := s.connect(t)
		send(t, conn, s.request(packed(1)))
		_, err := conn.Read(make([]byte, 1))
		check(t, err)
		conns = append(conns, conn)
	}
	for i, conn := range conns {
		if _, err := io.CopyN(io.Discard, conn, int64(len(reply))); (err != nil) != (i == 0) {
			t.Errorf("peer %d: %v, but only the oldest should be dropped", i, err)
		}
	}
}

func TestInFlightLimitAndPingsDuringHandlers(t *testing.T) {
	s := plain(ZeroMQ)
	s.server.MaxInFlight = 2
	var running atomic.Int64
	release := make(chan struct{})
	s.serve(t, func(_ context.Context, req Request) []byte {
		defer running.Add(-1)
		if running.Add(1) > 2 {
			t.Error("a third request is in flight")
		}
		<-release
		return req.Payload
	})
	conn, r := s.handshake(t, "DEALER")
	request := zmtp.AppendMessage(nil, []byte("route"), nil, packed(1))
	send(t, conn, append(zmtp.AppendPing(bytes.Repeat(request, 2)), bytes.Repeat(request, 20)...))
	if m, err := r.Next(); m.Command != "PONG" {
		t.Errorf("got %+v, %v while the handlers ran", m, err)
	}
	eventually(t, "two handlers run", func() bool { return running.Load() >= 2 })
	close(release)
	for range 22 {
		if m, err := r.Next(); !bytes.Equal(zmtp.AppendMessage(nil, m.Parts...), request) {
			t.Fatalf("got %q, %v", m.Parts, err)
		}
	}
}

func TestSlowRequestsWaitWithoutHoldingUpOthers(t *testing.T) {
	eachKind(t, func(t *testing.T, s setup) {
		const fleet = 5
		var arrived, begun atomic.Int64
		var abandoned atomic.Bool
		slow, release := packed("slow"), make(chan struct{})
		s.server.MaxSlow, s.server.Slow = 2, func(payload []byte) bool {
			arrived.Add(1)
			return bytes.Equal(payload, slow)
		}
		s.serve(t, func(ctx context.Context, req Request) []byte {
			if ctx.Err() != nil {
				abandoned.Store(true)
			} else if bytes.Equal(req.Payload, slow) {
				begun.Add(1)
				select {
				case <-release:
				case <-ctx.Done():
				}
			}
			return req.Payload
		})
		var callers sync.WaitGroup
		for range fleet {
			c := s.newClient(t)
			callers.Go(func() { wantEcho(t, c, slow) })
		}
		eventually(t, "all have arrived", func() bool { return arrived.Load() == fleet && begun.Load() >= 2 })
		leaver := s.newClient(t)
		callers.Go(func() { _, _ = leaver.Request(bounded(t), slow) })
		eventually(t, "one more has arrived", func() bool { return arrived.Load() == fleet+1 })
		leaver.Close()
		eventually(t, "it has left the queue", abandoned.Load)
		wantEcho(t, s.newClient(t), packed("quick"))
		if n := begun.Load(); n != 2 {
			t.Errorf("%d slow requests are being handled", n)
		}
		close(release)
		callers.Wait()
	})
}

func TestConnectionLimitAtItsEdge(t *testing.T) {
	s := plain(TCP)
	s.server.MaxConnections = 2
	s.serve(t, vouching)
	first := s.newClient(t)
	wantEcho(t, first, packed(1))
	wantEcho(t, s.newClient(t), packed(2))
	wantDropped(t, s.connect(t))
	first.Close()
	third := s.newClient(t)
	eventually(t, "there is room again", func() bool {
		_, err := third.Request(bounded(t), packed(3))
		return err == nil
	})
}

type exhaustedListener struct {
	net.Listener
	failures int
}

func (l *exhaustedListener) Accept() (net.Conn, error) {
	if l.failures--; l.failures >= 0 {
		return nil, syscall.EMFILE
	}
	return l.Listener.Accept()
}

func TestServingOutlivesAcceptErrors(t *testing.T) {
	s := plain(TCP)
	s.run(t, func(ctx context.Context, ln net.Listener) error {
		return ServeRequests(ctx, &exhaustedListener{ln, 3}, ServerConfig{Kind: TCP}, echo)
	})
	wantEcho(t, s.newClient(t), packed(1))
}

func TestPanicCostsOneRequest(t *testing.T) {
	eachKind(t, func(t *testing.T, s setup) {
		s.serve(t, func(_ context.Context, req Request) []byte {
			if req.Payload[0] == 0 {
				panic("planted")
			}
			return req.Payload
		})
		c := s.newClient(t)
		if reply, err := c.Request(bounded(t), packed(0)); string(reply) != packedEmptyText {
			t.Errorf("got %q, %v", reply, err)
		}
		wantEcho(t, c, packed(1))
	})
}

func TestCancelledRequestEndsItsHandler(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		ctx, cancel := context.WithCancel(bounded(t))
		var ended atomic.Bool
		s.serve(t, func(ctx context.Context, _ Request) []byte {
			cancel()
			<-ctx.Done()
			ended.Store(true)
			return nil
		})
		if _, err := s.newClient(t).Request(ctx, packed(1)); !errors.Is(err, ErrNoReply) || !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		eventually(t, "the handler ends", ended.Load)
	})
}

func TestShutdownAnswersRequestsInFlight(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		cfg, begun := s.server, make(chan struct{})
		stop := s.run(t, func(serving context.Context, ln net.Listener) error {
			return ServeRequests(serving, ln, cfg, func(_ context.Context, req Request) []byte {
				close(begun)
				<-serving.Done()
				return req.Payload
			})
		})
		var wg sync.WaitGroup
		c := s.newClient(t)
		wg.Go(func() {
			wantEcho(t, c, packed(make([]byte, 1<<20)))
			c.Close()
		})
		<-begun
		stop()
		wg.Wait()
	})
}

func TestShutdownCutsHandlersAfterDrainTimeout(t *testing.T) {
	eachKind(t, func(t *testing.T, s setup) {
		s.server.DrainTimeout = 20 * time.Millisecond
		begun := make(chan struct{})
		stop := s.serve(t, func(ctx context.Context, _ Request) []byte {
			close(begun)
			<-ctx.Done()
			return nil
		})
		go func() { <-begun; stop() }()
		ctx := bounded(t)
		if _, err := s.newClient(t).Request(ctx, packed(1)); !errors.Is(err, ErrNoReply) || ctx.Err() != nil {
			t.Errorf("got %v", err)
		}
	})
}
