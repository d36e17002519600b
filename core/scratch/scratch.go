// Package scratch lends large buffers for the length of one request, so that
// serving files does not keep the collector busy.
//
// No more buffers exist than were recently on loan at once, and the collector
// takes back those that lie unused.
package scratch

import (
	"context"
	"sync"
)

// Buffers come in multiples of step. Sizes up to half a step, or above largest,
// are allocated as usual.
const (
	step    = 16 << 10
	largest = 1<<20 + step // a piece of a file of the default size, sealed
)

var idle [largest/step + 1]sync.Pool // of *[]byte, by steps

// A Loan is the buffers of one piece of work. One goroutine may use it at a
// time. The zero value is ready, and a nil Loan allocates as usual.
type Loan struct{ held []*[]byte }

// Take returns size bytes that last until End. They may hold what an earlier
// borrower wrote, so only those that the caller has written may be passed on.
func (l *Loan) Take(size int) []byte {
	if l == nil || size <= step/2 || size > largest {
		return make([]byte, size)
	}
	steps := (size + step - 1) / step
	buf, ok := idle[steps].Get().(*[]byte)
	if !ok {
		buf = new(make([]byte, steps*step))
	}
	l.held = append(l.held, buf)
	return (*buf)[:size]
}

// End gives back all that was taken.
func (l *Loan) End() {
	for _, buf := range l.held {
		idle[len(*buf)/step].Put(buf)
	}
	l.held = nil
}

type key struct{}

// With returns a context that carries l.
func With(ctx context.Context, l *Loan) context.Context { return context.WithValue(ctx, key{}, l) }

// From returns the loan that ctx carries, or nil.
func From(ctx context.Context) *Loan {
	l, _ := ctx.Value(key{}).(*Loan)
	return l
}
