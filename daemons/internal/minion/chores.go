package minion

import (
	"context"

	"github.com/brine/brine/daemons/internal/scope"
	"github.com/brine/brine/framing/value"
)

// maxChores bounds the work that waits for one line.
const maxChores = 1024

// startChores gives each line one worker for what the daemon sends of its own
// accord. That keeps events in order, and a master that is away from holding up
// anything but its own.
func (m *minion) startChores(s *scope.Scope) {
	m.chores = map[*line]chan func(context.Context){}
	for _, l := range m.lines {
		queue := make(chan func(context.Context), maxChores)
		m.chores[l] = queue
		s.Go("chores", func(ctx context.Context) error {
			for ctx = onLine(ctx, l); ; {
				select {
				case work := <-queue:
					work(ctx)
				case <-ctx.Done():
					return nil
				}
			}
		})
	}
	m.env.RefreshPillar = func(ctx context.Context) error {
		l := m.lineOf(ctx)
		m.refreshAllBut(l)
		return m.refreshPillar(onLine(ctx, l))
	}
}

// chore queues work, which gets a context on the line. It does not block.
func (m *minion) chore(l *line, what string, work func(context.Context)) {
	select {
	case m.chores[l] <- work:
	default:
		m.log.Error("Dropped a local request, since too many wait for the master", "tag", what)
	}
}

// forEachMaster queues work on each line that is up or, if none is, on the main one.
func (m *minion) forEachMaster(what string, work func(context.Context)) {
	main := m.mainLine()
	for _, l := range m.lines {
		if l == main || l.up.Load() {
			m.chore(l, what, work)
		}
	}
}

// refreshAllBut has the other lines fetch their pillars. One that is down does
// so when it is back.
func (m *minion) refreshAllBut(except *line) {
	for _, l := range m.lines {
		if l == except {
			continue
		}
		if l.stale.Store(true); l.up.Load() || len(m.lines) == 1 {
			m.chore(l, "pillar_refresh", m.refresh)
		}
	}
}

func (m *minion) refresh(ctx context.Context) {
	err := m.refreshPillar(ctx)
	if err != nil && ctx.Err() == nil {
		m.log.Error("A refresh failed", "error", err)
	}
	m.fire("/salt/minion/minion_pillar_refresh_complete", value.NewMap("complete", err == nil))
}
