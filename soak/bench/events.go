package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os/exec"
	"strconv"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/ipc"
)

var (
	eventsBench = bench{"events", "events of 1 KiB from one sender to 4 subscribers", runEvents}

	eventRate = newMeasure("Events a second", perSecond, beats(pythonSide, 20))
	eventCPU  = newMeasure("Master's CPU for each", seconds, beats(pythonSide, 35), beats(natsSide, 1))
)

func runEvents(ctx context.Context, r *rig) error {
	body, err := eventBody()
	if err != nil {
		return err
	}
	batches := func(impl fleet.Impl) int { return r.count(impl, 100, 2500) }
	var others []side
	if !r.smoke {
		b, m, err := r.startNATS(ctx, body)
		if err != nil {
			return err
		}
		others = append(others, side{name: natsSide, round: eventRound(b, m, batches(r.brine))})
	}
	return r.compare(ctx, func(ctx context.Context, impl fleet.Impl) (side, error) {
		master, m, err := r.startMaster(ctx, impl)
		if err != nil {
			return side{}, err
		}
		return side{daemons: []*fleet.Daemon{master.Daemon}, round: eventRound(eventBus(master.SockDir, body), m, batches(impl))}, nil
	}, others...)
}

func eventRound(b broker, m *meter, batches int) func(context.Context, note) error {
	return func(ctx context.Context, take note) error {
		return b.run(ctx, batches, func(work func() error) error {
			wall, cpu, err := m.cost(ctx, work)
			if err == nil {
				take(eventRate, float64(batches*batch)/wall)
				take(eventCPU, cpu/float64(batches*batch))
			}
			return err
		})
	}
}

func eventBus(sockDir string, body []byte) broker {
	dial := func(path string) dialer {
		return func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", path) }
	}
	pub, pull := event.MasterPaths(sockDir)
	return broker{
		sender: dial(pull), sent: ipc.AppendBytes(nil, ipc.Prefixed, body),
		subscriber: dial(pub), delivered: ipc.AppendBytes(nil, ipc.Bare, body),
	}
}

// startNATS starts a nats-server on loopback, with its defaults.
func (r *rig) startNATS(ctx context.Context, body []byte) (broker, *meter, error) {
	path, err := exec.LookPath("nats-server")
	if err != nil {
		path = "/usr/sbin/nats-server" // Debian's, which only root has on its PATH
	}
	port, err := r.fleet.Port()
	if err != nil {
		return broker{}, nil, err
	}
	process, err := r.fleet.Start(fleet.Command{Path: path, Args: []string{"--addr", "127.0.0.1", "--port", strconv.Itoa(port)}}, nil, nil)
	if err != nil {
		return broker{}, nil, fmt.Errorf("%w; .ci/packages.sh bench installs it", err)
	}
	dial := func(opening string) dialer {
		return func(ctx context.Context) (conn net.Conn, err error) {
			err = fleet.Wait(ctx, "nats-server to listen", func(ctx context.Context) error {
				conn, err = new(net.Dialer).DialContext(ctx, "tcp", fleet.Addr(port))
				return err
			})
			if err != nil {
				return nil, err
			}
			// Nothing follows the server's INFO line until the client has spoken.
			if _, err = bufio.NewReader(conn).ReadString('\n'); err == nil {
				_, err = fmt.Fprintf(conn, "CONNECT {\"verbose\":false}\r\n%s", opening)
			}
			if err != nil {
				conn.Close()
			}
			return conn, err
		}
	}
	m, err := r.newMeter(ctx, process)
	return broker{
		sender: dial(""), sent: fmt.Appendf(nil, "PUB bench %d\r\n%s\r\n", len(body), body),
		subscriber: dial("SUB bench 1\r\n"), delivered: fmt.Appendf(nil, "MSG bench 1 %d\r\n%s\r\n", len(body), body),
		aside: []byte("PING\r\n"),
	}, m, err
}
