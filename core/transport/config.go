// Package transport carries packed msgpack payloads between Salt's master and
// its peers, over ZeroMQ or Salt's own TCP protocol. It does not look inside
// them.
//
// The master's side is [ServeRequests] and [PublishServer]. Both speak ZMTP
// themselves, so that what a stranger sends is bounded. The other side is
// [Client] and [Subscribe], which dial ZeroMQ through libzmq.
//
// In every configuration, a limit or time that is not positive takes its
// default.
package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"time"
)

// Kind is a value of Salt's transport setting.
type Kind string

// The transports.
const (
	ZeroMQ Kind = "zeromq"
	TCP    Kind = "tcp"
)

func (k Kind) check(secure *tls.Config) error {
	if k != ZeroMQ && k != TCP {
		return fmt.Errorf("transport %q is not supported: use %s or %s", k, ZeroMQ, TCP)
	}
	if k == ZeroMQ && secure != nil {
		return errors.New("TLS needs the tcp transport")
	}
	return nil
}

// Liveness says how a dead peer is noticed.
type Liveness struct {
	HeartbeatInterval time.Duration // between pings; 20 s
	HeartbeatTimeout  time.Duration // of silence that ends a connection; 45 s at that interval
	StallTimeout      time.Duration // without progress in a handshake, message or write; 60 s

	// TCP keepalive is always on: it is all that a TCP peer without heartbeats
	// is judged by. The defaults give up after 50 s.
	KeepAliveIdle     time.Duration // 20 s
	KeepAliveInterval time.Duration // 10 s
	KeepAliveCount    int           // 3
}

func (l *Liveness) setDefaults() {
	orDefault(&l.HeartbeatInterval, 20*time.Second)
	orDefault(&l.HeartbeatTimeout, l.HeartbeatInterval*9/4)
	orDefault(&l.StallTimeout, 60*time.Second)
	orDefault(&l.KeepAliveIdle, 20*time.Second)
	orDefault(&l.KeepAliveInterval, 10*time.Second)
	orDefault(&l.KeepAliveCount, 3)
	// A peer must get a ping before it can be blamed for not answering.
	l.HeartbeatInterval = max(min(l.HeartbeatInterval, l.HeartbeatTimeout/2), time.Millisecond)
}

// lateBeat is the silence after which the master pings. It is past
// HeartbeatInterval, so that a peer that sends pings of its own gets none.
func (l *Liveness) lateBeat() time.Duration { return l.HeartbeatInterval * 5 / 4 }

// deadAfter is how long the kernel waits for a peer that acknowledges nothing.
func (l *Liveness) deadAfter() time.Duration {
	return l.KeepAliveIdle + time.Duration(l.KeepAliveCount)*l.KeepAliveInterval
}

// ServerConfig configures one of the master's ports.
type ServerConfig struct {
	Kind Kind
	TLS  *tls.Config // TCP only
	Log  *slog.Logger
	Liveness

	MaxConnections int           // 65,536
	DrainTimeout   time.Duration // for work in flight at shutdown; 10 s

	// Known says whether a peer comes from where a minion does; if nil, all do. It must
	// be quick. The requests of others get half of MaxHeldBytes' shared room, and get it
	// last. At MaxConnections, a new subscriber on ZeroMQ, where none can prove who it
	// is, takes the place of the oldest of them.
	Known func(remote net.Addr) bool

	// These apply to the request port only.
	MaxRequestBytes int // with its framing; 64 MiB
	MaxHeldBytes    int // by all requests above 4 KiB, at three times their size, until answered, and a quarter of what unread replies may hold; 256 MiB
	MaxInFlight     int // requests being handled for one connection; 16

	// Slow, if set, picks the requests that come from a whole fleet at once and take
	// long. Beyond MaxSlow of them, they wait in order of arrival, without a goroutine
	// each. It must be quick.
	Slow    func(payload []byte) bool
	MaxSlow int // 256

	// crowd is how many connections keep a goroutine while idle: 256, or none if
	// negative. They save a few microseconds on each message.
	crowd int
}

func (c *ServerConfig) knows(remote net.Addr) bool { return c.Known == nil || c.Known(remote) }

func (c *ServerConfig) prepare() error {
	c.setDefaults()
	orDefault(&c.MaxConnections, 1<<16)
	orDefault(&c.DrainTimeout, 10*time.Second)
	orDefault(&c.MaxRequestBytes, 64<<20)
	orDefault(&c.MaxHeldBytes, max(256<<20, c.MaxRequestBytes))
	orDefault(&c.MaxInFlight, 16)
	orDefault(&c.MaxSlow, 256)
	c.crowd = cmp.Or(c.crowd, 256)
	if c.MaxHeldBytes < c.MaxRequestBytes {
		return fmt.Errorf("the limit on request bytes held (%d) is below the limit on one request (%d)",
			c.MaxHeldBytes, c.MaxRequestBytes)
	}
	return c.Kind.check(c.TLS)
}

// ClientConfig says how to reach one of a master's ports.
type ClientConfig struct {
	Kind Kind
	Host string // a name, resolved afresh for each connection, or an address
	Port int
	TLS  *tls.Config // TCP only; its ServerName defaults to Host
	Liveness

	SourceIP netip.Addr // to connect from, if valid
	// Resolver replaces the system's. Its addresses are tried in order.
	Resolver func(ctx context.Context, host string) ([]netip.Addr, error)

	ConnectTimeout time.Duration // for each address, handshake included; 10 s
	MaxConnections int           // of a Client; 4
	SpareTimeout   time.Duration // after which a Client keeps one idle connection only; 5 s
	MaxBytes       int           // of one reply or publish; 256 MiB
}

func (c *ClientConfig) prepare() error {
	c.setDefaults()
	orDefault(&c.ConnectTimeout, 10*time.Second)
	orDefault(&c.MaxConnections, 4)
	orDefault(&c.SpareTimeout, 5*time.Second)
	orDefault(&c.MaxBytes, 256<<20)
	if c.Resolver == nil {
		c.Resolver = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	if c.Host == "" || c.Port < 1 || c.Port > 65535 {
		return fmt.Errorf("host %q and port %d do not name a master", c.Host, c.Port)
	}
	return c.Kind.check(c.TLS)
}

func orDefault[T int | time.Duration](setting *T, fallback T) {
	if *setting <= 0 {
		*setting = fallback
	}
}
