package minion

import (
	"context"
	"errors"
	"strings"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/core/pool"
	"github.com/brine/brine/daemons/internal/link"
	"github.com/brine/brine/daemons/internal/reclaim"
	"github.com/brine/brine/daemons/internal/scope"
	"github.com/brine/brine/framing/value"
)

// Tags with which salt-call asks the daemon about its jobs. The answer's tag is
// jobsAnswerTag followed by the request's token.
const (
	jobsRequestTag = "brine/jobs/request"
	jobsAnswerTag  = "brine/jobs/answer/"
)

func (m *minion) startEvents(s *scope.Scope) error {
	pub, pull, err := event.MinionPaths(m.cfg.SockDir, m.cfg.ID, m.cfg.HashType)
	if err != nil {
		return err
	}
	reclaimer := reclaim.New()
	s.Go("reclaimer", reclaimer.Run)
	if m.events, err = event.Listen(link.Events(&m.cfg.Common, pub, pull, m.log, reclaimer.OnDrop)); err != nil {
		return err
	}
	s.Go("event bus", m.events.Serve)
	m.env.FireLocal = func(_ context.Context, tag string, data *value.Map) error { return m.events.Fire(tag, data) }
	return nil
}

func (m *minion) fire(tag string, data *value.Map) {
	if err := m.events.Fire(tag, data); err != nil {
		m.log.Error("Cannot fire an event", "tag", tag, "error", err)
	}
}

// startLocalRequests serves what other programs on the host ask of the daemon
// through its bus.
func (m *minion) startLocalRequests(s *scope.Scope) error {
	const name = "the minion's own listener"
	listener, err := m.events.Subscribe(name)
	if err != nil {
		return err
	}
	// One worker keeps events for the master in order, and a master that is away
	// from holding up questions about jobs.
	slow := pool.New(pool.Config{Name: "local requests", Workers: 1, Queue: 1024})
	s.Defer(slow.Close)
	s.Go("local requests", func(ctx context.Context) error {
		defer func() { listener.Close() }()
		for {
			e, err := listener.Next(ctx)
			if errors.Is(err, event.ErrLost) {
				m.log.Error("The minion fell behind its own event bus, and missed some requests")
				listener.Close()
				next, err := m.events.Subscribe(name)
				if err != nil {
					return err
				}
				listener = next
				continue
			}
			if err != nil {
				return err
			}
			if work := m.localRequest(ctx, e); work != nil && slow.TryGo(work) != nil {
				m.log.Error("Dropped a local request, since too many wait for the master", "tag", e.Tag)
			}
		}
	})
	return nil
}

// localRequest handles an event, or returns the work that it needs from the master.
func (m *minion) localRequest(ctx context.Context, packed event.Packed) (work func()) {
	name, _, _ := strings.Cut(packed.Tag, "/")
	switch {
	case name == "pillar_refresh", name == "grains_refresh":
		return func() { m.refresh(ctx, name == "grains_refresh") }
	case name != "fire_master" && packed.Tag != jobsRequestTag:
		return nil
	}
	e, err := packed.Decode()
	switch {
	case err != nil:
		m.log.Warn("Ignored an unreadable local request", "tag", packed.Tag, "error", err)
	case name == "fire_master":
		load := value.NewMap("pretag", e.Data.Get("pretag"))
		if e.Data.Bool("events") {
			copyFields(load, e.Data, "events")
		} else {
			copyFields(load, e.Data, "data", "tag")
		}
		return func() { m.tellMaster(ctx, load) }
	case e.Data.Has("kill"):
		m.fire(jobsAnswerTag+e.Data.Text("token"), value.NewMap("killed", m.jobs.Kill(e.Data.Text("kill"))))
	default:
		m.fire(jobsAnswerTag+e.Data.Text("token"), value.NewMap("jobs", m.jobs.Running()))
	}
	return nil
}

func (m *minion) refresh(ctx context.Context, grains bool) {
	var err error
	if grains {
		err = m.refreshGrains(ctx)
	}
	if err = errors.Join(err, m.refreshPillar(ctx)); err != nil && ctx.Err() == nil {
		m.log.Error("A refresh failed", "error", err)
	}
	m.fire("/salt/minion/minion_pillar_refresh_complete", value.NewMap("complete", err == nil))
}
