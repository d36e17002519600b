package e2e

import (
	"context"
	"errors"
	"net"
	"slices"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/zmtp"
)

// crowdSize is how many strangers come to each port.
const crowdSize = 2000

// A crowd is connections that never finish what they have begun.
type crowd struct {
	t     *testing.T
	conns []net.Conn
	slow  []net.Conn
}

// An opening is what a stranger sends, and whether more then trickles in.
type opening struct {
	bytes    string
	trickles bool
}

// join connects strangers, who take turns with the openings.
func (c *crowd) join(network, address string, openings ...opening) {
	c.t.Helper()
	dialer := net.Dialer{Timeout: fleet.Patience, KeepAlive: -1}
	for i := range crowdSize {
		if network == "tcp" { // from a host that has no minion
			dialer.LocalAddr = &net.TCPAddr{IP: net.IPv4(127, 0, 0, byte(2+i%16))}
		}
		conn, err := dialer.Dial(network, address)
		fleettest.Check(c.t, err)
		o := openings[i%len(openings)]
		_, _ = conn.Write([]byte(o.bytes)) // it may have lost its place already
		if c.conns = append(c.conns, conn); o.trickles {
			c.slow = append(c.slow, conn)
		}
	}
}

func (c *crowd) trickle() {
	c.slow = slices.DeleteFunc(c.slow, func(conn net.Conn) bool {
		_, err := conn.Write([]byte("x"))
		return err != nil
	})
}

func (c *crowd) leave() {
	for _, conn := range c.conns {
		conn.Close()
	}
}

// longFrame begins a frame of Salt's own protocol, with a body of 4,000 bytes.
const longFrame = "\x82\xa4head\x80\xa4body\xc5\x0f\xa0"

func portOpenings(transport fleet.Transport, socket string) []opening {
	if transport == fleet.TCP {
		return []opening{{}, {longFrame, true}}
	}
	hello := zmtp.AppendReady(zmtp.AppendGreeting(nil), socket)
	return []opening{{}, {string(hello[:10]), false}, {string(hello), false}, {string(zmtp.AppendHeader(hello, 200, false)), true}}
}

// The daemons have fewer descriptors than there are strangers, and no timeout comes to their aid.
func TestStrangersOnEveryPortKeepNobodyOut(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport fleet.Transport) {
		const hour = 3600
		s := newSite(t, transport, fleet.Config{"max_open_files": 1500, "io_progress_timeout": hour}, nil)
		s.Monitor()
		s.configureAPI(fleet.Config{"header_timeout": hour})
		s.master.Wrap("prlimit", "--nofile=1500")
		s.api.Wrap("prlimit", "--nofile=1500")
		publish, _, err := s.minion.Via(s.master) // to count its connections
		s.check(err)
		s.start()
		s.check(s.api.Start(), s.api.WaitReady(t.Context()))

		c := &crowd{t: t}
		defer c.leave()
		c.join("tcp", fleet.Addr(s.master.RetPort), portOpenings(transport, "REQ")...)
		c.join("tcp", fleet.Addr(s.master.PublishPort), portOpenings(transport, "SUB")...)
		c.join("tcp", s.master.MonitorAddr(), opening{}, opening{"GET /metrics HTTP/1.1\r\nX: ", true})
		body := opening{"POST /run HTTP/1.1\r\nHost: a\r\nContent-Length: 1000\r\n\r\n", true}
		c.join("tcp", s.api.Addr, opening{}, opening{"GET / HTTP/1.1\r\nX: ", true}, body, body, body, body)

		c.trickle()
		newcomer, err := s.master.Minion(s.minion.Impl(), "new", nil)
		s.check(err)
		s.check(newcomer.CopyKey(s.minion.Daemon), newcomer.Start(), s.master.WaitKey(t.Context(), "minions", "new"))
		s.Reach(t, s.minion, newcomer)
		c.trickle()
		s.until("the API", s.pingByAPI)
		s.until("the metrics", func(ctx context.Context) error {
			page, err := request(ctx, s.master.MonitorAddr(), "/metrics", "")
			return errors.Join(err, contains(page, "200 OK"))
		})
		if n := publish.Accepted(); n != 1 {
			t.Errorf("the first minion had to subscribe %d times", n)
		}
		s.check(s.master.WaitLog(t.Context(), "never authenticated"))
		for _, d := range []*fleet.Daemon{s.master.Daemon, s.api.Daemon} {
			if log := d.LogTail(1000); contains(log, "too many open files") == nil {
				t.Errorf("%s ran out of descriptors", d)
			}
		}
	})
}

func TestIdleConnectionsToTheEventSocketsHoldUpNoEvent(t *testing.T) {
	s := newSite(t, fleet.ZeroMQ, nil, nil)
	s.start()
	masterPub, masterPull := event.MasterPaths(s.master.SockDir)
	minionPub, minionPull := probe.MinionSockets(t, s.minion)
	c := &crowd{t: t}
	defer c.leave()
	for _, path := range []string{masterPub, masterPull, minionPub, minionPull} {
		c.join("unix", path, opening{}, opening{longFrame, true})
	}
	c.trickle()
	if got := s.JSON(s.master.Daemon, "salt", "-t", "120", "web", "test.ping"); got["web"] != true {
		t.Errorf("salt printed %v", got)
	}
	// This goes in by one of the minion's sockets, and comes back by the other.
	s.Output(s.minion.Command(s.minion.Impl(), "salt-call", "--local", "saltutil.running"))
}
