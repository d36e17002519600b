package minion

import (
	"testing"
	"time"

	"github.com/brine/brine/daemons/internal/scope"
)

func TestProbeHangsWithAnyPartThatJobsNeed(t *testing.T) {
	r := newRig(t, "")
	r.turnAway() // so that the test alone marks the loop
	s := scope.New(r.ctx)
	defer func() { r.check(s.Close()) }()
	m, err := start(r.ctx, s, r.cfg, quiet)
	r.check(err)
	for name, part := range map[string]struct{ jam, free func() }{
		"loop that takes jobs": {m.lines[0].taking.Begin, m.lines[0].taking.End},
		"job table":            {m.jobs.mu.Lock, m.jobs.mu.Unlock},
		"outbox":               {m.outbox.mu.Lock, m.outbox.mu.Unlock},
		"schedule":             {m.agenda.mu.Lock, m.agenda.mu.Unlock},
	} {
		part.jam()
		passed := make(chan struct{})
		go func() {
			m.probe(t.Context())
			close(passed)
		}()
		select {
		case <-passed:
			t.Errorf("the probe passed with the %s stuck", name)
		case <-time.After(30 * time.Millisecond):
		}
		part.free()
		<-passed
	}
}
