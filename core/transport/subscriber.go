package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/brine/brine/core/bus"
	"github.com/brine/brine/core/internal/intake"
	"github.com/brine/brine/framing/ipc"
	"github.com/brine/brine/framing/zmtp"
)

// What a subscriber may send. A minion has two topics of at most 40 bytes, and
// its opening message is a signature and an id.
const (
	maxTopics     = 16
	maxTopicBytes = 255
	maxHelloBytes = 8 << 10
)

var errUnidentified = errors.New("the subscriber did not prove its id")

// A subscriber is one peer of the publish port. Its session reads, and waits
// for the bus's writes to end.
type subscriber struct {
	remote net.Addr
	queue  *bus.Subscriber

	mu     sync.Mutex // taken under the bus's lock
	id     string
	topics []string
}

func (s *PublishServer) open(ctx context.Context, guest *intake.Guest) (intake.Session, error) {
	conn, err := s.cfg.secure(ctx, guest.Conn)
	if err != nil {
		return intake.Session{}, err
	}
	src := guest.Source(ctx, conn, s.cfg.StallTimeout)
	src.Interval, src.Timeout = s.cfg.lateBeat(), s.cfg.HeartbeatTimeout
	p := &subscriber{remote: conn.RemoteAddr()}
	var read func() error
	if s.cfg.Kind == ZeroMQ {
		r := zmtp.NewReader(src, zmtp.Options{MaxBytes: 1 + maxTopicBytes, MaxParts: 1})
		greeting, err := greet(ctx, conn, r, s.cfg.StallTimeout, "SUB", "XSUB")
		if err != nil {
			return intake.Session{}, err
		}
		if greeting.Heartbeats() {
			src.Ping = func() error { return s.send(p, zmtp.AppendPing(nil)) }
		}
		guest.VouchIf(func() bool { return s.cfg.knows(p.remote) })
		src.Begun, read = r.Begun, func() error { return s.readZMTP(p, r) }
	} else {
		r := ipc.NewReader(src, ipc.Options{MaxBytes: maxHelloBytes})
		guest.VouchIf(func() bool { return s.cfg.Identify == nil || p.peer().ID != "" })
		src.Begun, read = r.Begun, func() error { return s.readTCP(p, src, r) }
	}
	if err := s.join(p, guest); errors.Is(err, bus.ErrClosed) {
		return intake.Session{}, net.ErrClosed // shutting down, which is no fault of the peer's
	} else if err != nil {
		return intake.Session{}, err
	}
	wait := p.queue.Feed(conn)
	return intake.Session{Read: read, End: func(readErr error) error {
		s.leave(p)
		if writeErr := wait(); !errors.Is(writeErr, bus.ErrClosed) {
			return writeErr
		}
		return readErr
	}}, nil
}

// join adds p to the bus. A ZeroMQ peer gets our READY only now, so it misses
// no broadcast once it sees the handshake end.
func (s *PublishServer) join(p *subscriber, guest *intake.Guest) (err error) {
	s.sending.Lock()
	defer s.sending.Unlock()
	p.queue, err = s.bus.Subscribe(p.remote.String(), p, guest.Close)
	if err == nil && s.cfg.Kind == ZeroMQ {
		if err = p.queue.Send(zmtp.AppendReady(nil, "PUB")); err != nil {
			p.queue.Close()
		}
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peers[p] = struct{}{}
	return nil
}

func (s *PublishServer) leave(p *subscriber) {
	p.queue.Close()
	s.mu.Lock()
	delete(s.peers, p)
	s.mu.Unlock()
	if peer := p.peer(); peer.ID != "" && s.cfg.OnPresence != nil {
		s.cfg.OnPresence(peer, false)
	}
}

func (s *PublishServer) send(p *subscriber, frame []byte) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	return p.queue.Send(frame)
}

func (s *PublishServer) readTCP(p *subscriber, src *intake.Source, r *ipc.Reader) error {
	beat := func() error { return s.send(p, heartbeatFrame()) }
	for {
		f, err := r.Next()
		switch {
		case err != nil:
		case string(f.Head) == heartbeatHead:
			src.Ping = beat // a peer that sends heartbeats also answers them
			err = beat()
		case s.cfg.Identify != nil && p.peer().ID == "":
			err = s.identify(p, f.Body)
		}
		if err != nil {
			return err
		}
	}
}

func heartbeatFrame() []byte {
	return ipc.Append(nil, ipc.Bare, ipc.Frame{Head: []byte(heartbeatHead), Body: []byte(heartbeatBody)})
}

func (s *PublishServer) identify(p *subscriber, body []byte) error {
	id, ok := s.cfg.Identify(body)
	if !ok || id == "" {
		return errUnidentified
	}
	p.mu.Lock()
	p.id = id
	p.mu.Unlock()
	if s.cfg.OnPresence != nil {
		s.cfg.OnPresence(p.peer(), true)
	}
	return nil
}

func (s *PublishServer) readZMTP(p *subscriber, r *zmtp.Reader) error {
	for {
		m, err := r.Next()
		if topic, add, ok := m.Subscription(); ok {
			err = p.subscribe(string(topic), add)
		} else if pong := m.Pong(); pong != nil {
			err = s.send(p, pong)
		}
		if err != nil {
			return err
		}
	}
}

func (p *subscriber) subscribe(topic string, add bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.topics = slices.DeleteFunc(p.topics, func(t string) bool { return t == topic })
	if !add {
		return nil
	}
	if len(p.topics) == maxTopics || len(topic) > maxTopicBytes {
		return fmt.Errorf("a subscriber may have %d topics of up to %d bytes", maxTopics, maxTopicBytes)
	}
	p.topics = append(p.topics, topic)
	return nil
}

// firstMatch returns one of the sorted topics that begins with a subscription.
func (p *subscriber) firstMatch(topics []string) (string, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, prefix := range p.topics {
		if i, _ := slices.BinarySearch(topics, prefix); i < len(topics) && strings.HasPrefix(topics[i], prefix) {
			return topics[i], true
		}
	}
	return "", false
}

func (p *subscriber) is(id, topic string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return id != "" && p.id == id || slices.Contains(p.topics, topic)
}

func (p *subscriber) peer() Peer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Peer{Remote: p.remote, ID: p.id}
}
