// Package watch samples daemons' process trees from outside: before a load,
// during it and after it.
package watch

import (
	"context"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/verdict"
)

const (
	// A long load is sampled less often than maxRate, to keep to maxSamples.
	maxRate    = 250 * time.Millisecond
	maxSamples = 2000
	// A sample reads all of /proc, so many subjects are sampled less often too.
	perSubject = 50 * time.Millisecond
	// The baseline is the least of several samples, which leaves out periodic
	// work such as a git fetch.
	idleSamples = 5
)

// A Subject is a daemon to watch.
type Subject struct {
	Name   string
	Role   string
	Impl   string
	Limits verdict.Limits
	Sample func() (fleet.Usage, error)
}

// A Watch collects one series for each subject. One goroutine at a time may use it.
type Watch struct {
	Series   []verdict.Series
	subjects []Subject
}

// Idle begins a watch by taking the subjects' baselines.
func Idle(ctx context.Context, subjects ...Subject) (*Watch, error) {
	w := &Watch{subjects: subjects}
	for _, s := range subjects {
		w.Series = append(w.Series, verdict.Series{Name: s.Name, Role: s.Role, Impl: s.Impl, Limits: s.Limits})
	}
	for n := range idleSamples {
		if err := sleep(ctx, maxRate); err != nil {
			return nil, err
		}
		err := w.sample(func(s *verdict.Series, u fleet.Usage) {
			if n == 0 || u.Descriptors < s.Idle.Descriptors {
				s.Idle = u
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return w, nil
}

// During samples until done is closed, which is expected after about length. It
// calls each after every round, and fails if a subject ends.
func (w *Watch) During(ctx context.Context, length time.Duration, done <-chan struct{}, each func(elapsed time.Duration)) error {
	tick := time.NewTicker(max(maxRate, length/maxSamples, perSubject*time.Duration(len(w.subjects))))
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
		err := w.sample(func(s *verdict.Series, u fleet.Usage) {
			s.Length, s.Load = at, append(s.Load, verdict.Sample{At: at, Usage: u})
		})
		if err != nil {
			return err
		}
		each(at)
	}
	return context.Cause(ctx)
}

// Rest samples until every subject is back at its baseline or patience has run
// out, and returns how long that took.
func (w *Watch) Rest(ctx context.Context, patience time.Duration) (time.Duration, error) {
	for began := time.Now(); ; {
		settled := true
		err := w.sample(func(s *verdict.Series, u fleet.Usage) {
			s.Rest = u
			settled = settled && verdict.Pass(s.AtRest())
		})
		if took := time.Since(began); err != nil || settled || took+maxRate > patience {
			return took, err
		}
		if err := sleep(ctx, maxRate); err != nil {
			return 0, err
		}
	}
}

func (w *Watch) sample(record func(*verdict.Series, fleet.Usage)) error {
	for i, s := range w.subjects {
		u, err := s.Sample()
		if err != nil {
			return err
		}
		record(&w.Series[i], u)
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
