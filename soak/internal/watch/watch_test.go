package watch

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/verdict"
)

// script is a daemon whose usage depends on the time since the watch began.
type script struct {
	usage       func(time.Duration) (fleet.Usage, error)
	began       time.Time
	collections []time.Duration
}

func (s *script) Busy(context.Context, fleet.Processes) (fleet.Usage, error) {
	return s.usage(time.Since(s.began))
}

func (s *script) Quiet(ctx context.Context, all fleet.Processes) (fleet.Usage, error) {
	return s.Busy(ctx, all)
}

func (s *script) Collect(context.Context, *fleet.Usage) error {
	s.collections = append(s.collections, time.Since(s.began))
	return nil
}

const pace = 250 * time.Millisecond

func (s *script) run(t *testing.T, length time.Duration) (series verdict.Series, rest time.Duration, err error) {
	synctest.Test(t, func(t *testing.T) {
		s.began = time.Now()
		w := &Watch{subjects: []Subject{{Probe: s}}, pace: pace, processes: func() (all fleet.Processes, _ error) { return all, nil }}
		must(0, w.idle(t.Context()))
		done := make(chan struct{})
		defer time.AfterFunc(length, func() { close(done) }).Stop()
		if err = w.During(t.Context(), length, done, func(time.Duration) {}); err == nil {
			rest, err = w.Rest(t.Context(), time.Minute)
		}
		series = w.Series[0]
	})
	return series, rest, err
}

func TestDaemonHasAMinuteToLetGoWithNoCollectionToHelp(t *testing.T) {
	for held, want := range map[time.Duration]bool{10 * time.Second: true, 70 * time.Second: false} {
		s := script{usage: func(at time.Duration) (u fleet.Usage, err error) {
			// Periodic work is under way at the first sample, which is no baseline.
			if at == pace || at > 10*time.Second && at < 2*time.Minute+held {
				u.Descriptors = 1
			}
			return u, nil
		}}
		series, rest, err := s.run(t, 2*time.Minute)
		if checks := series.Judge(); err != nil || verdict.Pass(checks) != want || rest > min(held, time.Minute) {
			t.Errorf("held for %v: rested for %v, %v, %+v", held, rest, err, checks)
		}
		if want := []time.Duration{0, idleSamples*pace + series.Length + rest}; !slices.Equal(s.collections, want) {
			t.Errorf("held for %v: collected at %v, not %v", held, s.collections, want)
		}
	}
}

func TestDaemonThatEndsStopsTheWatch(t *testing.T) {
	ended := errors.New("ended")
	s := script{usage: func(at time.Duration) (u fleet.Usage, err error) {
		if at > time.Minute {
			err = ended
		}
		return u, err
	}}
	if _, _, err := s.run(t, 2*time.Minute); !errors.Is(err, ended) {
		t.Errorf("got %v", err)
	}
}

func TestALongSeriesStaysSmall(t *testing.T) {
	s := script{usage: func(time.Duration) (fleet.Usage, error) {
		return fleet.Usage{
			RSS: 50e6, PSS: 40e6, PeakRSS: 60e6, Descriptors: 50, Threads: 12, CPU: time.Hour,
			CacheBytes: 100e6, CacheInodes: 100, LiveHeap: 10e6, Goroutines: 100,
		}, nil
	}}
	series, _, err := s.run(t, 24*time.Hour)
	if size := len(must(json.Marshal(series))); err != nil || size > 300_000 {
		t.Errorf("it takes %d bytes: %v", size, err)
	}
}
