package minion

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/brine/brine/daemons/internal/beacon"
	"github.com/brine/brine/daemons/internal/scope"
	"github.com/brine/brine/framing/value"
)

const (
	maxBeaconEvents = 8192 // that wait for one master
	beaconBatch     = 128  // in one request
)

// A relay takes beacons' events to one line's master. As in Salt, those that
// come while the master is away are not kept for it.
type relay struct {
	line    *line
	queue   chan *value.Map
	dropped atomic.Int64
}

func newRelay(l *line) *relay { return &relay{line: l, queue: make(chan *value.Map, maxBeaconEvents)} }

func (m *minion) startBeacons(s *scope.Scope) *beacon.Set {
	var relays []*relay
	for _, l := range m.lines {
		r := newRelay(l)
		relays = append(relays, r)
		s.Go("beacon events", func(ctx context.Context) error { return m.relay(onLine(ctx, l), r) })
	}
	set := beacon.NewSet(beacon.Host{
		ID: m.cfg.ID, Log: m.log, Interval: m.cfg.LoopInterval, Forbidden: m.cfg.DisableBeacons,
		Call: m.callForBeacon, StateRunning: m.stateRunning,
		Send: func(events []*value.Map) {
			for batch := range slices.Chunk(events, beaconBatch) {
				m.fire("__beacons_return", value.NewMap("beacons", batch))
			}
			for _, r := range relays {
				r.offer(events)
			}
		},
	})
	s.Defer(set.Close)
	return set
}

func (m *minion) callForBeacon(ctx context.Context, fun string, args ...any) (any, error) {
	l := m.mainLine()
	return m.env.Funcs.Call(onLine(ctx, l), m.envOn(l), fun, args, nil)
}

// stateRunning sees the runs of salt-call too.
func (m *minion) stateRunning(ctx context.Context) bool {
	if slices.ContainsFunc(m.jobs.Running(), func(job *value.Map) bool { return strings.HasPrefix(job.Text("fun"), "state.") }) {
		return true
	}
	runs, _ := m.callForBeacon(ctx, "state.running") // if that is disabled, so are states
	return value.Truthy(runs)
}

func (r *relay) offer(events []*value.Map) {
	if !r.line.up.Load() {
		return
	}
	for _, e := range events {
		select {
		case r.queue <- e:
		default:
			r.dropped.Add(1)
		}
	}
}

func (m *minion) relay(ctx context.Context, r *relay) error {
	for {
		var batch []any
		select {
		case <-ctx.Done():
			return nil
		case e := <-r.queue:
			batch = append(batch, e)
		}
		for len(batch) < beaconBatch && len(r.queue) > 0 {
			batch = append(batch, <-r.queue)
		}
		if r.line.up.Load() {
			m.tellMaster(ctx, value.NewMap("pretag", nil, "events", batch))
		}
		if n := r.dropped.Swap(0); n > 0 {
			m.log.Warn("Dropped events of beacons, which came faster than the master took them", "count", n)
		}
	}
}
