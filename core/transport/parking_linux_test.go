package transport

import (
	"io"
	"net"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/brine/brine/framing/zmtp"
)

func TestConnectionsBeyondTheCrowdIdleWithoutAGoroutine(t *testing.T) {
	const crowd, peers = 20, 100
	for _, kind := range []Kind{ZeroMQ, TCP} {
		t.Run(string(kind), func(t *testing.T) {
			requests, jobs := plain(kind), plain(kind)
			requests.server.crowd, jobs.server.crowd = crowd, crowd
			requests.serve(t, echo)
			p, _ := jobs.publisher(t, PublishConfig{})
			before := runtime.NumGoroutine()
			for range peers {
				conn, _ := requests.handshake(t, "REQ")
				requests.roundTrip(t, conn, 1)
				jobs.handshake(t, "SUB")
			}
			eventually(t, "all have subscribed", func() bool { return len(p.Peers()) == peers })
			// Each port's watcher may have started after the first count.
			eventually(t, "only the crowds have goroutines", func() bool { return runtime.NumGoroutine() <= before+2*crowd+2 })
		})
	}
}

// Without heartbeats nothing else wakes a connection, so one missed wake hangs it.
func TestNoRequestIsMissedWhileAConnectionParks(t *testing.T) {
	s := parked(TCP)
	s.serve(t, echo)
	var peers sync.WaitGroup
	defer peers.Wait()
	for range 200 { // more than the watcher takes at once
		conn := s.connect(t)
		peers.Go(func() {
			for i := 0; i < 25 && !t.Failed(); i++ {
				s.roundTrip(t, conn, i)
			}
		})
	}
}

func TestParkedSubscribersEndWhoeverCloses(t *testing.T) {
	s := parked(TCP)
	p, stop := s.publisher(t, PublishConfig{})
	conns := map[string]net.Conn{}
	for _, id := range []string{"leaves", "is cut", "stays"} {
		conns[id] = s.connect(t)
		send(t, conns[id], s.request(packed(id)))
	}
	eventually(t, "all are identified", func() bool { peers := p.Peers(); return len(peers) == 3 && peers[0].ID != "" })
	conns["leaves"].Close()
	p.Disconnect("is cut")
	eventually(t, "one is left", func() bool { peers := p.Peers(); return len(peers) == 1 && peers[0].ID == "stays" })
	stop()
	wantDropped(t, conns["stays"])
}

func TestAnsweredPingsKeepAParkedPeer(t *testing.T) {
	s := parked(ZeroMQ)
	s.server.HeartbeatInterval, s.server.HeartbeatTimeout = 8*time.Millisecond, time.Second
	s.serve(t, echo)
	conn, r := s.handshake(t, "REQ")
	for range 120 { // each after 10 ms, which together is past the timeout
		m, err := r.Next()
		check(t, err)
		send(t, conn, m.Pong())
	}
	send(t, conn, zmtp.AppendMessage(nil, nil, packed("still here")))
	for {
		m, err := r.Next()
		if check(t, err); len(m.Parts) > 0 {
			return
		}
	}
}

// roundTrip relies on an echo's frame being that of its request.
func (s *setup) roundTrip(t *testing.T, conn net.Conn, v any) {
	wire := s.request(packed(v))
	got := make([]byte, len(wire))
	_, err := conn.Write(wire)
	if err == nil {
		_, err = io.ReadFull(conn, got)
	}
	if err != nil || string(got) != string(wire) {
		t.Errorf("sent %q and got %q, %v", wire, got, err)
	}
}
