package transport

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/brine/brine/core/bus"
	"github.com/brine/brine/core/internal/intake"
	"github.com/brine/brine/framing/ipc"
	"github.com/brine/brine/framing/zmtp"
)

// publishOverhead is the most that either transport adds to a payload.
const publishOverhead = max(ipc.Overhead, 2*zmtp.MaxHeader+len(broadcastTopic))

// PublishConfig configures the master's publish port.
type PublishConfig struct {
	ServerConfig
	Bus bus.Config // its WriteTimeout defaults to StallTimeout

	Filtering bool // zmq_filtering
	Syndics   bool // order_masters: with Filtering, syndics get every publish

	// Identify checks the packed body of a TCP subscriber's opening message,
	// and returns the id that it proves. A subscriber that fails is dropped, so
	// that it signs in again rather than missing its jobs. At MaxConnections, a new
	// connection takes the place of the oldest that has yet to prove one.
	Identify func(body []byte) (id string, ok bool)
	// OnPresence is told when a subscriber has been identified, and when that
	// connection ends. It runs on the connection's goroutine. One id may have
	// several connections.
	OnPresence func(peer Peer, present bool)
}

// A Peer is a connected subscriber.
type Peer struct {
	Remote net.Addr
	ID     string // empty until proved, and always on ZeroMQ
}

// A PublishServer sends publishes to subscribers. It never waits for one: a
// subscriber that falls behind is dropped. It is safe for concurrent use.
type PublishServer struct {
	cfg PublishConfig
	log *intake.Log
	bus *bus.Publisher

	// sending keeps a topic and the payload after it together in each queue.
	sending sync.Mutex

	mu    sync.Mutex
	peers map[*subscriber]struct{}
}

// NewPublishServer returns a server with no subscribers.
func NewPublishServer(cfg PublishConfig) (*PublishServer, error) {
	if err := cfg.prepare(); err != nil {
		return nil, err
	}
	orDefault(&cfg.Bus.WriteTimeout, cfg.StallTimeout)
	return &PublishServer{
		cfg: cfg, log: intake.NewLog(cfg.Log), bus: bus.New(cfg.Bus), peers: map[*subscriber]struct{}{},
	}, nil
}

// Serve takes subscribers from ln until ctx ends, and closes ln. They then have
// DrainTimeout to take what is queued. It returns nil once everything it
// started has ended, and can be called only once.
func (s *PublishServer) Serve(ctx context.Context, ln net.Listener) error {
	defer s.bus.Close()
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer intake.OnDone(ctx, func() {
		defer stop()
		drain, cancel := context.WithTimeout(serving, s.cfg.DrainTimeout)
		defer cancel()
		if s.bus.Shutdown(drain) != nil {
			s.log.Warn("Some subscribers had not taken their publishes at shutdown")
		}
	})()
	// After its opening messages, a subscriber sends only heartbeats.
	parking := intake.Parking{Crowd: s.cfg.crowd, Rest: s.cfg.HeartbeatInterval / 100}
	return intake.Host(serving, ln, s.cfg.MaxConnections, parking, s.log, s.open)
}

// MaxPayload is the size up to which Publish takes any payload.
func (s *PublishServer) MaxPayload() int { return s.bus.MaxFrame() - publishOverhead }

// Stats returns the state and counters of the subscribers' queues.
func (s *PublishServer) Stats() bus.Stats { return s.bus.Stats() }

// Publish queues a packed payload for every subscriber if targets is nil, and
// otherwise for those ids alone. ZeroMQ without Filtering cannot tell
// subscribers apart, and always sends to all. The error is a
// *[bus.FrameTooLargeError] or [bus.ErrClosed].
func (s *PublishServer) Publish(payload []byte, targets []string) error {
	if len(payload) > s.MaxPayload() {
		return &bus.FrameTooLargeError{Size: len(payload), Max: s.MaxPayload()}
	}
	s.sending.Lock()
	defer s.sending.Unlock()
	switch {
	case s.cfg.Kind == TCP:
		return s.bus.PublishTo(ipc.AppendBytes(nil, ipc.Bare, payload), among(targets))
	case !s.cfg.Filtering:
		return s.bus.Publish(zmtp.AppendMessage(nil, payload))
	case targets == nil:
		return s.bus.Publish(zmtp.AppendMessage(nil, []byte(broadcastTopic), payload))
	}
	return s.publishTopics(payload, targets)
}

func among(targets []string) func(*bus.Subscriber) bool {
	if targets == nil {
		return nil
	}
	ids := make(map[string]bool, len(targets))
	for _, id := range targets {
		ids[id] = true
	}
	return func(sub *bus.Subscriber) bool {
		id := sub.Tag().(*subscriber).peer().ID
		return id != "" && ids[id]
	}
}

// publishTopics queues its own topic for each target, then one payload for all
// of them, so that the payload is held once however many they are.
func (s *PublishServer) publishTopics(payload []byte, targets []string) error {
	topics := make([]string, 0, len(targets)+1)
	for _, id := range targets {
		topics = append(topics, topicOf(id))
	}
	if s.cfg.Syndics {
		topics = append(topics, syndicTopic)
	}
	slices.Sort(topics)
	chosen := map[*bus.Subscriber]bool{}
	for _, p := range s.subscribers() {
		if topic, ok := p.firstMatch(topics); ok {
			chosen[p.queue] = p.queue.Send(append(zmtp.AppendHeader(nil, len(topic), true), topic...)) == nil
		}
	}
	return s.bus.PublishTo(zmtp.AppendMessage(nil, payload), func(sub *bus.Subscriber) bool { return chosen[sub] })
}

// Disconnect drops the subscribers that proved id on TCP, or that subscribed to
// its topic on ZeroMQ.
func (s *PublishServer) Disconnect(id string) {
	topic := topicOf(id)
	for _, p := range s.subscribers() {
		if p.is(id, topic) {
			p.queue.Close()
		}
	}
}

// Peers returns the connected subscribers, in order of id.
func (s *PublishServer) Peers() []Peer {
	var peers []Peer
	for _, p := range s.subscribers() {
		peers = append(peers, p.peer())
	}
	slices.SortFunc(peers, func(a, b Peer) int { return strings.Compare(a.ID, b.ID) })
	return peers
}

func (s *PublishServer) subscribers() []*subscriber {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make([]*subscriber, 0, len(s.peers))
	for p := range s.peers {
		all = append(all, p)
	}
	return all
}
