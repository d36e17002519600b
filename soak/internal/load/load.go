// Package load drives a running fleet, and checks every answer that it gets.
package load

import (
	"context"
	"sync"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/verdict"
)

// patience bounds one piece of work, unless it is repeated beside others.
const patience = time.Minute

// A Tally counts one kind of work. It is safe for concurrent use.
type Tally struct {
	mu   sync.Mutex
	work verdict.Work
}

// NewTally returns a tally with nothing counted.
func NewTally(name string) *Tally { return &Tally{work: verdict.Work{Name: name}} }

// Add counts work that was begun, and work that was done right.
func (t *Tally) Add(begun, done int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.work.Begun += int64(begun)
	t.work.Done += int64(done)
}

// Fault keeps err, if it is the first.
func (t *Tally) Fault(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil && t.work.Fault == "" {
		t.work.Fault = err.Error()
	}
}

// Count adds one piece of work, which was done unless it ended in an error.
func (t *Tally) Count(err error) { t.CountMany(1, err) }

// CountMany is Count for n pieces that succeed or fail together.
func (t *Tally) CountMany(n int, err error) {
	if err != nil {
		t.Add(n, 0)
		t.Fault(err)
		return
	}
	t.Add(n, n)
}

// Work returns the counts so far.
func (t *Tally) Work() verdict.Work {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.work
}

// Repeat calls step at most once in each interval, until the given time or the
// end of ctx. A step that is running at that time may finish.
func Repeat(ctx context.Context, until time.Time, interval time.Duration, step func(context.Context)) {
	running, stop := context.WithDeadline(ctx, until)
	defer stop()
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for running.Err() == nil {
		limited, cancel := context.WithTimeout(ctx, fleet.Patience)
		step(limited)
		cancel()
		select {
		case <-running.Done():
		case <-tick.C:
		}
	}
}

// Times calls step n times, unless ctx ends. Each call has a slot of the length
// pace, counted from began, and one that is late starts at once.
func Times(ctx context.Context, n int, began time.Time, pace time.Duration, step func(ctx context.Context, i int)) {
	for i := 0; i < n && ctx.Err() == nil; i++ {
		limited, cancel := context.WithTimeout(ctx, patience)
		step(limited, i)
		cancel()
		SleepUntil(ctx, began.Add(time.Duration(i+1)*pace))
	}
}

// SleepUntil returns at the given time, or at the end of ctx.
func SleepUntil(ctx context.Context, t time.Time) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(t)):
	}
}
