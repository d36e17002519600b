// Package watch samples daemons' process trees from outside: before a load,
// during it and after it.
package watch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/verdict"
)

const (
	// A long load is sampled less often, to keep to maxSamples of each subject.
	maxSamples = 1200
	// With more subjects than this, rounds are further apart in proportion.
	fewSubjects = 8
	// The baseline is the least of several samples, which leaves out periodic
	// work such as a git fetch.
	idleSamples = 5
	// A heap that is too large at rest is collected again after this many rounds.
	// What a pool or a finalizer holds outlasts one collection.
	collectRounds = 8
)

// A Probe measures one daemon, as a fleet.Probe does.
type Probe interface {
	Busy(context.Context, fleet.Processes) (fleet.Usage, error)
	Quiet(context.Context, fleet.Processes) (fleet.Usage, error)
	Collect(context.Context, *fleet.Usage) error
}

// A Subject is a daemon to watch.
type Subject struct {
	Name   string
	Role   string
	Impl   string
	Limits verdict.Limits
	Probe  Probe
}

// A Watch collects one series for each subject. One goroutine at a time may use it.
type Watch struct {
	Series    []verdict.Series
	subjects  []Subject
	pace      time.Duration // the least time between rounds
	processes func() (fleet.Processes, error)
}

// Idle begins a watch by taking the subjects' baselines.
func Idle(ctx context.Context, subjects ...Subject) (*Watch, error) {
	w := &Watch{subjects: subjects, pace: 250 * time.Millisecond, processes: fleet.ReadProcesses}
	return w, w.idle(ctx)
}

func (w *Watch) idle(ctx context.Context) error {
	for _, s := range w.subjects {
		series := verdict.Series{Name: s.Name, Role: s.Role, Impl: s.Impl, Limits: s.Limits}
		// The collection comes first, so that its own cost is in the baseline.
		if err := s.Probe.Collect(ctx, &series.Idle); err != nil {
			return fmt.Errorf("sampling %s: %w", s.Name, err)
		}
		w.Series = append(w.Series, series)
	}
	for n := range idleSamples {
		if err := sleep(ctx, w.pace); err != nil {
			return err
		}
		err := w.round(func(_ int, p Probe, s *verdict.Series, all fleet.Processes) error {
			u, err := p.Quiet(ctx, all)
			if n == 0 {
				s.Idle = u
			}
			goroutines := min(u.Goroutines, s.Idle.Goroutines)
			if u.Descriptors < s.Idle.Descriptors {
				s.Idle = u
			}
			s.Idle.Goroutines = goroutines
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// During samples until done is closed, which is expected after about length. It
// calls each after every round, and fails if a subject ends.
func (w *Watch) During(ctx context.Context, length time.Duration, done <-chan struct{}, each func(elapsed time.Duration)) error {
	every := max(w.pace, length/maxSamples, w.pace*time.Duration(len(w.subjects))/fewSubjects)
	// At a round interval, every sample would meet a periodic load at the same point.
	tick := time.NewTicker(every + every/37)
	defer tick.Stop()
	for began, last := time.Now(), false; !last; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-done:
			last = true
		case <-tick.C:
		}
		at := time.Since(began)
		err := w.round(func(_ int, p Probe, s *verdict.Series, all fleet.Processes) error {
			u, err := p.Busy(ctx, all)
			if err == nil {
				s.Length, s.Load = at, append(s.Load, verdict.Sample{At: at, Usage: u})
			}
			return err
		})
		if err != nil {
			return err
		}
		each(at)
	}
	return context.Cause(ctx)
}

// Rest samples each subject until it is back at its baseline or patience has run
// out, and returns how long the last one took. Only then are the heaps collected,
// so that no collection helps a daemon to give back memory or close a descriptor.
func (w *Watch) Rest(ctx context.Context, patience time.Duration) (time.Duration, error) {
	began := time.Now()
	err := w.settle(ctx, began.Add(patience), w.pace, func(p Probe, s *verdict.Series, all fleet.Processes) (ok bool, err error) {
		s.Rest, err = p.Quiet(ctx, all)
		return verdict.Pass(s.AtRest()), err
	})
	took := time.Since(began)
	if err != nil {
		return took, err
	}
	pause := collectRounds * w.pace
	return took, w.settle(ctx, time.Now().Add(max(patience-took, 2*pause)), pause, func(p Probe, s *verdict.Series, _ fleet.Processes) (bool, error) {
		err := p.Collect(ctx, &s.Rest)
		return s.HeapAtRest().Outcome == verdict.Passed, err
	})
}

// settle tries each subject until it succeeds, or no time is left for another round.
func (w *Watch) settle(ctx context.Context, deadline time.Time, pause time.Duration, try func(Probe, *verdict.Series, fleet.Processes) (bool, error)) error {
	settled := make([]bool, len(w.subjects))
	for {
		err := w.round(func(i int, p Probe, s *verdict.Series, all fleet.Processes) (err error) {
			if !settled[i] {
				settled[i], err = try(p, s, all)
			}
			return err
		})
		if err != nil || !slices.Contains(settled, false) || time.Until(deadline) < pause {
			return err
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// round visits every subject with one reading of the machine's processes, side by
// side, so that one that is slow to answer does not make the others' samples late.
func (w *Watch) round(visit func(int, Probe, *verdict.Series, fleet.Processes) error) error {
	all, err := w.processes()
	if err != nil {
		return err
	}
	var visits errgroup.Group
	for i, s := range w.subjects {
		visits.Go(func() error {
			if err := visit(i, s.Probe, &w.Series[i], all); err != nil {
				return fmt.Errorf("sampling %s: %w", s.Name, err)
			}
			return nil
		})
	}
	return visits.Wait()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
