package event

import (
	"cmp"
	"context"
	"io/fs"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brine/brine/core/bus"
	"github.com/brine/brine/core/internal/intake"
	"github.com/brine/brine/framing/ipc"
	"github.com/brine/brine/framing/value"
)

const (
	readBuffer = 16 << 10 // takes many events in one system call
	drainTime  = 2 * time.Second
)

// Config configures a Server. A zero limit takes its default.
type Config struct {
	PubPath, PullPath string      // their folder must exist
	Mode              fs.FileMode // of both sockets; 0600
	PubMode           fs.FileMode // of the pub socket, if it differs
	Framing           ipc.Framing // of what listeners get
	Log               *slog.Logger

	// Bus bounds what waits for listeners, and its OnDrop is told of each that
	// is cut. Its WriteTimeout also bounds a sender's pause within an event.
	Bus bus.Config

	// Relays allows Relay, and so has the other events kept apart for SubscribeOwn.
	Relays bool

	MaxEventSize   int // above which Fire trims; DefaultMaxSize
	MaxConnections int // on each socket; 4,096
	MaxHeldBytes   int // by part-read events; 64 MiB, and at least one frame
}

// Stats is a snapshot of a Server.
type Stats struct {
	bus.Stats
	Malformed uint64 // events and frames refused from senders
}

// A Server is the daemon's end of a bus. It is safe for concurrent use.
type Server struct {
	cfg       Config
	log       *intake.Log
	bus       *bus.Publisher
	own       *bus.Publisher // the same, unless it relays
	budget    *intake.Budget
	pull      net.Listener
	door      *door
	malformed atomic.Uint64
	closing   sync.Once
}

// Listen binds both sockets. It takes over ones that a dead process left, and
// fails with [ErrInUse] for a live one. Follow it with Serve or Close.
func Listen(cfg Config) (*Server, error) {
	if err := checkSystem(); err != nil {
		return nil, err
	}
	cfg.Mode = cmp.Or(cfg.Mode, 0o600)
	cfg.MaxConnections = cmp.Or(max(cfg.MaxConnections, 0), 4096)
	cfg.Bus.WriteTimeout = cmp.Or(max(cfg.Bus.WriteTimeout, 0), bus.DefaultWriteTimeout)
	s := &Server{cfg: cfg, log: intake.NewLog(cfg.Log)}
	limits := cfg.Bus
	limits.OnDrop = s.dropped
	s.bus = bus.New(limits)
	if s.own = s.bus; cfg.Relays {
		s.own = bus.New(limits)
	}
	s.cfg.MaxEventSize = min(cmp.Or(max(cfg.MaxEventSize, 0), DefaultMaxSize), s.bus.MaxFrame()-ipc.Overhead)
	s.budget = intake.NewBudget(max(cmp.Or(cfg.MaxHeldBytes, 64<<20), s.bus.MaxFrame()), s.bus.MaxFrame())

	pub, err := listen(cfg.PubPath, cmp.Or(cfg.PubMode, cfg.Mode))
	if err != nil {
		return nil, err
	}
	if s.door, err = newDoor(pub, s); err != nil {
		pub.Close()
		return nil, err
	}
	if s.pull, err = listen(cfg.PullPath, cfg.Mode); err != nil {
		s.door.close()
		return nil, err
	}
	return s, nil
}

// Serve runs the bus until ctx ends, and then does what Close does.
func (s *Server) Serve(ctx context.Context) error {
	defer s.Close()
	s.door.start()
	return intake.Accept(ctx, s.pull, s.cfg.MaxConnections, s.log, s.receive)
}

// Close removes both sockets, gives listeners two seconds to take what is
// queued, and waits for their connections to end. Serve calls it; call it
// yourself for a server that is never served. It may be called more than once.
func (s *Server) Close() {
	s.closing.Do(func() {
		s.pull.Close()
		s.door.close()
		ctx, cancel := context.WithTimeout(context.Background(), drainTime)
		defer cancel()
		if cmp.Or(s.bus.Shutdown(ctx), s.own.Shutdown(ctx)) != nil {
			s.log.Warn("Some event listeners had not taken their events at shutdown")
		}
		s.door.wg.Wait()
	})
}

// Fire stamps an event and publishes it, without waiting for any listener.
func (s *Server) Fire(tag string, data *value.Map) error {
	body, err := Encode(Event{Tag: tag, Data: data}, time.Now(), s.cfg.MaxEventSize)
	if err != nil {
		return err
	}
	s.door.admit()
	return s.publish(ipc.AppendBytes(nil, s.cfg.Framing, body))
}

// publish publishes frames that began on this bus.
func (s *Server) publish(frames ...[]byte) error {
	err := s.bus.PublishAll(frames)
	if s.own != s.bus {
		err = cmp.Or(err, s.own.PublishAll(frames))
	}
	return err
}

// Relay publishes, as it is, the body of an event from another bus. It needs Config.Relays.
func (s *Server) Relay(body []byte) error {
	if _, _, err := split(body); err != nil {
		return err
	}
	s.door.admit()
	return s.bus.Publish(ipc.AppendBytes(nil, s.cfg.Framing, body))
}

// Subscribe returns a listener inside this process, which gets every event from
// now on under the same limits as any other. The name is for logs and OnDrop.
// Close it when it is no longer read, or it holds up the server's Close.
func (s *Server) Subscribe(name string) (*Listener, error) { return s.subscribe(s.bus, name) }

// SubscribeOwn is Subscribe without the events that are relayed.
func (s *Server) SubscribeOwn(name string) (*Listener, error) { return s.subscribe(s.own, name) }

// OwnPublished counts the events that were not relayed.
func (s *Server) OwnPublished() uint64 { return s.own.Stats().Published }

func (s *Server) subscribe(to *bus.Publisher, name string) (*Listener, error) {
	sub, err := to.Subscribe(name, nil, nil)
	if err != nil {
		return nil, err
	}
	return &Listener{from: &localStream{sub: sub, skip: len(ipc.AppendHeader(nil, s.cfg.Framing, nil, 0))}}, nil
}

// Stats returns the server's present state and its counters.
func (s *Server) Stats() Stats { return Stats{Stats: s.bus.Stats(), Malformed: s.malformed.Load()} }

func (s *Server) dropped(name string, reason error) {
	s.log.Warn("Dropped an event listener", "listener", name, "reason", reason)
	if s.cfg.Bus.OnDrop != nil {
		s.cfg.Bus.OnDrop(name, reason)
	}
}
