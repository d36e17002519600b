package schedule

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"
)

// Run calls run, on a goroutine of its own, each time an entry is due in the
// local zone. It returns once ctx and all of those calls have ended.
func Run(ctx context.Context, entries []*Entry, log *slog.Logger, run func(context.Context, *Entry)) {
	plan := NewPlan(entries, time.Now(), rand.Int64N)
	done, running := make(chan *Entry), 0
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case e := <-done:
			plan.Done(e)
			running--
		case <-timer.C:
			start, busy := plan.Due(time.Now())
			for _, e := range busy {
				log.Warn("Skipped a scheduled job that is still running", "entry", e.Name, "maxrunning", e.maxRunning)
			}
			for _, e := range start {
				running++
				go func() {
					run(ctx, e)
					done <- e
				}()
			}
			timer.Reset(plan.Wait(time.Now()))
		}
	}
	for range running {
		<-done
	}
}
