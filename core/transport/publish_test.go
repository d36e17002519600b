package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/brine/brine/core/bus"
	"github.com/brine/brine/framing/ipc"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
	"github.com/brine/brine/framing/zmtp"
)

func (s *setup) publisher(t *testing.T, cfg PublishConfig) (*PublishServer, func()) {
	cfg.ServerConfig = s.server
	cfg.Identify = func(body []byte) (string, bool) {
		id, _ := pack.Raw(body).Bytes()
		return string(id), string(id) != "impostor"
	}
	p, err := NewPublishServer(cfg)
	check(t, err)
	return p, s.run(t, p.Serve)
}

// subscribe returns once the server knows the subscriber.
func (s *setup) subscribe(t *testing.T, p *PublishServer, id string) *Subscription {
	sub, err := Subscribe(bounded(t), s.client, SubscribeOptions{ID: id, Filtering: p.cfg.Filtering, Hello: packed(id)})
	check(t, err)
	t.Cleanup(sub.Close)
	eventually(t, "the server knows "+id, func() bool {
		for _, peer := range p.subscribers() {
			if peer.is(id, topicOf(id)) {
				return true
			}
		}
		return s.client.Kind == ZeroMQ && !p.cfg.Filtering
	})
	return sub
}

func wantPublishes(t *testing.T, sub *Subscription, values ...any) {
	t.Helper()
	for _, v := range values {
		if got, err := sub.Recv(bounded(t)); string(got) != string(packed(v)) {
			t.Fatalf("got %.40q, %v, want %.40q", got, err, packed(v))
		}
	}
}

func wantLost(t *testing.T, sub *Subscription) {
	t.Helper()
	ctx := bounded(t)
	if got, err := sub.Recv(ctx); err == nil || ctx.Err() != nil {
		t.Fatalf("got %q, %v, want a lost link", got, err)
	}
}

func TestTargetedPublishesReachOnlyTheirTargets(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		p, stop := s.publisher(t, PublishConfig{Filtering: true})
		a, b := s.subscribe(t, p, "a"), s.subscribe(t, p, "b")
		for i, targets := range [][]string{nil, {"a", "a", "c"}, {}, {"b", "a"}, {"b"}, nil} {
			check(t, p.Publish(packed(i), targets))
		}
		wantPublishes(t, a, 0, 1, 3, 5)
		p.Disconnect("a")
		wantLost(t, a)
		check(t, p.Publish(packed(6), nil))
		stop()
		wantPublishes(t, b, 0, 3, 4, 5, 6)
		wantLost(t, b)
	})
}

func TestZeroMQSubscriberMissesNothingAfterSubscribe(t *testing.T) {
	s := plain(ZeroMQ)
	p, _ := s.publisher(t, PublishConfig{})
	for i := range 100 {
		sub := s.subscribe(t, p, "a")
		check(t, p.Publish(packed(i), []string{"without filtering, all get it"}))
		wantPublishes(t, sub, i)
		sub.Close()
	}
	eventually(t, "all have left", func() bool { return len(p.Peers()) == 0 && p.Stats().Subscribers == 0 })
}

func TestPresence(t *testing.T) {
	s, changes := plain(TCP), make(chan string, 4)
	p, _ := s.publisher(t, PublishConfig{OnPresence: func(p Peer, present bool) { changes <- fmt.Sprint(p.ID, " ", present) }})
	impostor, err := Subscribe(bounded(t), s.client, SubscribeOptions{Hello: packed("impostor")})
	if err == nil {
		wantLost(t, impostor)
	}
	sub := s.subscribe(t, p, "a")
	eventually(t, "a alone is listed", func() bool { peers := p.Peers(); return len(peers) == 1 && peers[0].ID == "a" })
	sub.Close()
	if got := <-changes + ", " + <-changes; got != "a true, a false" {
		t.Error(got)
	}
}

func TestStalledSubscriberIsCutAndPayloadLimitHolds(t *testing.T) {
	eachKind(t, func(t *testing.T, s setup) {
		p, _ := s.publisher(t, PublishConfig{Filtering: true, Bus: bus.Config{SubscriberBytes: 1 << 20}})
		stalled, _ := s.handshake(t, "SUB")
		healthy := s.subscribe(t, p, "a")
		var tooLarge *bus.FrameTooLargeError
		if err := p.Publish(make([]byte, p.MaxPayload()+1), nil); !errors.As(err, &tooLarge) {
			t.Errorf("one byte over the limit: %v", err)
		}
		largest := make([]byte, p.MaxPayload()-5)
		eventually(t, "the stalled subscriber is cut", func() bool {
			check(t, p.Publish(packed(largest), nil))
			wantPublishes(t, healthy, largest)
			return p.Stats().Drops.Slow == 1
		})
		wantDropped(t, stalled)
	})
}

func TestUnreadSubscriptionIsBounded(t *testing.T) {
	eachKind(t, func(t *testing.T, s setup) {
		p, _ := s.publisher(t, PublishConfig{})
		sub, err := Subscribe(bounded(t), s.client, SubscribeOptions{QueueBytes: 3 * (1 + queueSlotBytes)})
		check(t, err)
		defer sub.Close()
		eventually(t, "it has joined", func() bool { return len(p.Peers()) == 1 })
		for i := range 4 {
			check(t, p.Publish(packed(i), nil))
		}
		eventually(t, "it has left", func() bool { return len(p.Peers()) == 0 })
		wantPublishes(t, sub, 0, 1, 2)
		wantLost(t, sub)
	})
}

func TestTopicLimitAtItsEdge(t *testing.T) {
	s := plain(ZeroMQ)
	s.publisher(t, PublishConfig{})
	conn, r := s.handshake(t, "SUB")
	for i := range maxTopics {
		send(t, conn, zmtp.AppendMessage(nil, []byte{1, byte(i)}))
	}
	send(t, conn, zmtp.AppendCommand(nil, "CANCEL", []byte{0}))
	send(t, conn, zmtp.AppendPing(zmtp.AppendCommand(nil, "SUBSCRIBE", []byte("fits"))))
	if m, err := r.Next(); m.Command != "PONG" {
		t.Fatalf("got %+v, %v", m, err)
	}
	send(t, conn, zmtp.AppendCommand(nil, "SUBSCRIBE", []byte("too many")))
	wantDropped(t, conn)
}

func TestSilentZeroMQPeerIsPingedThenDropped(t *testing.T) {
	for _, socketType := range []string{"SUB", "REQ"} {
		for _, s := range []setup{plain(ZeroMQ), parked(ZeroMQ)} {
			s.server.HeartbeatInterval = 20 * time.Millisecond
			if socketType == "SUB" {
				s.publisher(t, PublishConfig{})
			} else {
				s.serve(t, echo)
			}
			conn, r := s.handshake(t, socketType)
			if m, err := r.Next(); m.Command != "PING" {
				t.Fatalf("%s: got %+v, %v", socketType, m, err)
			}
			wantDropped(t, conn)
		}
	}
}

func TestSilentTCPSubscriberIsDroppedOnlyIfItSentHeartbeats(t *testing.T) {
	s := plain(TCP)
	s.server.HeartbeatInterval, s.server.HeartbeatTimeout = 20*time.Millisecond, time.Second
	p, _ := s.publisher(t, PublishConfig{})
	answering := s.subscribe(t, p, "answering") // its own pings are twenty seconds apart
	python, silent := s.connect(t), s.connect(t)
	_, err := python.Write(ipc.Append(nil, ipc.Bare, ipc.Frame{Body: packed("python")}))
	check(t, err)
	eventually(t, "the server has all three", func() bool { return len(p.Peers()) == 3 })
	_, err = silent.Write(heartbeatFrame())
	check(t, err)
	wantDropped(t, silent)
	check(t, p.Publish(packed(1), nil))
	wantPublishes(t, answering, 1)
	if f, err := ipc.NewReader(python, ipc.Options{}).Next(); err != nil || string(f.Head) == heartbeatHead {
		t.Errorf("a subscriber without heartbeats got %q, %v", f, err)
	}
}

// A valve counts writes, and once shut swallows them.
type valve struct {
	net.Listener
	shut   atomic.Bool
	writes atomic.Int64
}

type valveConn struct {
	net.Conn
	valve *valve
}

func (v *valve) Accept() (net.Conn, error) {
	conn, err := v.Listener.Accept()
	return valveConn{conn, v}, err
}

func (c valveConn) Write(p []byte) (int, error) {
	if c.valve.writes.Add(1); c.valve.shut.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func TestSubscriptionNoticesASilentMaster(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		s.client.HeartbeatInterval, s.client.HeartbeatTimeout = 20*time.Millisecond, 500*time.Millisecond
		p, err := NewPublishServer(PublishConfig{ServerConfig: s.server})
		check(t, err)
		var v valve
		s.run(t, func(ctx context.Context, ln net.Listener) error {
			v.Listener = ln
			return p.Serve(ctx, &v)
		})
		sub, err := Subscribe(bounded(t), s.client, SubscribeOptions{})
		check(t, err)
		defer sub.Close()
		eventually(t, "heartbeats have outlasted the timeout", func() bool { return v.writes.Load() > 30 })
		check(t, p.Publish(packed(1), nil))
		wantPublishes(t, sub, 1)
		v.shut.Store(true)
		wantLost(t, sub)
	})
}

func TestTCPSubscriptionPingsInTheMiddleOfALongPublish(t *testing.T) {
	s := plain(TCP)
	s.client.HeartbeatInterval, s.client.HeartbeatTimeout = time.Millisecond, time.Minute
	long := strings.Repeat("x", 1<<20)
	s.run(t, func(_ context.Context, ln net.Listener) error {
		defer ln.Close()
		conn, err := ln.Accept()
		if err != nil {
			return err
		}
		defer conn.Close()
		wire := ipc.AppendBytes(heartbeatFrame(), ipc.Bare, packed(long))
		// After the echo, the publish trickles in until two more pings have come.
		for step, heard := len(heartbeatFrame())+1, 0; heard < 3*len(heartbeatFrame()); wire, step = wire[step:], 1 {
			if _, err := conn.Write(wire[:step]); err != nil {
				return err
			}
			_ = conn.SetReadDeadline(time.Now().Add(time.Millisecond))
			n, _ := conn.Read(make([]byte, 100))
			heard += n
		}
		_, err = conn.Write(wire)
		_ = conn.SetReadDeadline(time.Time{})
		_, _ = io.ReadAll(conn)
		return err
	})
	sub, err := Subscribe(bounded(t), s.client, SubscribeOptions{})
	check(t, err)
	defer sub.Close()
	wantPublishes(t, sub, long)
}

func TestTCPSubscriptionTakesBothFormsOfPublish(t *testing.T) {
	s, envelope := plain(TCP), value.NewMap("enc", "aes")
	s.run(t, func(_ context.Context, ln net.Listener) error {
		defer ln.Close()
		conn, err := ln.Accept()
		if err != nil {
			return err
		}
		defer conn.Close()
		wire := ipc.Append(nil, ipc.Bare, ipc.Frame{Body: packed(envelope)})
		if _, err = conn.Write(ipc.AppendBytes(wire, ipc.Bare, packed(envelope))); err == nil {
			_, err = io.ReadAll(conn)
		}
		return err
	})
	sub, err := Subscribe(bounded(t), s.client, SubscribeOptions{})
	check(t, err)
	defer sub.Close()
	wantPublishes(t, sub, envelope, envelope)
}

func TestTCPSubscriptionIsConfirmedOnlyOnceIdentified(t *testing.T) {
	s := plain(TCP)
	asked, answer := make(chan struct{}), make(chan struct{})
	p, err := NewPublishServer(PublishConfig{ServerConfig: s.server, Identify: func([]byte) (string, bool) {
		close(asked)
		<-answer
		return "web", true
	}})
	check(t, err)
	s.run(t, p.Serve)
	sub, err := Subscribe(bounded(t), s.client, SubscribeOptions{Hello: packed("web")})
	check(t, err)
	defer sub.Close()
	<-asked
	check(t, p.Publish(packed("for all"), nil))
	_, err = sub.Recv(bounded(t))
	select {
	case <-sub.Confirmed():
		t.Error("confirmed before it was identified")
	default:
	}
	close(answer)
	check(t, err)
	select {
	case <-sub.Confirmed():
	case <-bounded(t).Done():
		t.Fatal("never confirmed")
	}
	check(t, p.Publish(packed("for web"), []string{"web"}))
	_, err = sub.Recv(bounded(t))
	check(t, err)
}
