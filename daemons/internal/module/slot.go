package module

import "context"

type slotKey struct{}

// WithSlot returns the context of a job that holds one of a limited number of
// slots. lend gives the slot up, calls wait, and gets a slot again.
func WithSlot(ctx context.Context, lend func(ctx context.Context, wait func())) context.Context {
	return context.WithValue(ctx, slotKey{}, lend)
}

// StandAside calls wait, and lets another job have this one's slot meanwhile. It
// returns once the job has a slot again, or ctx has ended.
func StandAside(ctx context.Context, wait func()) {
	if lend, ok := ctx.Value(slotKey{}).(func(context.Context, func())); ok {
		lend(ctx, wait)
		return
	}
	wait()
}
