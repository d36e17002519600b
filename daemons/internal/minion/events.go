package minion

import (
	"context"
	"errors"
	"strings"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/link"
	"github.com/brine/brine/daemons/internal/reclaim"
	"github.com/brine/brine/daemons/internal/scope"
	"github.com/brine/brine/framing/value"
)

// Tags with which salt-call asks the daemon about its jobs, schedule and
// beacons. The answer's tag is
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
			m.localRequest(ctx, e)
		}
	})
	return nil
}

// localRequest handles an event. It waits for no master.
func (m *minion) localRequest(ctx context.Context, packed event.Packed) {
	name, _, _ := strings.Cut(packed.Tag, "/")
	switch {
	case name == "grains_refresh":
		if err := m.refreshGrains(ctx); err != nil {
			m.log.Error("A refresh failed", "error", err)
		}
		fallthrough
	case name == "pillar_refresh":
		m.refreshAllBut(nil)
		return
	case name != "fire_master" && packed.Tag != jobsRequestTag:
		return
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
		m.forEachMaster(name, func(ctx context.Context) { m.tellMaster(ctx, load) })
	default:
		m.fire(jobsAnswerTag+e.Data.Text("token"), m.answer(ctx, e.Data))
	}
}

func (m *minion) answer(ctx context.Context, request *value.Map) *value.Map {
	switch {
	case request.Has("periodic"):
		answer, err := m.agenda.serve(ctx, request.Map("periodic"))
		if err != nil {
			return value.NewMap("error", err.Error())
		}
		return answer
	case request.Has("kill"):
		return value.NewMap("killed", m.env.Jobs.Kill(request.Text("kill")))
	case request.Has("held"):
		return value.NewMap("job", m.outbox.find(request.Text("held")))
	}
	return value.NewMap("jobs", m.jobs.Running())
}
