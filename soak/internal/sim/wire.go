package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/framing/ipc"
	"github.com/brine/brine/framing/zmtp"
)

const (
	heartbeatInterval = 20 * time.Second
	// Brine's heartbeat on TCP, which Python's master ignores.
	heartbeatHead = "\x81\xa9heartbeat\xc3" // {heartbeat: true}
	heartbeatBody = "\x81\xa3enc\xa5clear"  // {enc: clear}
	// One request is in flight at a time, and a late reply ends its connection.
	requestHead = "\x81\xa3mid\x01" // {mid: 1}
)

var (
	zmtpPing = zmtp.AppendPing(nil)
	tcpPing  = ipc.Append(nil, ipc.Bare, ipc.Frame{Head: []byte(heartbeatHead), Body: []byte(heartbeatBody)})
)

// A wire is one connection to either port of a master. It frames for itself,
// since libzmq would take three descriptors and far more memory for each.
type wire struct {
	conn     net.Conn
	cut      *atomic.Bool // once set, nothing more is read, written or noticed
	payloads chan []byte  // closed when the connection is lost
	err      error        // why; set before that

	ctx     context.Context // ends at close
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// A port is what a wire's two uses differ in.
type port struct {
	socketType string // on ZeroMQ
	queue      int    // payloads read ahead
	pings      bool
}

var (
	requestPort = port{socketType: "REQ"}
	publishPort = port{socketType: "SUB", queue: 64, pings: true}
)

func dialWire(ctx context.Context, transport fleet.Transport, addr string, p port, cut *atomic.Bool) (*wire, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	w := &wire{conn: conn, cut: cut, payloads: make(chan []byte, p.queue)}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	next, ping := w.tcpReader(), tcpPing
	if transport == fleet.ZeroMQ {
		ping = zmtpPing
		if next, err = w.zmtpReader(ctx, p.socketType); err != nil {
			w.close()
			return nil, fmt.Errorf("ZMTP handshake: %w", err)
		}
	}
	w.running.Go(func() { w.read(next) })
	if p.pings {
		w.running.Go(func() { w.beat(ping) })
	}
	return w, nil
}

func (w *wire) close() {
	w.cancel()
	w.conn.Close()
	w.running.Wait()
}

// A reader returns the next payload, or nil for a heartbeat.
type reader func() ([]byte, error)

func (w *wire) tcpReader() reader {
	r := ipc.NewReader(w.conn, ipc.Options{})
	return func() ([]byte, error) {
		f, err := r.Next()
		if err != nil || bytes.Equal(f.Head, []byte(heartbeatHead)) {
			return nil, err
		}
		return f.Body, nil
	}
}

func (w *wire) zmtpReader(ctx context.Context, socketType string) (reader, error) {
	defer context.AfterFunc(ctx, func() { w.conn.Close() })()
	r := zmtp.NewReader(w.conn, zmtp.Options{})
	if err := w.write(zmtp.AppendGreeting(nil)); err != nil {
		return nil, err
	}
	if _, err := r.Greeting(); err != nil {
		return nil, err
	}
	if err := w.write(zmtp.AppendReady(nil, socketType)); err != nil {
		return nil, err
	}
	m, err := r.Next()
	if err == nil {
		_, err = m.Ready()
	}
	return func() ([]byte, error) {
		m, err := r.Next()
		if pong := m.Pong(); pong != nil {
			return nil, w.write(pong)
		}
		if len(m.Parts) == 0 {
			return nil, err
		}
		return m.Parts[len(m.Parts)-1], nil
	}, err
}

func (w *wire) read(next reader) {
	defer close(w.payloads)
	for {
		payload, err := next()
		if w.cut.Load() {
			<-w.ctx.Done()
		}
		if w.err = errors.Join(err, w.ctx.Err()); w.err != nil {
			return
		}
		if payload != nil {
			select {
			case w.payloads <- payload:
			case <-w.ctx.Done():
			}
		}
	}
}

func (w *wire) beat(ping []byte) {
	for sleep(w.ctx, heartbeatInterval) && w.write(ping) == nil {
	}
}

func (w *wire) write(frame []byte) error {
	if w.cut.Load() {
		return nil
	}
	_, err := w.conn.Write(frame)
	return err
}

// receive returns the next payload.
func (w *wire) receive(ctx context.Context) ([]byte, error) {
	select {
	case payload, ok := <-w.payloads:
		if !ok {
			return nil, fmt.Errorf("the connection to the master was lost: %w", w.err)
		}
		return payload, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// idle reports whether the connection is sound and has nothing to read.
func (w *wire) idle() bool {
	select {
	case <-w.payloads:
		return false
	default:
		return true
	}
}

// sleep reports whether it slept to the end.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
