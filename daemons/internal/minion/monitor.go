package minion

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/brine/brine/core/bus"
	"github.com/brine/brine/daemons/internal/monitor"
)

// reportReady comes last, once there is every part to watch.
func (m *minion) reportReady(w *monitor.Monitor) {
	jobs, outbox, wanted := m.jobs, m.outbox, len(m.lines)
	if m.cfg.Masterless() {
		wanted = 0
	}
	w.Bus("events", func() bus.Stats { return m.events.Stats().Stats })
	monitor.Gauge(w, "brine_minion_jobs_running", "Jobs that run.", under(&jobs.mu, func() int { return len(jobs.tasks) - len(jobs.waiting) }))
	monitor.Gauge(w, "brine_minion_jobs_waiting", "Jobs that wait for a slot.", under(&jobs.mu, func() int { return len(jobs.waiting) }))
	monitor.Gauge(w, "brine_minion_held_returns", "Results that wait for a master.", under(&outbox.mu, func() int { return len(outbox.held) }))
	monitor.Gauge(w, "brine_minion_held_bytes", "Size of the results that wait for a master.", under(&outbox.mu, func() int { return outbox.heldBytes }))
	monitor.Gauge(w, "brine_minion_masters_wanted", "Masters to be connected to at once.", func() int { return wanted })
	monitor.Gauge(w, "brine_minion_masters_connected", "Masters signed in and subscribed to.", m.linesUp)
	w.Ready(func(context.Context) error {
		if wanted == 0 || m.linesUp() > 0 {
			return nil
		}
		var faults []error
		for _, l := range m.lines {
			if fault := l.fault.Load(); fault != nil {
				faults = append(faults, *fault)
			}
		}
		if faults == nil {
			return errors.New("no master has answered yet")
		}
		return fmt.Errorf("no link to a master: %w", errors.Join(faults...))
	})
}

func (m *minion) linesUp() (n int) {
	for _, l := range m.lines {
		if l.up.Load() {
			n++
		}
	}
	return n
}

// under returns read, done while holding mu.
func under(mu *sync.Mutex, read func() int) func() int {
	return func() int {
		mu.Lock()
		defer mu.Unlock()
		return read()
	}
}
