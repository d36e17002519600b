package watch

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/verdict"
)

// run watches two minutes of load on a daemon whose usage depends on the time
// since the watch began.
func run(t *testing.T, usage func(time.Duration) (fleet.Usage, error)) (checks []verdict.Check, rest time.Duration, err error) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var w *Watch
		w, err = Idle(t.Context(), Subject{
			Limits: verdict.Limits{Growth: verdict.MB},
			Sample: func() (fleet.Usage, error) { return usage(time.Since(began)) },
		})
		if err != nil {
			t.Fatal(err)
		}
		done := make(chan struct{})
		defer time.AfterFunc(2*time.Minute, func() { close(done) }).Stop()
		if err = w.During(t.Context(), 2*time.Minute, done, func(time.Duration) {}); err == nil {
			rest, err = w.Rest(t.Context(), time.Minute)
			checks = w.Series[0].Judge()
		}
	})
	return checks, rest, err
}

func TestDaemonHasAMinuteToLetGo(t *testing.T) {
	for held, want := range map[time.Duration]bool{10 * time.Second: true, 70 * time.Second: false} {
		checks, rest, err := run(t, func(at time.Duration) (u fleet.Usage, err error) {
			// Periodic work is under way at the first sample, which is no baseline.
			if at == maxRate || at > 10*time.Second && at < 2*time.Minute+held {
				u.Descriptors = 1
			}
			return u, nil
		})
		if err != nil || verdict.Pass(checks) != want || rest > min(held, time.Minute) {
			t.Errorf("held for %v: rested for %v, %v, %+v", held, rest, err, checks)
		}
	}
}

func TestSampledGrowthFails(t *testing.T) {
	checks, _, err := run(t, func(at time.Duration) (fleet.Usage, error) {
		return fleet.Usage{RSS: at.Milliseconds() * 20}, nil
	})
	if err != nil || verdict.Pass(checks) {
		t.Errorf("got %v, %+v", err, checks)
	}
}

func TestDaemonThatEndsStopsTheWatch(t *testing.T) {
	ended := errors.New("ended")
	_, _, err := run(t, func(at time.Duration) (u fleet.Usage, err error) {
		if at > time.Minute {
			err = ended
		}
		return u, err
	})
	if !errors.Is(err, ended) {
		t.Errorf("got %v", err)
	}
}
