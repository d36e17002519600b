package sim

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/framing/ipc"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
	"github.com/brine/brine/framing/zmtp"
)

// A Minion sends requests to a master from this process, one at a time over one
// connection. It takes no jobs. Call signs in when it must, and SignIn always.
type Minion struct {
	*channel.Client
	ID     string
	Grains *value.Map // sent by Pillar; the caller may change them between calls

	line *line
}

// NewMinion returns a minion of master without connecting. Follow it with Close.
func NewMinion(master *fleet.Master, id string) (*Minion, error) {
	at, err := addressOf(master)
	if err != nil {
		return nil, err
	}
	keys, err := sharedKeys()
	if err != nil {
		return nil, err
	}
	return newMinion(&line{at: at, cut: new(atomic.Bool)}, id, keys, channel.Trust{})
}

func newMinion(l *line, id string, keys keyRing, trust channel.Trust) (*Minion, error) {
	client, err := channel.NewClient(channel.ClientConfig{ID: id, Key: keys.of(id), Trust: trust}, l)
	return &Minion{Client: client, ID: id, Grains: Grains(id), line: l}, err
}

// Close disconnects.
func (m *Minion) Close() { m.line.close() }

// Pillar sends the grains, and returns the pillar that the master compiles.
func (m *Minion) Pillar(ctx context.Context) (*value.Map, error) {
	return pack.AsMap(m.CallPrivate(ctx, "_pillar", value.NewMap("grains", m.Grains, "saltenv", nil, "pillarenv", nil,
		"pillar_override", value.NewMap(), "extra_minion_data", value.NewMap(), "ver", "2")))
}

// Return sends the result of a job, and fails unless the master acknowledges it.
func (m *Minion) Return(ctx context.Context, jid, fun string, args []any, result any) error {
	reply, err := m.Call(ctx, "_return", value.NewMap("jid", jid, "fun", fun, "fun_args", value.NewList(args...),
		"return", result, "retcode", 0, "success", true))
	if err == nil && reply != nil && reply != true {
		err = fmt.Errorf("the master answered the return of %s with %.200s", jid, value.Repr(reply))
	}
	return err
}

// An address says where a master takes requests.
type address struct {
	Transport fleet.Transport
	Host      string
	Port      int
}

func addressOf(m *fleet.Master) (address, error) {
	if m.Transport != fleet.ZeroMQ && m.Transport != fleet.TCP {
		return address{}, fmt.Errorf("simulated minions speak zeromq and tcp, not %s", m.Transport)
	}
	return address{m.Transport, m.Host, m.RetPort}, nil
}

// A line is a minion's way to its master.
type line struct {
	at      address
	cut     *atomic.Bool
	signIns atomic.Int64 // sent, whether or not they were answered
	givenUp atomic.Int64 // those that were not

	mu       sync.Mutex // held for a whole request
	requests *wire
}

func (l *line) dial(ctx context.Context, number int, p port) (*wire, error) {
	return dialWire(ctx, l.at.Transport, net.JoinHostPort(l.at.Host, strconv.Itoa(number)), p, l.cut)
}

// Request connects if need be, and hangs up after a failure.
func (l *line) Request(ctx context.Context, payload []byte) (reply []byte, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.requests == nil || !l.requests.idle() {
		l.hangUp()
		if l.requests, err = l.dial(ctx, l.at.Port, requestPort); err != nil {
			return nil, err
		}
	}
	if cmd, _ := pack.Raw(payload).Field("load").Field("cmd").Bytes(); string(cmd) == "_auth" {
		l.signIns.Add(1)
		defer func() {
			if err != nil {
				l.givenUp.Add(1)
			}
		}()
	}
	w := l.requests
	defer context.AfterFunc(ctx, func() { w.conn.Close() })()
	if l.at.Transport == fleet.ZeroMQ {
		err = w.write(zmtp.AppendMessage(nil, nil, payload))
	} else {
		err = w.write(ipc.Append(nil, ipc.Bare, ipc.Frame{Head: []byte(requestHead), Body: payload}))
	}
	if err == nil {
		reply, err = w.receive(ctx)
	}
	if err != nil {
		l.hangUp()
	}
	return reply, err
}

func (l *line) hangUp() {
	if l.requests != nil {
		l.requests.close()
		l.requests = nil
	}
}

func (l *line) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hangUp()
}

// subscribe connects to the publish port. Only TCP uses hello.
func (l *line) subscribe(ctx context.Context, number int, hello []byte) (*wire, error) {
	w, err := l.dial(ctx, number, publishPort)
	if err != nil {
		return nil, err
	}
	opening := zmtp.AppendCommand(nil, "SUBSCRIBE", nil)
	if l.at.Transport == fleet.TCP {
		opening = append(ipc.Append(nil, ipc.Bare, ipc.Frame{Body: hello}), tcpPing...)
	}
	if err := w.write(opening); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

// keyRing is the few key pairs that all simulated minions share, since making
// one takes far longer than all else that a minion does.
type keyRing [2]*crypt.PrivateKey

var sharedKeys = sync.OnceValues(func() (keys keyRing, err error) {
	for i := 0; i < len(keys) && err == nil; i++ {
		keys[i], err = crypt.GenerateKey(2048)
	}
	return keys, err
})

func (k keyRing) of(id string) *crypt.PrivateKey { return k[hash(id)%uint32(len(k))] }
