package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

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

// leaveNoPortBehind keeps a crowd from reserving the ports that other tests listen on.
func leaveNoPortBehind(_, _ string, socket syscall.RawConn) error {
	var optionErr error
	err := socket.Control(func(fd uintptr) {
		optionErr = errors.Join(unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1),
			unix.SetsockoptLinger(int(fd), unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}))
	})
	return errors.Join(err, optionErr)
}

// join connects strangers, who take turns with the openings.
func (c *crowd) join(network, address string, openings ...opening) {
	c.t.Helper()
	dialer := net.Dialer{Timeout: fleet.Patience, KeepAlive: -1}
	for i := range crowdSize {
		if network == "tcp" { // from a host that has no minion
			dialer.LocalAddr = &net.TCPAddr{IP: net.IPv4(127, 0, 7, byte(1+i%16))}
			dialer.Control = leaveNoPortBehind
		}
		conn, err := dialer.Dial(network, address)
		if errors.Is(err, unix.EAGAIN) { // a Unix socket's backlog is full
			err = fleet.Wait(c.t.Context(), "room", func(context.Context) (err error) {
				conn, err = dialer.Dial(network, address)
				return err
			})
		}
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

// startPatiently starts a site in which no timeout comes to the daemons' aid. It
// returns the proxy by which the minion subscribes.
func startPatiently(t *testing.T, transport fleet.Transport, descriptors int) (*site, *fleet.Proxy) {
	const hour = 3600
	s := newSite(t, transport, fleet.Config{"max_open_files": descriptors, "io_progress_timeout": hour}, nil)
	s.Monitor()
	s.configureAPI(fleet.Config{"header_timeout": hour})
	s.master.Wrap("prlimit", fmt.Sprint("--nofile=", descriptors))
	s.api.Wrap("prlimit", fmt.Sprint("--nofile=", descriptors))
	publish, _, err := s.minion.Via(s.master)
	s.check(err)
	s.start()
	s.check(s.api.Start(), s.api.WaitReady(t.Context()))
	return s, publish
}

// besiege brings a crowd to every port, and checks that all others are still served.
func (s *site) besiege(c *crowd, publish *fleet.Proxy) {
	c.join("tcp", fleet.Addr(s.master.RetPort), portOpenings(s.master.Transport, "REQ")...)
	c.join("tcp", fleet.Addr(s.master.PublishPort), portOpenings(s.master.Transport, "SUB")...)
	c.join("tcp", s.master.MonitorAddr(), opening{}, opening{"GET /metrics HTTP/1.1\r\nX: ", true})
	body := opening{"POST /run HTTP/1.1\r\nHost: a\r\nContent-Length: 1000\r\n\r\n", true}
	c.join("tcp", s.api.Addr, opening{}, opening{"GET / HTTP/1.1\r\nX: ", true}, body, body, body, body)

	c.trickle()
	newcomer, err := s.master.Minion(s.minion.Impl(), "new", nil)
	s.check(err)
	s.check(newcomer.CopyKey(s.minion.Daemon), newcomer.Start(), s.master.WaitKey(s.t.Context(), "minions", "new"))
	s.Reach(s.t, s.minion, newcomer)
	c.trickle()
	s.until("the API", s.pingByAPI)
	s.until("the metrics", func(ctx context.Context) error {
		page, err := request(ctx, s.master.MonitorAddr(), "/metrics", "")
		return errors.Join(err, contains(page, "200 OK"))
	})
	if n := publish.Accepted(); n != 1 {
		s.t.Errorf("the first minion had to subscribe %d times", n)
	}
	for _, d := range []*fleet.Daemon{s.master.Daemon, s.api.Daemon} {
		if contains(d.LogTail(1000), "too many open files") == nil {
			s.t.Errorf("%s ran out of descriptors", d)
		}
	}
}

func TestStrangersOnEveryPortKeepNobodyOut(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport fleet.Transport) {
		s, publish := startPatiently(t, transport, crowdSize*3/4)
		c := &crowd{t: t}
		defer c.leave()
		s.besiege(c, publish)
		s.check(s.master.WaitLog(t.Context(), "never authenticated"))
	})
}

func TestStrangersThatAllFitHoldUpNobodyAndLeaveNothing(t *testing.T) {
	s, publish := startPatiently(t, fleet.ZeroMQ, 3*crowdSize)
	holding := func(d *fleet.Daemon, least, most int) {
		t.Helper()
		s.until("the descriptors of "+d.String(), func(context.Context) error {
			used, err := fleet.Sample(d.Process().PID)
			if err == nil && (used.Descriptors < least || used.Descriptors > most) {
				err = fmt.Errorf("it has %d", used.Descriptors)
			}
			return err
		})
	}
	c := &crowd{t: t}
	defer c.leave()
	s.besiege(c, publish)
	holding(s.master.Daemon, 2*crowdSize, 3*crowdSize)
	holding(s.api.Daemon, crowdSize, 3*crowdSize)
	c.leave()
	const usual = 100
	holding(s.master.Daemon, 0, usual)
	holding(s.api.Daemon, 0, usual)
}

// Their begun requests would take all of request_buffer_size.
func TestStrangersWhoTrickleLargeRequestsHoldUpNoMinion(t *testing.T) {
	const sent = 20_000
	s := newSite(t, fleet.TCP, fleet.Config{"io_progress_timeout": 3600, "max_request_size": 1 << 20, "request_buffer_size": 8 << 20},
		fleet.Config{"source_address": "127.0.8.1", "grains": fleet.Config{"long": strings.Repeat("x", sent)}})
	s.check(s.master.Start(), s.master.WaitReady(t.Context()))
	c := &crowd{t: t}
	defer c.leave()
	c.join("tcp", fleet.Addr(s.master.RetPort), opening{"\x82\xa4head\x80\xa4body\xc5\xff\xff" + strings.Repeat("x", sent), true})
	c.trickle()
	s.start()
	long := strings.Repeat("y", 5*sent)
	s.check(contains(s.call("test.echo", long), long))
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
