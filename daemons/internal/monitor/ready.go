package monitor

import (
	"context"
	"errors"
	"net/http"
	"time"
)

const checkTimeout = 2 * time.Second

// A Check returns why a daemon cannot do its work, or nil if it can.
type Check func(context.Context) error

// Ready ends the start-up: /readyz answers from check until the daemon begins to stop.
func (m *Monitor) Ready(check Check) {
	if m != nil {
		m.check.Store(&check)
		m.scope.Defer(func() { m.notReady("the daemon is stopping") })
	}
}

func (m *Monitor) notReady(why string) {
	check := Check(func(context.Context) error { return errors.New(why) })
	m.check.Store(&check)
}

func (m *Monitor) serveReady(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), checkTimeout)
	defer cancel()
	if err := (*m.check.Load())(ctx); err != nil {
		reply(w, http.StatusServiceUnavailable, "not ready: "+err.Error())
		return
	}
	reply(w, http.StatusOK, "ready")
}
