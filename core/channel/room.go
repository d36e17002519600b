package channel

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/brine/brine/core/pool"
)

// roomBytes is how much of large loads one pool handles at once. A handler holds its
// load several times over: decoded, and packed again for the store and for the bus.
const roomBytes = 8 << 20

// rooms holds a *semaphore.Weighted of roomBytes for each of the server's pools.
type rooms struct{ byPool sync.Map }

// do is [pool.Do] for a load of size bytes. A large one first waits for room,
// outside the queue. None takes more than half, so that one minion never has it all.
func (r *rooms) do(ctx context.Context, workers *pool.Pool, size int, fn func(context.Context) (any, error)) (any, error) {
	if size > largeLoad {
		found, _ := r.byPool.LoadOrStore(workers, semaphore.NewWeighted(roomBytes))
		room, need := found.(*semaphore.Weighted), int64(min(size, roomBytes/2))
		if err := room.Acquire(ctx, need); err != nil {
			return nil, err
		}
		defer room.Release(need)
	}
	return pool.Do(ctx, workers, fn)
}
