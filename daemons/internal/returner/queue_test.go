package returner

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

// rig is a running queue, and the returner behind it. It lives in a synctest bubble.
type rig struct {
	*Queue
	t      *testing.T
	log    bytes.Buffer
	stop   func()
	before func(context.Context) error

	mu      sync.Mutex
	batches []string
}

// eventBytes is what an event with a tag of one letter costs.
const eventBytes = slotBytes + 2

func newRig(t *testing.T, cfg config.MasterEventReturn, maxEvents int, before func(context.Context) error) *rig {
	r := &rig{t: t, before: before}
	r.Queue = NewQueue(r, &cfg, maxEvents*eventBytes, slog.New(slog.NewTextHandler(&r.log, nil)))
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- r.Run(ctx) }()
	r.stop = func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	}
	return r
}

func (r *rig) Return(ctx context.Context, records []*value.Map) (int, error) {
	if r.before != nil {
		if err := r.before(ctx); err != nil {
			return 0, err
		}
	}
	var tags string
	for _, record := range records {
		tags += record.Text("tag")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.batches = append(r.batches, tags)
	return len(records), nil
}

// offer offers an event for each letter.
func (r *rig) offer(tags string) {
	for _, tag := range tags {
		r.Offer(event.Packed{Tag: string(tag), Data: []byte{0x80}})
		synctest.Wait()
	}
}

func (r *rig) want(batches string) {
	r.t.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := strings.Join(r.batches, " "); got != batches {
		r.t.Errorf("delivered %q, want %q", got, batches)
	}
}

func (r *rig) wantLog(text string) {
	r.t.Helper()
	if !strings.Contains(r.log.String(), text) {
		r.t.Errorf("the log lacks %q:\n%s", text, &r.log)
	}
}

func TestBatchesByCountAgeAndShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, config.MasterEventReturn{EventReturnQueue: 3, EventReturnMaxWait: time.Minute}, 100, nil)
		r.offer("abcd")
		time.Sleep(59 * time.Second)
		r.offer("e")
		r.want("abc")
		time.Sleep(time.Second)
		r.want("abc de")
		r.offer("f")
		r.stop()
		r.want("abc de f")
	})
}

func TestWhitelistThenBlacklist(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, config.MasterEventReturn{EventReturnWhitelist: []string{"[a-c]", "e*"}, EventReturnBlacklist: []string{"b"}}, 100, nil)
		r.offer("abcde")
		r.want("a c e")
		r.stop()
	})
}

func TestCountBeyondTheByteLimitLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, config.MasterEventReturn{EventReturnQueue: 1000}, 4, nil)
		r.offer("abcdefg")
		r.stop()
		r.want("ab cd ef g")
	})
}

func TestOverflowIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, config.MasterEventReturn{}, 3, func(context.Context) error { time.Sleep(time.Second); return nil })
		r.offer("abcde")
		time.Sleep(time.Minute)
		r.offer("f")
		r.stop()
		r.want("a bc f")
		r.wantLog(`reason="its queue is full" lost=1 total=2`)
	})
}

func TestFailuresAreCountedAndFreeTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, config.MasterEventReturn{}, 2, func(context.Context) error { return errors.New("broken") })
		r.offer("abcde")
		r.stop()
		r.wantLog("reason=broken lost=1 total=5")
	})
}

func TestStuckReturnerDoesNotHoldUpShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, config.MasterEventReturn{}, 100, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		r.offer("abc")
		began := time.Now()
		r.stop()
		if took := time.Since(began); took != drainTime {
			t.Errorf("stopping took %v", took)
		}
		r.wantLog(`while the master ran" total=3`)
	})
}
