package intake

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// freeBytes is the size up to which a message is never counted or held up.
const freeBytes = 4 << 10

// A Budget bounds the bytes that messages hold, from their first byte until
// they have been dealt with.
//
// Half-read messages could fill a plain pool and wait for each other for ever.
// So room for one message of the largest size is set aside, and lent whole to
// one waiter at a time, which can then always finish. An eighth of the rest is
// kept from large messages, so that they do not hold up small ones. Strangers
// together get half of what others may, and are served after them.
type Budget struct {
	smallLimit, largeLimit int // of used, for a message of either size

	mu               sync.Mutex
	used             int    // apart from what is set aside
	usedByStrangers  int    // of that
	finisher         *Claim // who has what is set aside
	known, strangers waiters
}

// waiters are lists of *Claim, oldest first.
type waiters struct{ small, large list.List }

func (w *waiters) any() bool { return w.small.Len()+w.large.Len() > 0 }

// NewBudget returns a budget of total bytes for messages of at most largest,
// which is no more than total.
func NewBudget(total, largest int) *Budget {
	shared := total - largest
	return &Budget{smallLimit: shared, largeLimit: shared - shared/8}
}

// A Claim is one message's part of a budget. One goroutine uses it at a time.
type Claim struct {
	budget *Budget
	size   int       // granted; 0 if the budget does not know of it
	since  time.Time // when size was granted
	// stranger is set only while the claim is empty.
	stranger bool

	// Guarded by budget.mu.
	counted int // in budget.used
	want    int
	granted chan struct{}
}

// Claim returns an empty claim.
func (b *Budget) Claim() *Claim { return &Claim{budget: b} }

// Grow raises the claim to size, waiting for room or for the end of ctx. After
// an error the claim must still be released.
func (c *Claim) Grow(ctx context.Context, size int, large bool) error {
	if size <= max(c.size, freeBytes) {
		return nil
	}
	b, granted := c.budget, make(chan struct{})
	kind := &b.known
	if c.stranger {
		kind = &b.strangers
	}
	queue := &kind.small
	if large {
		queue = &kind.large
	}
	c.size = size
	b.mu.Lock()
	if b.finisher == c {
		b.mu.Unlock()
		c.since = time.Now()
		return nil
	}
	c.want, c.granted = size, granted
	place := queue.PushBack(c)
	b.grant()
	b.mu.Unlock()
	select {
	case <-granted:
		c.since = time.Now()
		return nil
	case <-ctx.Done():
		b.mu.Lock()
		defer b.mu.Unlock()
		queue.Remove(place)
		return context.Cause(ctx)
	}
}

// Release gives everything back and leaves the claim empty.
func (c *Claim) Release() {
	if c.size == 0 {
		return
	}
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.count(c, 0)
	c.size = 0
	if b.finisher == c {
		b.finisher = nil
	}
	b.grant()
}

// hogging reports whether others wait while c has not filled, in the time
// given, the room that it was last granted.
func (c *Claim) hogging(limit time.Duration) bool {
	if c.size == 0 || time.Since(c.since) < limit {
		return false
	}
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	return c.budget.known.any() || c.budget.strangers.any()
}

// Watch calls cut if c is still held after limit while others wait. It is for a
// message whose room only its peer can free, by reading the reply. c must not
// be used until stop has returned.
func (c *Claim) Watch(limit time.Duration, cut func()) (stop func()) {
	if c.size == 0 {
		return func() {}
	}
	c.since = time.Now()
	ctx, cancel := context.WithCancel(context.Background())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for Sleep(ctx, limit) {
			if c.hogging(limit) {
				cut()
				return
			}
		}
	})
	return func() { cancel(); watcher.Wait() }
}

// grant serves every waiter that can be served. The caller holds mu.
func (b *Budget) grant() {
	for b.grantOne(&b.known) || b.grantOne(&b.strangers) {
	}
}

func (b *Budget) grantOne(w *waiters) bool {
	return b.grantFirst(&w.small, b.smallLimit) || b.grantFirst(&w.large, b.largeLimit)
}

func (b *Budget) grantFirst(queue *list.List, limit int) bool {
	first := queue.Front()
	if first == nil {
		return false
	}
	c := first.Value.(*Claim)
	counted := c.want
	if more := counted - c.counted; b.used+more > limit || c.stranger && b.usedByStrangers+more > limit/2 {
		if b.finisher != nil {
			return false
		}
		b.finisher, counted = c, 0
	}
	b.count(c, counted)
	queue.Remove(first)
	close(c.granted)
	return true
}

// count sets how much of the shared room c holds. The caller holds mu.
func (b *Budget) count(c *Claim, counted int) {
	if b.used += counted - c.counted; c.stranger {
		b.usedByStrangers += counted - c.counted
	}
	c.counted = counted
}
