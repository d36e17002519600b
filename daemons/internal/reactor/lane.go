package reactor

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/brine/brine/core/pool"
)

// A lane is a pool whose queue is also bounded in bytes, and which accounts for
// the work that it does not do.
type lane struct {
	workers  *pool.Pool
	log      *slog.Logger
	maxBytes int64

	held               atomic.Int64
	dropped, abandoned atomic.Uint64
}

func newLane(name string, workers int, cfg *Config) *lane {
	l := &lane{log: cfg.Log.With("queue", name), maxBytes: int64(cfg.QueueBytes)}
	l.workers = pool.New(pool.Config{Name: "reactor " + name, Workers: workers, Queue: cfg.QueueLength, OnPanic: func(p *pool.PanicError) {
		l.log.Error("A reaction panicked", "error", p, "stack", string(p.Stack))
	}})
	return l
}

// add queues work that holds size bytes, to be done unless ctx ends first.
func (l *lane) add(ctx context.Context, tag string, size int, work func()) {
	cost, limit := int64(len(tag)+size), "ipc_write_buffer"
	if l.held.Add(cost) <= l.maxBytes {
		err := l.workers.TryGo(func() {
			l.held.Add(-cost)
			if ctx.Err() != nil {
				l.abandoned.Add(1)
				return
			}
			work()
		})
		if err == nil {
			return
		}
		limit = "reactor_worker_hwm"
	}
	l.held.Add(-cost)
	l.log.Error("The reactor's queue is full, and a reaction is lost", "tag", tag, "limit", limit, "total", l.dropped.Add(1))
}

func (l *lane) close() {
	l.workers.Close()
	if dropped, abandoned := l.dropped.Load(), l.abandoned.Load(); dropped+abandoned > 0 {
		l.log.Warn("The reactor lost reactions while the master ran", "overflow", dropped, "shutdown", abandoned)
	}
}
