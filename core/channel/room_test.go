package channel

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/brine/brine/core/pool"
)

func TestAPoolHandlesOnlySoMuchOfLargeLoadsAtOnce(t *testing.T) {
	for size, running := range map[int]int{largeLoad: 12, 1 << 20: 8, 1<<20 + 1: 7, 64 << 20: 2} {
		synctest.Test(t, func(t *testing.T) {
			workers, other := pool.New(pool.Config{Workers: 32, Queue: 32}), pool.New(pool.Config{Workers: 1, Queue: 1})
			defer workers.Close()
			defer other.Close()
			var r rooms
			var calls sync.WaitGroup
			release := make(chan struct{})
			for range 12 {
				calls.Go(func() {
					must(r.do(t.Context(), workers, size, func(context.Context) (any, error) { return <-release, nil }))
				})
			}
			synctest.Wait()
			if s := workers.Stats(); s.Running != running || s.Queued != 0 {
				t.Errorf("loads of %d bytes: %d running and %d queued", size, s.Running, s.Queued)
			}
			// Neither a small load nor another pool waits for them.
			quick := func(context.Context) (any, error) { return nil, nil }
			must(r.do(t.Context(), workers, largeLoad, quick))
			must(r.do(t.Context(), other, size, quick))
			close(release)
			calls.Wait()
		})
	}
}
