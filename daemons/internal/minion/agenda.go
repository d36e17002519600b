package minion

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/brine/brine/daemons/internal/beacon"
	"github.com/brine/brine/daemons/internal/resources/periodic"
	"github.com/brine/brine/daemons/internal/schedule"
	"github.com/brine/brine/daemons/internal/scope"
	"github.com/brine/brine/framing/value"
)

// maxOwnEntries bounds what requests may add to the schedule, or to the beacons.
const maxOwnEntries = 4096

// A signal wakes one goroutine. Raising it never blocks, even if it is nil.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// agenda keeps the schedule and the beacons in step with the configuration, the
// pillar and what has been asked of the minion since it started.
type agenda struct {
	*minion
	changed signal

	mu sync.Mutex
	// own has what is not from the pillar, by part. Its maps are replaced, never changed.
	own        map[string]*value.Map
	connected  bool
	planned    *value.Map // the schedule that plan has
	plan       *schedule.Plan
	complaints map[string]bool // about that schedule, each logged once
	beacons    *beacon.Set
}

func (m *minion) startAgenda(s *scope.Scope) {
	a := &agenda{
		minion: m, changed: make(signal, 1), plan: schedule.NewPlan(nil, time.Now(), rand.Int64N), beacons: m.startBeacons(s),
		own: map[string]*value.Map{periodic.Schedule: withoutInternalJobs(m.cfg.Schedule), periodic.Beacons: m.cfg.Beacons},
	}
	m.agenda, m.env.Periodic = a, a.serve
	s.Go("schedule", a.keep)
}

// withoutInternalJobs drops what Salt's minion schedules for itself, saves, and
// puts back whenever it starts.
func withoutInternalJobs(saved *value.Map) *value.Map {
	own := saved.Copy()
	for key := range saved.All() {
		for _, prefix := range []string{"__mine_interval", "__master_alive", "__master_failback", "__update_grains"} {
			if strings.HasPrefix(value.Str(key), prefix) {
				own.Delete(key)
			}
		}
	}
	return own
}

// keep starts jobs as they come due, and sleeps in between.
func (a *agenda) keep(ctx context.Context) error {
	a.env.Pillar() // without a master, this compiles it
	ready := a.ready
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ready:
			ready = nil
		case <-a.newPillar:
		case <-a.changed:
		case <-timer.C:
		}
		a.mu.Lock()
		a.reconcile()
		timer.Reset(a.startDue())
		a.mu.Unlock()
	}
}

// fromPillar returns a part of the main line's pillar.
func (a *agenda) fromPillar(part string) *value.Map { return a.mainLine().pillar.Load().Map(part) }

// reconcile puts the present entries in force. The lock is held.
func (a *agenda) reconcile() {
	select {
	case <-a.ready:
		a.connected = true
	default:
	}
	if a.connected || a.cfg.SchedulerBeforeConnect {
		a.replan(a.inForce(periodic.Schedule))
	}
	if a.connected || a.cfg.BeaconsBeforeConnect {
		a.beacons.Update(a.inForce(periodic.Beacons))
	}
}

// inForce merges a part. A pillar whose part is no mapping yields one entry, so
// that it is complained of like any other that cannot be read.
func (a *agenda) inForce(part string) *value.Map {
	all := schedule.Merge(a.own[part], a.fromPillar(part))
	if v := a.mainLine().pillar.Load().Get(part); value.Truthy(v) && a.fromPillar(part) == nil {
		all.Set("the pillar's "+part, v)
	}
	return all
}

// serve implements modules.Env.Periodic.
func (a *agenda) serve(ctx context.Context, request *value.Map) (*value.Map, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	part := request.Text("part")
	if a.own[part] == nil {
		return nil, fmt.Errorf("a minion has no %q", part)
	}
	a.reconcile()
	defer a.changed.raise()
	switch op := request.Text("op"); op {
	case periodic.OpGet:
		return value.NewMap("own", a.own[part].Clone(), "pillar", schedule.Merge(nil, a.fromPillar(part)).Clone()), nil
	case periodic.OpChange:
		return value.NewMap(), a.change(ctx, part, request)
	case periodic.OpRun:
		return value.NewMap(), a.force(request.Text("name"))
	case periodic.OpTimes:
		return a.times(request.Text("name")), nil
	default:
		return nil, fmt.Errorf("there is no request %q", op)
	}
}

// change takes effect only if what was to be saved has been.
func (a *agenda) change(ctx context.Context, part string, request *value.Map) error {
	own := periodic.Changed(a.own[part], request)
	if own.Len() > max(maxOwnEntries, a.own[part].Len()) {
		return fmt.Errorf("the minion has its limit of %d entries", maxOwnEntries)
	}
	if request.Bool("persist") {
		if _, err := periodic.Save(ctx, a.env, part, own); err != nil {
			return fmt.Errorf("%w; with persist=False a change is not saved", err)
		}
	}
	a.own[part] = own
	a.reconcile()
	return nil
}
