package channel

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/brine/brine/core/pool"
	"github.com/brine/brine/framing/value"
)

func TestOneMinionTakesOnlyItsShareOfAPool(t *testing.T) {
	for _, c := range []struct{ size, running int }{{10, 3}, {64 << 10, 1}} {
		synctest.Test(t, func(t *testing.T) {
			workers, release := pool.New(pool.Config{Workers: 5, Queue: 4}), make(chan struct{})
			defer workers.Close()
			r := newRig(t, func(cfg *ServerConfig) {
				cfg.Sealed["slow"] = Route{Pool: workers, Handle: func(_ context.Context, req *Request) (any, error) {
					if req.ID == "web" {
						<-release
					}
					return nil, nil
				}}
			})
			web, db := r.client(nil), r.client(func(cfg *ClientConfig) { cfg.ID = "db" })
			load := value.NewMap("text", strings.Repeat("x", c.size))
			var calls sync.WaitGroup
			for range 20 {
				calls.Go(func() { must(web.Call(t.Context(), "slow", load)) })
			}
			impatient, giveUp := context.WithCancel(t.Context())
			synctest.Wait()
			calls.Go(func() { _, _ = web.Call(impatient, "slow", load) })
			synctest.Wait()
			giveUp()
			if s := workers.Stats(); s.Running != c.running || s.Queued != 0 {
				t.Errorf("requests of %d bytes: %d running and %d queued", c.size, s.Running, s.Queued)
			} else {
				must(db.Call(t.Context(), "slow", load))
			}
			close(release)
			calls.Wait()
			if n := len(r.shares.open); n > 0 {
				t.Errorf("%d shares are left", n)
			}
		})
	}
}
