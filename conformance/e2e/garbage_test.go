package e2e

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/ipc"
	"github.com/brine/brine/framing/value"
	"github.com/brine/brine/framing/zmtp"
)

// badStreams returns bad input at each layer of each protocol. Every socket
// gets them all, so each also meets the protocols of the others.
func badStreams() map[string][]byte {
	noise := make([]byte, 64<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it cannot fail
	streams := map[string][]byte{
		"http":        []byte("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"),
		"zeros":       make([]byte, 4096),
		"huge prefix": {0x7f, 0xff, 0xff, 0xff, 0x82},
	}
	handshakes := map[string][]byte{}
	for _, socket := range []string{"REQ", "SUB"} {
		hello := zmtp.AppendReady(zmtp.AppendGreeting(nil), socket)
		handshakes[socket] = hello
		streams[socket+" noise"] = slices.Concat(hello, noise)
		streams[socket+" huge part"] = binary.BigEndian.AppendUint64(slices.Concat(hello, []byte{0x02}), 1<<62)
		streams[socket+" huge command"] = binary.BigEndian.AppendUint64(slices.Concat(hello, []byte{0x06}), 1<<40)
		streams[socket+" endless parts"] = slices.Concat(hello, bytes.Repeat([]byte{0x01, 0}, 10_000))
	}
	for name, payload := range map[string][]byte{
		"noise":      noise,
		"huge bytes": {0xc6, 0xff, 0xff, 0xff, 0xff},
		"huge list":  {0xdd, 0xff, 0xff, 0xff, 0xff},
		"huge map":   {0xdf, 0xff, 0xff, 0xff, 0xff},
		"deep lists": append(bytes.Repeat([]byte{0x91}, 100_000), 0xc0),
		"deep maps":  append(bytes.Repeat([]byte{0x81, 0xa1, 'k'}, 100_000), 0xc0),
	} {
		request := slices.Concat([]byte("\x83\xa3enc\xa5clear\xa7version\x03\xa4load\x82\xa3cmd\xa4ping\xa1k"), payload)
		streams[name] = payload
		streams[name+" in a bare frame"] = ipc.Append(nil, ipc.Bare, ipc.Frame{Body: request})
		streams[name+" in a prefixed frame"] = ipc.Append(nil, ipc.Prefixed, ipc.Frame{Body: request})
		streams[name+" in an event"] = ipc.AppendBytes(nil, ipc.Prefixed, slices.Concat([]byte("bad\n\n\x81\xa1k"), payload))
		for socket, hello := range handshakes {
			streams[name+" from "+socket] = zmtp.AppendMessage(slices.Clone(hello), nil, request)
		}
	}
	return streams
}

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

func dialRaw(t *testing.T, network, address string) halfCloser {
	t.Helper()
	conn, err := net.Dial(network, address)
	fleettest.Check(t, err)
	t.Cleanup(func() { conn.Close() })
	fleettest.Check(t, conn.SetDeadline(time.Now().Add(fleet.Patience)))
	return conn.(halfCloser)
}

func TestBadInputOnAnySocketCostsOnlyItsConnection(t *testing.T) {
	t.Parallel()
	brine := fleettest.Impl(t, fleet.Brine)
	for _, transport := range []fleet.Transport{fleet.ZeroMQ, fleet.TCP} {
		t.Run(string(transport), func(t *testing.T) {
			f := fleettest.New(t)
			m := f.StartMaster(brine, transport, nil)
			op := probe.NewOperator(t, f, m)
			n, err := m.Minion(brine, "web", nil)
			fleettest.Check(t, err)
			publish, _, err := n.Via(m) // to count its connections
			fleettest.Check(t, errors.Join(err, n.Start()))
			op.Reach(t, n)

			masterPub, masterPull := event.MasterPaths(m.SockDir)
			minionPub, minionPull := probe.MinionSockets(t, n)
			senders := map[*probe.Bus]net.Conn{
				op.Bus:                     dialRaw(t, "unix", masterPull),
				probe.Listen(t, minionPub): dialRaw(t, "unix", minionPull),
			}
			requests, err := f.Proxy(m.RetPort)
			fleettest.Check(t, err)
			proxied := *m
			proxied.RetPort = requests.Port
			client := probe.NewOperator(t, f, &proxied)

			checkHealth := func(after string) {
				job := client.Publish(t, "web", "test.echo", after)
				for bus, sender := range senders {
					body, err := event.Encode(event.Event{Tag: "healthy", Data: value.NewMap("after", after)}, time.Now(), 0)
					fleettest.Check(t, err)
					_, err = sender.Write(ipc.AppendBytes(nil, ipc.Prefixed, body))
					fleettest.Check(t, err)
					bus.Wait(t, "healthy", "after", after)
					if bad := bus.Find("bad"); bad != nil {
						t.Fatalf("after %s, a listener got %.100v", after, bad)
					}
				}
				op.Wait(t, job.ReturnTag("web"), "return", after)
				if publish.Accepted() != 1 || requests.Accepted() != 1 {
					t.Fatalf("after %s, the subscriber has connected %d times and the client %d", after, publish.Accepted(), requests.Accepted())
				}
			}
			checkHealth("the start")
			for _, socket := range [][2]string{
				{"tcp", fleet.Addr(m.RetPort)}, {"tcp", fleet.Addr(m.PublishPort)},
				{"unix", masterPub}, {"unix", masterPull}, {"unix", minionPub}, {"unix", minionPull},
			} {
				conns := map[string]halfCloser{}
				for name, stream := range badStreams() {
					conns[name] = dialRaw(t, socket[0], socket[1])
					if _, err := conns[name].Write(stream); errors.Is(err, os.ErrDeadlineExceeded) {
						t.Fatalf("%s neither read nor refused %s", socket[1], name)
					}
				}
				checkHealth("bad input on " + socket[1])
				// The daemon's hang-up shows that it is done with the input.
				for name, conn := range conns {
					_ = conn.CloseWrite() // fails if it has hung up already
					if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
						t.Fatalf("%s kept the connection that sent %s", socket[1], name)
					}
					conn.Close()
				}
			}
			checkHealth("the last hang-up")
		})
	}
}
