package returner

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

const (
	// slotBytes is what an event costs beyond its own bytes.
	slotBytes = 96
	// chunkBytes is how much is decoded at a time.
	chunkBytes = 256 << 10
	// drainTime is how long a returner has at shutdown for what is queued.
	drainTime = 15 * time.Second
)

var errOverflow = errors.New("its queue is full")

// Queue collects events for one returner.
type Queue struct {
	to       Returner
	cfg      *config.MasterEventReturn
	maxBytes int
	log      *slog.Logger
	wake     chan struct{}
	lost     atomic.Uint64

	mu     sync.Mutex
	events []event.Packed
	oldest time.Time // when events[0] came
	held   int       // bytes, those being delivered included
}

// NewQueue returns a queue that holds at most maxBytes. Follow it with Run.
func NewQueue(to Returner, cfg *config.MasterEventReturn, maxBytes int, log *slog.Logger) *Queue {
	return &Queue{to: to, cfg: cfg, maxBytes: maxBytes, log: log, wake: make(chan struct{}, 1)}
}

func cost(e event.Packed) int { return len(e.Tag) + len(e.Data) + slotBytes }

// Offer queues an event if its tag is to be returned. It never waits.
func (q *Queue) Offer(e event.Packed) {
	matches := func(glob string) bool { return pyre.Glob(glob, e.Tag) }
	allow, deny := q.cfg.EventReturnWhitelist, q.cfg.EventReturnBlacklist
	if len(allow) > 0 && !slices.ContainsFunc(allow, matches) || slices.ContainsFunc(deny, matches) {
		return
	}
	if !q.add(e) {
		q.lose(1, errOverflow)
	}
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *Queue) add(e event.Packed) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if cost(e) > q.maxBytes-q.held {
		return false
	}
	if len(q.events) == 0 {
		q.oldest = time.Now()
	}
	q.events, q.held = append(q.events, e), q.held+cost(e)
	return true
}

// Lost counts the events that found the queue full, or that the returner failed to take.
func (q *Queue) Lost() uint64 { return q.lost.Load() }

func (q *Queue) lose(n int, reason error) {
	q.log.Error("A returner lost events", "reason", reason, "lost", n, "total", q.lost.Add(uint64(n)))
}

// Run delivers events until ctx ends, and then delivers those that are left.
func (q *Queue) Run(ctx context.Context) error {
	// A delivery outlives ctx by drainTime.
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ctx.Err() == nil {
			batch, overdue := q.take(false)
			q.deliver(work, batch)
			select {
			case <-q.wake:
			case <-overdue:
			case <-ctx.Done():
			}
		}
		batch, _ := q.take(true)
		q.deliver(work, batch)
	}()
	<-ctx.Done()
	select {
	case <-done:
	case <-time.After(drainTime):
	}
	abandon()
	<-done
	if lost := q.lost.Load(); lost > 0 {
		q.log.Warn("A returner lost events while the master ran", "total", lost)
	}
	return nil
}

// take returns the events if it is time to deliver them. If not, overdue tells
// when they have waited long enough.
func (q *Queue) take(all bool) (batch []event.Packed, overdue <-chan time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	// A queue that is half full goes early, since it may never reach its count.
	if !all && len(q.events) < q.cfg.EventReturnQueue && q.held < q.maxBytes/2 {
		if len(q.events) == 0 || q.cfg.EventReturnMaxWait == 0 {
			return nil, nil
		}
		if left := q.cfg.EventReturnMaxWait - time.Since(q.oldest); left > 0 {
			return nil, time.After(left)
		}
	}
	batch, q.events = q.events, nil
	return batch, nil
}

func (q *Queue) deliver(ctx context.Context, batch []event.Packed) {
	for len(batch) > 0 {
		if ctx.Err() != nil {
			q.lose(len(batch), errors.New("it had not taken them by the end of the shutdown"))
			return
		}
		var records []*value.Map
		n, size := 0, 0
		for ; n < len(batch) && size < chunkBytes; n++ {
			size += cost(batch[n])
			if data, err := pack.DecodeLoose(batch[n].Data, pack.Limits{}); err != nil {
				q.lose(1, err)
			} else {
				records = append(records, value.NewMap("data", data, "tag", batch[n].Tag))
			}
		}
		if stored, err := q.to.Return(ctx, records); err != nil {
			q.lose(len(records)-stored, err)
		}
		clear(batch[:n])
		batch = batch[n:]
		q.mu.Lock()
		q.held -= size
		q.mu.Unlock()
	}
}
