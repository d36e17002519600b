// Package reclaim hands memory back to the system after a subscriber's backlog
// has been let go. An idle Go process would keep it until its next collection,
// minutes later.
package reclaim

import (
	"context"
	"runtime/debug"
	"time"
)

const (
	settle = 2 * time.Second // for the backlog's last references to go
	rest   = 20 * time.Second
)

// A Reclaimer acts only when asked, and at most once in each rest.
type Reclaimer struct {
	asked chan struct{}
	free  func()
}

// New returns a reclaimer, which does nothing until it is Run.
func New() *Reclaimer { return &Reclaimer{make(chan struct{}, 1), debug.FreeOSMemory} }

// OnDrop asks for memory to be handed back soon. It never blocks, and fits
// bus.Config.
func (r *Reclaimer) OnDrop(string, error) {
	select {
	case r.asked <- struct{}{}:
	default:
	}
}

// Run serves requests until ctx ends.
func (r *Reclaimer) Run(ctx context.Context) error {
	for wait(ctx, r.asked) && wait(ctx, time.After(settle)) {
		r.free()
		wait(ctx, time.After(rest))
	}
	return nil
}

func wait[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}
