package minion

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/core/pool"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/jid"
	"github.com/brine/brine/daemons/internal/scope"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	quiet                = slog.New(slog.DiscardHandler)
	masterKey, minionKey = must(crypt.GenerateKey(1024)), must(crypt.GenerateKey(1024))
)

// rig is a stand-in master on real sockets, and the configuration of a minion for it.
type rig struct {
	t   *testing.T
	ctx context.Context
	cfg *config.Minion

	addr        string
	frozen      atomic.Bool // answer no request
	server      *channel.Server
	subscribers *transport.PublishServer
	verdict     atomic.Int64
	pillar      atomic.Pointer[value.Map]
	diskFull    atomic.Bool
	tooLarge    atomic.Bool // refuse long returns
	refusals    atomic.Int64
	returns     chan *value.Map
	events      chan *value.Map
}

// newMaster returns a rig with no minion's configuration yet. tune may change the master's.
func newMaster(t *testing.T, tune ...func(*channel.ServerConfig, *transport.ServerConfig)) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	r := &rig{t: t, ctx: ctx, returns: make(chan *value.Map, 100), events: make(chan *value.Map, 100)}
	r.verdict.Store(int64(channel.Accepted))
	r.addr = fmt.Sprint("127.0.0.1:", r.serve(tune))
	return r
}

func newRig(t *testing.T, settings string) *rig {
	r := newMaster(t)
	r.configure(settings, r.addr)
	return r
}

// configure makes a minion of the masters at these addresses.
func (r *rig) configure(settings string, masters ...string) {
	root := must(os.MkdirTemp("", "minion")) // t.TempDir is too long for a socket's path
	r.t.Cleanup(func() { _ = os.RemoveAll(root) })
	text := fmt.Sprintf("id: web\nroot_dir: %s\npki_dir: /pki\nmaster: ['%s']\ntransport: tcp\n"+
		"recon_default: 50\nrecon_max: 100\nacceptance_wait_time: 0.05\nenable_legacy_startup_events: false\n%s", root, strings.Join(masters, "', '"), settings)
	r.check(os.WriteFile(filepath.Join(root, "minion"), []byte(text), 0o600))
	r.cfg = must(config.LoadMinion(root, nil))
	r.check(errors.Join(os.MkdirAll(r.cfg.PKIDir, 0o700), os.MkdirAll(r.cfg.SockDir, 0o700),
		os.WriteFile(filepath.Join(r.cfg.PKIDir, "minion.pem"), minionKey.PEM(), 0o600)))
}

// turnAway drops the minion and keeps it out, until readmit.
func (r *rig) turnAway() {
	r.verdict.Store(int64(channel.Pending))
	r.subscribers.Disconnect("web")
}

func (r *rig) readmit() { r.verdict.Store(int64(channel.Accepted)) }

func (r *rig) serve(tune []func(*channel.ServerConfig, *transport.ServerConfig)) (port int) {
	s := scope.New(r.ctx)
	r.t.Cleanup(func() { r.check(s.Close()) })
	workers := pool.New(pool.Config{Workers: 4})
	s.Defer(workers.Close)
	requests, publishes := must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("tcp", "127.0.0.1:0"))
	cfg := channel.ServerConfig{
		Key: masterKey, Registry: r, Log: quiet, SignInPool: workers, SessionRoot: crypt.NewSecret(),
		PublishPort: publishes.Addr().(*net.TCPAddr).Port,
		Sealed: map[string]channel.Route{
			"_pillar":    {Pool: workers, Private: true, Handle: func(context.Context, *channel.Request) (any, error) { return r.pillar.Load(), nil }},
			"_file_list": {Pool: workers, Handle: func(context.Context, *channel.Request) (any, error) { return []any{requests.Addr().String()}, nil }},
			"_minion_event": {Pool: workers, Handle: func(ctx context.Context, req *channel.Request) (any, error) {
				return nil, hand(ctx, r.events, req.Load)
			}},
			"_return": {Pool: workers, Handle: func(ctx context.Context, req *channel.Request) (any, error) {
				if r.diskFull.Load() || r.tooLarge.Load() && len(req.Load.Text("return")) > 100_000 {
					r.refusals.Add(1)
					return nil, errors.New("disk full")
				}
				return nil, hand(ctx, r.returns, req.Load)
			}},
		},
	}
	ports := transport.ServerConfig{Kind: transport.TCP, Log: quiet}
	for _, change := range tune {
		change(&cfg, &ports)
	}
	r.server = must(channel.NewServer(cfg))
	r.subscribers = must(transport.NewPublishServer(transport.PublishConfig{ServerConfig: ports, Identify: r.server.Identify}))
	s.Go("publishes", func(ctx context.Context) error { return r.subscribers.Serve(ctx, publishes) })
	s.Go("requests", func(ctx context.Context) error {
		return transport.ServeRequests(ctx, requests, ports, func(ctx context.Context, req transport.Request) []byte {
			if r.frozen.Load() {
				r.refusals.Add(1)
				<-ctx.Done()
			}
			return r.server.Handle(ctx, req.Payload, "minion")
		})
	})
	return requests.Addr().(*net.TCPAddr).Port
}

// hand does not outwait the master, since a test may end with more sent than read.
func hand(ctx context.Context, c chan *value.Map, load *value.Map) error {
	select {
	case c <- load:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *rig) Admit(context.Context, channel.Applicant) (channel.Verdict, error) {
	verdict := channel.Verdict(r.verdict.Load())
	if verdict != channel.Accepted {
		r.refusals.Add(1)
	}
	return verdict, nil
}

func (r *rig) Accepted(string) *crypt.PublicKey { return minionKey.Public() }

// launch runs the minion, and returns a function that stops it.
func (r *rig) launch() (stop func()) {
	s := scope.New(r.ctx)
	s.Go("minion", func(ctx context.Context) error {
		return Run(ctx, r.cfg, slog.New(slog.NewTextHandler(r.t.Output(), nil)))
	})
	stop = func() { r.check(s.Close()) }
	r.t.Cleanup(stop)
	return stop
}

// start is launch, and waits until the minion takes jobs.
func (r *rig) start() (stop func()) {
	stop = r.launch()
	r.untilStarted()
	return stop
}

func (r *rig) untilStarted() {
	r.t.Helper()
	r.want(r.next(r.events).Get("tag"), "'salt/minion/web/start'")
	r.untilSubscribed()
}

func (r *rig) untilSubscribed() {
	r.until("the minion has subscribed", func() bool {
		peers := r.subscribers.Peers()
		return len(peers) == 1 && peers[0].ID == "web"
	})
}

// publish sends a job to the minion, unless the pairs say otherwise, and returns its id.
func (r *rig) publish(fun any, arg []any, pairs ...any) string {
	job := value.NewMap("jid", jid.New(), "tgt", "web", "fun", fun, "arg", arg)
	job.Update(value.NewMap(pairs...))
	r.check(r.server.Publish(job, func(payload []byte) error { return r.subscribers.Publish(payload, nil) }))
	return job.Text("jid")
}

// run publishes a job and returns its result, which must be the next to arrive.
func (r *rig) run(fun string, arg ...any) any {
	r.t.Helper()
	id := r.publish(fun, arg)
	ret := r.next(r.returns)
	if ret.Text("jid") != id {
		r.t.Fatalf("waiting for %s, got %v", fun, ret)
	}
	return ret.Get("return")
}

func (r *rig) next(c chan *value.Map) *value.Map {
	r.t.Helper()
	select {
	case m := <-c:
		return m
	case <-r.ctx.Done():
		r.t.Fatal("nothing arrived")
		return nil
	}
}

func (r *rig) until(what string, done func() bool) {
	r.t.Helper()
	for !done() {
		if sleep(r.ctx, 2*time.Millisecond); r.ctx.Err() != nil {
			r.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) want(got any, want string) {
	r.t.Helper()
	if text := value.Repr(value.Of(got)); text != want {
		r.t.Errorf("got %s, want %s", text, want)
	}
}
