package minion

import (
	"context"
	"math/rand/v2"
	"time"
)

// leastWait keeps a setting of 0 from making a busy loop.
const leastWait = 50 * time.Millisecond

// backoff yields waits that double up to a limit. With jitter each is between
// half and all of its size, so that a fleet does not come back in step.
type backoff struct {
	first, limit, current time.Duration
	jitter                bool
}

func newBackoff(first, limit time.Duration, jitter bool) *backoff {
	first = max(first, leastWait)
	return &backoff{first: first, limit: max(first, limit), current: first, jitter: jitter}
}

func (b *backoff) next() time.Duration {
	wait := b.current
	b.current = min(2*b.current, b.limit)
	if b.jitter {
		wait -= rand.N(wait / 2)
	}
	return wait
}

func (b *backoff) reset() { b.current = b.first }

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
