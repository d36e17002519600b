package load

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/framing/value"
	"github.com/brine/brine/soak/internal/verdict"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

// faultyBus serves a master's two sockets, and passes each numbered event
// through fault on its way from one to the other.
func faultyBus(t *testing.T, fault func(n int64, data *value.Map) (copies int)) (sockDir string) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	t.Cleanup(func() { cancel(); running.Wait() })
	sockDir = t.TempDir()
	serve := func(pub, pull string) *event.Server {
		s, err := event.Listen(event.Config{PubPath: pub, PullPath: pull})
		if err != nil {
			t.Fatal(err)
		}
		running.Go(func() { _ = s.Serve(ctx) })
		return s
	}
	pub, pull := event.MasterPaths(sockDir)
	in, out := serve(sockDir+"/in", pull), serve(pub, sockDir+"/out")
	relay, err := in.Subscribe("relay")
	if err != nil {
		t.Fatal(err)
	}
	running.Go(func() {
		defer relay.Close()
		for {
			packed, err := relay.Next(ctx)
			if err != nil {
				return
			}
			e, _ := packed.Decode()
			for range fault(e.Data.Int("n"), e.Data) {
				_ = out.Fire(e.Tag, e.Data) // a failure shows as a lost event
			}
		}
	})
	return sockDir
}

func TestStream(t *testing.T) {
	for name, c := range map[string]struct {
		at      int64
		copies  int
		damage  bool
		outcome verdict.Outcome
		detail  string
	}{
		"sound":    {50, 1, false, verdict.Passed, "100 of 100 done"},
		"gap":      {50, 0, false, verdict.Failed, "event 51 came in place of 50"},
		"last":     {99, 0, false, verdict.Failed, "99 of 100 done"},
		"repeated": {50, 2, false, verdict.Failed, "event 50 came in place of 51"},
		"damaged":  {50, 1, true, verdict.Failed, "event 50 came damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			s := Stream{Count: 100, Tally: NewTally("events")}
			s.SockDir = faultyBus(t, func(n int64, data *value.Map) int {
				if n != c.at {
					return 1
				}
				if c.damage {
					data.Set("filler", filler[1:])
				}
				return c.copies
			})
			s.Run(t.Context())
			if got := s.Tally.Work().Judge(); got.Outcome != c.outcome || !strings.Contains(got.Detail, c.detail) {
				t.Errorf("got %+v, want %q", got, c.detail)
			}
		})
	}
}
