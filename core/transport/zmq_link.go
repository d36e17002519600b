//go:build cgo && unix

package transport

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	zmq "github.com/pebbe/zmq4"

	"github.com/brine/brine/core/internal/intake"
)

const (
	zmqQueueLength = 16

	// noReconnect outlasts any link that has been lost. Turning reconnection
	// off would make libzmq discard a reply that came just before the loss.
	noReconnect = 7 * 24 * time.Hour
)

var (
	errRefused   = errors.New("the connection was refused, or the host is unreachable")
	errHandshake = errors.New("the peer is not this port of a ZeroMQ master")
	errLost      = errors.New("the master closed the connection or stopped answering")
)

// monitors numbers the addresses of socket monitors.
var monitors atomic.Uint64

// A zmqLink is a libzmq socket that makes one connection in its life. A
// goroutine follows the socket's monitor to learn of that connection's fate.
type zmqLink struct {
	socket    *zmqSocket
	connected chan struct{}
	alive     context.Context // its cause says why the link ended
	end       context.CancelCauseFunc
	watcher   sync.WaitGroup

	mu      sync.Mutex
	monitor *zmqSocket
	fd      int // of libzmq's TCP connection
	greeted bool
}

func dialZMQRequests(ctx context.Context, cfg *ClientConfig, addr netip.AddrPort) (link, error) {
	return dialZMQ(ctx, cfg, addr, zmq.REQ, nil)
}

func dialZMQFeed(ctx context.Context, cfg *ClientConfig, addr netip.AddrPort, opts SubscribeOptions) (feed, error) {
	topics := []string{""}
	if opts.Filtering {
		topics = []string{broadcastTopic, topicOf(opts.ID)}
	}
	l, err := dialZMQ(ctx, cfg, addr, zmq.SUB, topics)
	return zmqFeed{l, topicOf(opts.ID)}, err
}

func dialZMQ(ctx context.Context, cfg *ClientConfig, addr netip.AddrPort, kind zmq.Type, topics []string) (*zmqLink, error) {
	l := &zmqLink{connected: make(chan struct{})}
	l.alive, l.end = context.WithCancelCause(context.Background())
	err := l.connect(cfg, addr, kind, topics)
	if err == nil {
		l.watcher.Go(func() { l.end(l.monitor.wait(l.alive, l.readEvents)) })
		select {
		case <-l.connected:
			return l, nil
		case <-l.alive.Done():
			err = context.Cause(l.alive)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	l.close()
	return nil, err
}

func (l *zmqLink) connect(cfg *ClientConfig, addr netip.AddrPort, kind zmq.Type, topics []string) (err error) {
	if l.socket, err = newZMQSocket(kind); err != nil {
		return err
	}
	if l.monitor, err = newZMQSocket(zmq.PAIR); err != nil {
		return err
	}
	s, events := l.socket, fmt.Sprintf("inproc://monitor-%d", monitors.Add(1))
	seconds := func(d time.Duration) int { return max(1, int(d/time.Second)) }
	err = errors.Join(
		s.SetIpv6(addr.Addr().Is6()),
		s.SetReconnectIvl(noReconnect),
		s.SetRcvhwm(zmqQueueLength),
		s.SetMaxmsgsize(int64(cfg.MaxBytes)),
		s.SetTcpKeepalive(1),
		s.SetTcpKeepaliveIdle(seconds(cfg.KeepAliveIdle)),
		s.SetTcpKeepaliveIntvl(seconds(cfg.KeepAliveInterval)),
		s.SetTcpKeepaliveCnt(cfg.KeepAliveCount),
		s.SetTcpMaxrt(cfg.deadAfter()),
		s.Monitor(events, zmq.EVENT_ALL),
		l.monitor.Connect(events),
	)
	if kind == zmq.SUB { // a request has a time limit instead
		// libzmq counts the timeout from a ping.
		err = errors.Join(err, s.SetHeartbeatIvl(cfg.HeartbeatInterval), s.SetHeartbeatTimeout(cfg.HeartbeatTimeout-cfg.HeartbeatInterval))
	}
	for _, topic := range topics {
		err = errors.Join(err, s.SetSubscribe(topic))
	}
	if err != nil {
		return err
	}
	if cfg.SourceIP.IsValid() {
		return s.Connect(fmt.Sprintf("tcp://%s;%s", netip.AddrPortFrom(cfg.SourceIP, 0), addr))
	}
	return s.Connect("tcp://" + addr.String())
}

// readEvents takes in all that the monitor has to say, and so ends in EAGAIN.
func (l *zmqLink) readEvents() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		event, _, fd, err := l.monitor.RecvEvent(zmq.DONTWAIT)
		switch {
		case err != nil:
			return err
		case event == zmq.EVENT_CONNECT_DELAYED:
		case event == zmq.EVENT_CONNECTED:
			l.fd = fd
		case event == zmq.EVENT_HANDSHAKE_SUCCEEDED && !l.greeted:
			l.greeted = true
			close(l.connected)
		case l.greeted:
			l.end(errLost)
		case l.fd != 0:
			l.end(errHandshake)
		default:
			l.end(errRefused)
		}
	}
}

// usable asks the kernel first, since libzmq may not have noticed a close yet.
// libzmq reports a loss before it closes the descriptor, so if the number has
// gone to another file by then, the monitor says so.
func (l *zmqLink) usable() bool {
	l.mu.Lock()
	fd := l.fd
	l.mu.Unlock()
	_, closed := peek(uintptr(fd))
	return !closed && wouldBlock(l.readEvents()) && l.alive.Err() == nil
}

func (l *zmqLink) close() {
	l.end(ErrClosed)
	l.watcher.Wait()
	if l.socket != nil {
		// An event for a monitor that has gone would block libzmq's thread.
		_ = l.socket.Monitor("", 0) // fails only on a closed socket
		l.socket.close()
	}
	if l.monitor != nil {
		l.monitor.close()
	}
}

// receive calls handle for each message until it reports done or fails. What
// arrived before the link was lost is handled first.
func (l *zmqLink) receive(ctx context.Context, handle func(parts [][]byte) (done bool, err error)) error {
	waiting, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer intake.OnDone(l.alive, func() { cancel(context.Cause(l.alive)) })()
	try := func() error {
		for ctx.Err() == nil {
			parts, err := l.socket.RecvMessageBytes(zmq.DONTWAIT)
			if err != nil {
				return err
			}
			if done, err := handle(parts); done || err != nil {
				return err
			}
		}
		return ctx.Err()
	}
	err := l.socket.wait(waiting, try)
	if err != nil && errors.Is(err, context.Cause(l.alive)) {
		if last := try(); !wouldBlock(last) {
			return last
		}
	}
	return err
}

func (l *zmqLink) roundTrip(ctx context.Context, payload []byte) (reply []byte, err error) {
	if _, err := l.socket.SendBytes(payload, zmq.DONTWAIT); err != nil {
		return nil, err
	}
	err = l.receive(ctx, func(parts [][]byte) (bool, error) {
		reply = parts[len(parts)-1]
		return true, nil
	})
	return reply, err
}

type zmqFeed struct {
	*zmqLink
	topic string // the minion's own
}

// run checks topics itself, for a master that filters when the minion does not.
func (f zmqFeed) run(ctx context.Context, confirm func(), deliver func([]byte) error) error {
	confirm() // by the handshake
	return f.receive(ctx, func(parts [][]byte) (bool, error) {
		if first := parts[0]; len(parts) > 1 && string(first) != broadcastTopic && string(first) != f.topic {
			return false, nil
		}
		return false, deliver(parts[len(parts)-1])
	})
}
