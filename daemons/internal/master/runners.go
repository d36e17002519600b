package master

import (
	"context"
	"errors"
	"fmt"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/core/pool"
	"github.com/brine/brine/daemons/internal/acl"
	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/pillar"
	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/daemons/internal/runner"
	"github.com/brine/brine/framing/value"
)

// credentialFields are dropped from a flat list of keywords, where Salt's clients
// leave them, so that they reach no event and no record.
var credentialFields = []string{"client", "cmd", "eauth", "fun", "key", "password", "sharedsecret", "token", "user", "username"}

type runnerState struct {
	runners *runner.Env
	// queueRunner runs a call in the background, until the master stops.
	queueRunner func(runner.Call) error
}

// loopback passes the commands of the master's own client to it without a socket.
type loopback struct{ server *channel.Server }

func (l loopback) Request(ctx context.Context, payload []byte) ([]byte, error) {
	return l.server.Handle(ctx, payload, "the master itself"), ctx.Err()
}

func (m *master) startRunners(ctx context.Context) error {
	m.runners = &runner.Env{
		Config: m.cfg, Log: m.log, Funcs: runner.NewTable(), Roster: m.roster, Python: pyhost.New(&m.cfg.Common, m.log),
		Client: &client.Client{
			Conn: loopback{m.channel}, User: m.superuser, Timeout: m.cfg.Timeout, GatherTimeout: m.cfg.GatherJobTimeout, Log: m.log,
			Listen: func(context.Context) (*event.Listener, error) { return m.events.Subscribe("a runner") },
			Key:    func() (string, error) { return string(m.userKeys[m.superuser]), nil },
		},
		Fire:      func(_ context.Context, tag string, data *value.Map) error { return m.events.Fire(tag, data) },
		Connected: func(ctx context.Context, _ bool) (map[string]string, error) { return m.connected(ctx) },
		Pillar:    func() (*pillar.Compiler, error) { return m.pillars, nil },
	}
	// A runner may never end, so shutdown cancels them. Each still records how it ended.
	workers := m.newPool("runners", m.cfg.RunnerWorkers)
	ctx, cancel := context.WithCancel(ctx)
	m.scope.Defer(cancel)
	m.queueRunner = func(c runner.Call) error { return workers.TryGo(func() { m.runners.Run(ctx, c) }) }

	m.clear["runner"] = channel.Route{Pool: m.publishers, Handle: m.clientRunner}
	m.sealed["minion_runner"] = channel.Route{Pool: m.newPool("peer runners", m.cfg.WorkerThreads), Handle: m.peerRunner}
	return nil
}

// run runs a runner as a job, on the calling goroutine, and returns the data of
// its ret event. The caller has decided that user may.
func (m *master) run(ctx context.Context, fun string, positional []any, kwargs *value.Map, user string) *value.Map {
	return m.runners.Run(ctx, runner.Call{Fun: fun, Args: positional, Kwargs: kwargs, User: user, JID: m.newJID()})
}

// callRunner serves templates, which parts that start before the runners render.
func (m *master) callRunner(ctx context.Context, fun string, positional []any, kwargs *value.Map) (any, error) {
	return m.runners.Call(ctx, fun, positional, kwargs)
}

// clientRunner answers at once. The result goes to the store and the bus.
func (m *master) clientRunner(ctx context.Context, req *channel.Request) (any, error) {
	who, err := m.authenticate(ctx, req.Load, req.Load)
	if err != nil {
		return who.refusal(err), nil
	}
	c := parseRunner(req.Load)
	if who.restricted && !who.grants.OnMaster("runner", acl.Call{Fun: c.Fun, Args: c.Args, Kwargs: c.Kwargs}) {
		m.log.Warn("Refused a runner", "user", who.name, "fun", fmt.Sprintf("%.80s", c.Fun), "reason", "no grant covers it")
		return who.refusal(nil), nil
	}
	if !m.runners.MayHave(c.Fun) {
		return refusal("CommandExecutionError", fmt.Sprintf("'%.80s' is not available.", c.Fun)), nil
	}
	c.User, c.JID = who.name, m.newJID()
	if err = m.queueRunner(c); errors.Is(err, pool.ErrFull) {
		m.log.Warn("Refused a runner, since too many are waiting", "fun", c.Fun)
		return refusal("SaltMasterError", "Too many runners are running or waiting; see runner_workers."), nil
	}
	return value.NewMap("tag", runner.Tag(c.JID), "jid", c.JID), err
}

// parseRunner reads a clear command, whose kwarg field holds either arg and
// kwarg, or the keywords themselves.
func parseRunner(load *value.Map) runner.Call {
	c := runner.Call{Fun: load.Text("fun"), Args: load.List("arg"), Kwargs: value.NewMap()}
	if low := load.Map("kwarg"); low.Has("arg") && low.Has("kwarg") {
		c.Args, c.Kwargs = low.List("arg"), low.Map("kwarg")
	} else {
		c.Kwargs.Update(low)
		for _, name := range credentialFields {
			c.Kwargs.Delete(name)
		}
	}
	return c.Bound()
}

// peerRunner answers with the runner's return or, as Salt does, with an empty
// map if peer_run does not allow it.
func (m *master) peerRunner(ctx context.Context, req *channel.Request) (any, error) {
	c := runner.Call{Fun: req.Load.Text("fun")}
	c.Args, c.Kwargs = args.ParseValues(req.Load.List("arg"), req.Load.Strings("no_parse"))
	c = c.Bound()
	call, grants := acl.Call{Fun: c.Fun, Args: c.Args, Kwargs: c.Kwargs}, acl.ForMinion(m.cfg.PeerRun, req.ID)
	if !grants.Function(call) && !grants.OnMaster("runner", call) {
		m.log.Warn("Refused a minion's runner", "id", req.ID, "fun", fmt.Sprintf("%.80s", c.Fun))
		return value.NewMap(), nil
	}
	return m.run(ctx, c.Fun, c.Args, c.Kwargs, m.superuser).Get("return"), nil
}
