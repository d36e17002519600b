package channel

import (
	"context"
	"sync"

	"github.com/brine/brine/core/pool"
)

// largeLoad is the size above which a minion's loads are decoded one at a time
// in each pool, since decoded values can take many times their packed size.
const largeLoad = 64 << 10

// shares keeps one minion from filling a pool: it gets half of the workers,
// rounded up, and its other requests wait outside the queue.
type shares struct {
	rooms rooms

	mu   sync.Mutex
	open map[shareKey]*share // only while a request holds or awaits one
}

type shareKey struct {
	id   string
	pool *pool.Pool
}

type share struct {
	users       int           // guarded by shares.mu
	slot, large chan struct{} // a token for each request in the pool, and each large one
}

// do is [pool.Do] within a minion's share, for a load of size bytes.
func (s *shares) do(ctx context.Context, key shareKey, size int, fn func(context.Context) (any, error)) (any, error) {
	mine := s.join(key)
	defer s.leave(key, mine)
	needs := []chan struct{}{mine.slot}
	if size > largeLoad {
		needs = []chan struct{}{mine.large, mine.slot}
	}
	for _, tokens := range needs {
		select {
		case tokens <- struct{}{}:
			defer func() { <-tokens }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return s.rooms.do(ctx, key.pool, size, fn)
}

func (s *shares) join(key shareKey) *share {
	s.mu.Lock()
	defer s.mu.Unlock()
	mine := s.open[key]
	if mine == nil {
		mine = &share{slot: make(chan struct{}, (key.pool.Stats().Workers+1)/2), large: make(chan struct{}, 1)}
		s.open[key] = mine
	}
	mine.users++
	return mine
}

func (s *shares) leave(key shareKey, mine *share) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if mine.users--; mine.users == 0 {
		delete(s.open, key)
	}
}
