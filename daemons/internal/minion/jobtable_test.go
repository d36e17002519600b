package minion

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/brine/brine/daemons/internal/module"
)

func TestTheJobTableIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := newJobTable(3, quiet)
		var started, stopped atomic.Int64
		next := 0
		add := func(size int, urgent bool) error {
			next++
			return table.add(&task{
				jid: strconv.Itoa(next), size: size, urgent: urgent,
				run: func(ctx context.Context) { started.Add(1); <-ctx.Done() },
				report: func(cut error) {
					if errors.Is(cut, errStopping) {
						stopped.Add(1)
					}
				},
			})
		}
		if err := add(maxJobBytes+1, false); !errors.Is(err, errBusy) {
			t.Errorf("past the byte limit: %v", err)
		}
		for i := range maxJobs + urgentRoom {
			if i == maxJobs && !errors.Is(add(0, false), errBusy) {
				t.Error("an ordinary job got in past the limit")
			}
			if err := add(0, i >= maxJobs); err != nil {
				t.Fatalf("job %d: %v", i, err)
			}
		}
		if err := add(0, true); !errors.Is(err, errBusy) {
			t.Errorf("past the urgent limit: %v", err)
		}
		synctest.Wait()
		if n := started.Load(); n != 3+urgentRoom {
			t.Errorf("%d running", n)
		}
		table.close()
		if stopped.Load() != maxJobs+urgentRoom || started.Load() != 3+urgentRoom || len(table.Running()) != 0 {
			t.Errorf("%d reported, %d started, %d left", stopped.Load(), started.Load(), len(table.Running()))
		}
	})
}

func TestAPanicCostsOneJob(t *testing.T) {
	table := newJobTable(1, quiet)
	defer table.close()
	cuts := make(chan error)
	for i, run := range []func(context.Context){func(context.Context) { panic("bug") }, func(context.Context) {}} {
		if err := table.add(&task{jid: strconv.Itoa(i), run: run, report: func(cut error) { cuts <- cut }}); err != nil {
			t.Fatal(err)
		}
		if cut := <-cuts; (cut != nil) != (i == 0) {
			t.Errorf("job %d: %v", i, cut)
		}
	}
}

func TestJobsGetSlotsInTheOrderInWhichTheyCame(t *testing.T) {
	table := newJobTable(1, quiet)
	defer table.close()
	gate, ran := make(chan struct{}), make(chan int, 100)
	for i := range cap(ran) {
		if err := table.add(&task{jid: strconv.Itoa(i), run: func(context.Context) { <-gate; ran <- i }, report: func(error) {}}); err != nil {
			t.Fatal(err)
		}
	}
	table.Kill("7")
	close(gate)
	for i := range cap(ran) {
		if i == 7 {
			continue
		}
		if got := <-ran; got != i {
			t.Fatalf("job %d ran in the place of %d", got, i)
		}
	}
}

func TestAJobThatStandsAsideLendsItsSlotAndIsNextForOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := newJobTable(1, quiet)
		defer table.close()
		ran, free, done := make(chan string, 4), make(chan struct{}), make(chan struct{})
		add := func(jid string, run func(context.Context)) {
			if err := table.add(&task{jid: jid, run: func(ctx context.Context) { run(ctx); ran <- jid }, report: func(error) {}}); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
		}
		add("patient", func(ctx context.Context) { module.StandAside(ctx, func() { <-free }) })
		add("killed", func(ctx context.Context) { module.StandAside(ctx, func() { <-ctx.Done() }) })
		add("borrower", func(context.Context) { <-done })
		add("late", func(context.Context) {})
		close(free)
		table.Kill("killed")
		synctest.Wait()
		close(done)
		for _, want := range []string{"killed", "borrower", "patient", "late"} {
			if got := <-ran; got != want {
				t.Errorf("%s ended in the place of %s", got, want)
			}
		}
		if synctest.Wait(); table.free != 1 {
			t.Errorf("%d slots are free", table.free)
		}
	})
}
