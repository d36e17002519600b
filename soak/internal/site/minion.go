package site

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/framing/value"
)

// jobPatience is shorter than the time given to the salt command, so that it
// prints the cause of a hang.
const jobPatience = 30 * time.Second

// A minion is a simulated one. It never reconnects: a lost link is a fault.
type minion struct {
	id     string
	site   *Site
	key    *crypt.PrivateKey
	conn   *transport.Client
	master *channel.Client
	jobs   *transport.Subscription

	applied atomic.Int64 // the older of the two revisions that its last run had
	running sync.Map     // the jids of its jobs

	applying sync.Mutex // guards what follows
	runs     int64
	cache    map[string]string // files, by path
}

func connect(ctx context.Context, s *Site, id string) (m *minion, err error) {
	m = &minion{id: id, site: s, cache: map[string]string{}}
	if m.key, err = crypt.GenerateKey(2048); err != nil {
		return nil, err
	}
	// One connection, as a Python minion has, keeps the master's baseline exact.
	dial := transport.ClientConfig{Kind: transport.Kind(s.Master.Transport), Host: "127.0.0.1", Port: s.Master.RetPort, MaxConnections: 1}
	m.conn = transport.NewClient(dial)
	if err := m.signIn(ctx, dial); err != nil {
		m.conn.Close()
		return nil, err
	}
	return m, nil
}

func (m *minion) signIn(ctx context.Context, dial transport.ClientConfig) (err error) {
	ctx, cancel := context.WithTimeout(ctx, jobPatience)
	defer cancel()
	if m.master, err = channel.NewClient(channel.ClientConfig{ID: m.id, Key: m.key, VerifyPublishes: true}, m.conn); err != nil {
		return err
	}
	if dial.Port, err = m.master.SignIn(ctx); err != nil {
		return err
	}
	hello, err := m.master.Hello(ctx)
	if err != nil {
		return err
	}
	if err := m.sendMine(ctx); err != nil {
		return err
	}
	m.jobs, err = transport.Subscribe(ctx, dial, transport.SubscribeOptions{ID: m.id, Hello: hello})
	return err
}

// serve runs jobs until ctx ends, and then closes the minion's connections.
func (m *minion) serve(ctx context.Context) {
	defer m.conn.Close()
	defer m.jobs.Close()
	var jobs sync.WaitGroup
	defer jobs.Wait()
	for {
		var job *value.Map
		payload, err := m.jobs.Recv(ctx)
		if err == nil {
			job, err = m.master.OpenPublish(ctx, payload)
		}
		if err != nil {
			m.fault(ctx, err)
			return
		}
		if m.targeted(job) {
			jobs.Go(func() { m.fault(ctx, m.run(ctx, job)) })
		}
	}
}

func (m *minion) fault(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		m.site.Requests.Fault(fmt.Errorf("%s: %w", m.id, err))
	}
}

// targeted knows the targets that this site uses: all, one id, or a list.
func (m *minion) targeted(job *value.Map) bool {
	for _, id := range append(job.Strings("tgt"), job.Text("tgt")) {
		if id == "*" || id == m.id {
			return true
		}
	}
	return false
}

func (m *minion) run(ctx context.Context, job *value.Map) error {
	ctx, cancel := context.WithTimeout(ctx, jobPatience)
	defer cancel()
	m.running.Store(job.Text("jid"), true)
	defer m.running.Delete(job.Text("jid"))
	result, err := m.function(ctx, job.Text("fun"), job.List("arg"))
	code := 0
	if err != nil {
		result, code = err.Error(), 1
	}
	return errors.Join(err, m.ask(ctx, "_return", value.NewMap("jid", job.Get("jid"), "fun", job.Get("fun"),
		"fun_args", job.Get("arg"), "return", result, "retcode", code, "success", code == 0), equals(nil)))
}

func (m *minion) function(ctx context.Context, name string, args []any) (any, error) {
	switch {
	case name == "test.ping":
		return true, nil
	case name == "state.apply":
		return m.apply(ctx)
	case name == signFunction && len(args) == 2:
		request, _ := args[1].(*value.Map)
		return m.site.authority.sign(request.Text("CN"), request.Text("public_key"))
	case name == "saltutil.find_job" && len(args) == 1:
		if _, ok := m.running.Load(value.Str(args[0])); ok {
			return value.NewMap("jid", args[0]), nil
		}
		return value.NewMap(), nil
	}
	return nil, fmt.Errorf("%s with %d arguments is not simulated", name, len(args))
}

// ask makes a request, and counts it as done if its answer is right.
func (m *minion) ask(ctx context.Context, cmd string, fields *value.Map, right func(answer any) bool) error {
	call := m.master.Call
	if cmd == "_pillar" {
		call = m.master.CallPrivate
	}
	answer, err := call(ctx, cmd, fields)
	if err == nil && !right(answer) {
		err = fmt.Errorf("wrong answer %.300s", value.Repr(answer))
	}
	if err != nil {
		err = fmt.Errorf("%s %.100s: %w", cmd, fields, err)
	}
	m.site.Requests.Count(err)
	return err
}

func equals(want any) func(any) bool {
	return func(answer any) bool { return value.Equal(answer, value.Of(want)) }
}

// fields checks an answer that must be a map.
func fields(right func(*value.Map) bool) func(any) bool {
	return func(answer any) bool {
		m, ok := answer.(*value.Map)
		return ok && right(m)
	}
}
