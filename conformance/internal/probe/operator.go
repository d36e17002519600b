package probe

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/framing/value"
)

// Dial returns a client of the master's request port, which lasts as long as the test.
func Dial(t testing.TB, f *fleettest.Fleet, m *fleet.Master) *transport.Client {
	t.Helper()
	cfg := transport.ClientConfig{Kind: transport.Kind(m.Transport), Host: "127.0.0.1", Port: m.RetPort}
	if m.Transport == fleet.TLS {
		files, err := f.Certificates()
		fleettest.Check(t, err)
		pair, pairErr := tls.LoadX509KeyPair(files.Cert, files.Key)
		authority, readErr := os.ReadFile(files.CA)
		fleettest.Check(t, errors.Join(pairErr, readErr))
		cfg.Kind, cfg.TLS = transport.TCP, &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool()}
		cfg.TLS.RootCAs.AppendCertsFromPEM(authority)
	}
	conn := transport.NewClient(cfg)
	t.Cleanup(conn.Close)
	return conn
}

// Operator publishes jobs as the master's own user, and watches its bus. After
// a restart of the master it takes a new one to see events.
type Operator struct {
	*Bus
	master *fleet.Master
	conn   *transport.Client
}

// NewOperator connects to a master.
func NewOperator(t testing.TB, f *fleettest.Fleet, m *fleet.Master) *Operator {
	t.Helper()
	pub, _ := event.MasterPaths(m.SockDir)
	return &Operator{Bus: Listen(t, pub), master: m, conn: Dial(t, f, m)}
}

// Job is a published job.
type Job = fleet.Job

// TryPublish publishes a job. With a list of functions, each argument is the
// list of arguments of one.
func (o *Operator) TryPublish(ctx context.Context, targetType string, target, fun any, args ...any) (Job, error) {
	return o.master.Publish(ctx, o.conn, "", targetType, target, fun, args)
}

// Republish publishes a job under the jid of an earlier one.
func (o *Operator) Republish(t testing.TB, earlier Job, glob string, fun any, args ...any) {
	t.Helper()
	_, err := o.master.Publish(t.Context(), o.conn, earlier.JID, "glob", glob, fun, args)
	fleettest.Check(t, err)
}

// Publish publishes a job to the minions that match a glob.
func (o *Operator) Publish(t testing.TB, glob string, fun any, args ...any) Job {
	t.Helper()
	job, err := o.TryPublish(t.Context(), "glob", glob, fun, args...)
	fleettest.Check(t, err)
	return job
}

// Returns waits for the return event of each of the job's minions.
func (o *Operator) Returns(t testing.TB, job Job) map[string]*value.Map {
	t.Helper()
	returns := map[string]*value.Map{}
	for _, id := range job.Minions {
		returns[id] = o.Wait(t, job.ReturnTag(id))
	}
	return returns
}

// Run is Publish and then Returns.
func (o *Operator) Run(t testing.TB, glob string, fun any, args ...any) map[string]*value.Map {
	t.Helper()
	return o.Returns(t, o.Publish(t, glob, fun, args...))
}

// Reach pings each minion until it answers, since one that has yet to subscribe
// misses a job. It returns how long each took.
func (o *Operator) Reach(t testing.TB, minions ...*fleet.Minion) map[string]time.Duration {
	t.Helper()
	began, took := time.Now(), map[string]time.Duration{}
	var pings []Job
	var last time.Time
	fleettest.Check(t, o.master.Wait(t.Context(), "minions to answer", func(ctx context.Context) error {
		var silent []string
		for _, n := range minions {
			switch _, done := took[n.ID]; {
			case done:
			case slices.ContainsFunc(pings, func(j Job) bool { return o.Find(j.ReturnTag(n.ID), "return", true) != nil }):
				took[n.ID] = time.Since(began)
			default:
				silent = append(silent, n.ID)
			}
		}
		if silent == nil {
			return nil
		}
		if time.Since(last) > 100*time.Millisecond+min(time.Since(began)/4, time.Second) {
			ping, err := o.TryPublish(ctx, "list", silent, "test.ping")
			if err != nil {
				return err
			}
			pings, last = append(pings, ping), time.Now()
		}
		return fmt.Errorf("no answer from %v", silent)
	}))
	return took
}
