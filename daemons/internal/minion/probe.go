package minion

import (
	"context"
	"sync"
)

// probe is for systemd's watchdog. It passes through the loops that take jobs, and
// the locks of the job table, the outbox, the schedule and the bus. It waits for
// no master and for no job.
func (m *minion) probe(ctx context.Context) {
	for _, l := range m.lines {
		l.taking.Await(ctx)
	}
	for _, mu := range []*sync.Mutex{&m.jobs.mu, &m.outbox.mu, &m.agenda.mu} {
		mu.Lock()
		mu.Unlock() //nolint:staticcheck // to get the lock is the whole test
	}
	m.events.Stats()
}
