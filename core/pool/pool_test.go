package pool_test

import (
	"bytes"
	"context"
	"errors"
	"log"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/core/pool"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func explode(context.Context) (int, error) { panic("boom") }

func TestPanicCostsOneRequest(t *testing.T) {
	p := pool.New(pool.Config{Name: "pillar", Workers: 1})
	defer p.Close()
	_, err := pool.Do(t.Context(), p, explode)
	failure, ok := errors.AsType[*pool.PanicError](err)
	if !ok || err.Error() != "panic in the pillar pool: boom" || !bytes.Contains(failure.Stack, []byte("explode")) {
		t.Fatalf("got %#v", err)
	}
	if n, err := pool.Do(t.Context(), p, func(context.Context) (int, error) { return 7, nil }); n != 7 || err != nil {
		t.Errorf("the next request got %d, %v", n, err)
	}
}

func TestUnwatchedPanicIsLogged(t *testing.T) {
	var out strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&out)
	p := pool.New(pool.Config{Name: "returns"})
	if err := p.TryGo(func() { panic("boom") }); err != nil {
		t.Error(err)
	}
	p.Close()
	if !strings.Contains(out.String(), "panic in the returns pool: boom") {
		t.Errorf("logged %q", out.String())
	}
}

func TestEndedContextRunsNothing(t *testing.T) {
	p := pool.New(pool.Config{})
	defer p.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for range 100 {
		if _, err := pool.Do(ctx, p, explode); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	}
}

// Requests race with their own cancellation and with Close.
func TestRequestRunsOnlyIfItsAnswerIsDelivered(t *testing.T) {
	const workers = 3
	for range 20 {
		p := pool.New(pool.Config{Workers: workers, Queue: 2})
		var callers sync.WaitGroup
		var active, calls atomic.Int32
		for range 16 {
			callers.Go(func() {
				for err := error(nil); !errors.Is(err, pool.ErrClosed); {
					ctx, cancel := context.WithCancel(t.Context())
					if n := calls.Add(1); n == 300 {
						callers.Go(p.Close)
					} else if n%2 == 0 {
						callers.Go(cancel)
					}
					runs := 0
					_, err = pool.Do(ctx, p, func(context.Context) (int, error) {
						defer active.Add(-1)
						if active.Add(1) > workers {
							t.Error("more requests are running than there are workers")
						}
						runtime.Gosched()
						runs++
						return 0, nil
					})
					cancel()
					if runs > 1 || (runs == 1) != (err == nil) {
						t.Errorf("ran %d times, and answered %v", runs, err)
					}
				}
			})
		}
		callers.Wait()
		if got := p.Stats(); got.Running != 0 || got.Queued != 0 {
			t.Fatalf("after Close: %+v", got)
		}
	}
}
