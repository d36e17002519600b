package highstate

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/brine/brine/daemons/internal/jid"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

const (
	// maxQueued bounds the runs of one process that run or wait.
	maxQueued = 2048
	// lockPoll is how often the first in line looks whether another process is done.
	lockPoll = 50 * time.Millisecond
)

// queue lets one state run go at a time. The runs of this process stand in a
// line, and only the first of them goes for the file lock.
type queue struct {
	mu    sync.Mutex
	lines map[fileLock][]*ticket
}

type ticket struct {
	about string
	first chan struct{} // closed on reaching the head of the line
}

// heldKey marks the context of a run that has its turn, so that the state
// functions which it calls do not wait for it.
type heldKey struct{ fileLock }

func lockOf(env *modules.Env) fileLock {
	return fileLock{filepath.Join(env.Opts.Text("cachedir"), lockName)}
}

// describe words the running job as Salt does for those that it holds up.
func describe(ctx context.Context) string {
	job := module.Job(ctx)
	id := cmp.Or(optText(job, "jid"), jid.New())
	return fmt.Sprintf(`The function "%s" is running as PID %d and was started at %s with jid %s`,
		cmp.Or(job.Text("fun"), "state.apply"), os.Getpid(), jid.StartTime(id), id)
}

// take waits for the caller's turn if fewer than limit runs are ahead of it.
// Otherwise it describes the run that is in the way.
func (q *queue) take(ctx context.Context, lock fileLock, limit int) (leave func(), conflict string, err error) {
	t := &ticket{about: describe(ctx), first: make(chan struct{})}
	if head := q.join(lock, t, limit); head != nil {
		holder, err := lock.holder(ctx)
		return nil, cmp.Or(holder, head.about), err
	}
	unlock, conflict, err := t.await(ctx, lock, limit > 1)
	if unlock == nil {
		q.leave(lock, t)
		return nil, conflict, err
	}
	return func() {
		unlock()
		q.leave(lock, t)
	}, "", nil
}

// join puts t in line, or returns the head of a line that is too long.
func (q *queue) join(lock fileLock, t *ticket, limit int) *ticket {
	q.mu.Lock()
	defer q.mu.Unlock()
	line := q.lines[lock]
	if len(line) >= limit {
		return line[0]
	}
	if len(line) == 0 {
		close(t.first)
	}
	q.lines[lock] = append(line, t)
	return nil
}

func (q *queue) leave(lock fileLock, t *ticket) {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.lines[lock], t)
	line := slices.Delete(q.lines[lock], i, i+1)
	if len(line) == 0 {
		delete(q.lines, lock)
		return
	}
	if q.lines[lock] = line; i == 0 {
		close(line[0].first)
	}
}

// await takes the lock. The job holds no slot while it waits, and has one again
// before it tries the lock: whatever fills the slots may be waiting for that too.
func (t *ticket) await(ctx context.Context, lock fileLock, patient bool) (unlock func(), holder string, err error) {
	for ctx.Err() == nil {
		select {
		case <-t.first:
			if unlock, holder, err = lock.try(ctx, t.about); err != nil {
				return nil, "", fmt.Errorf("cannot take the lock of state runs: %w", err)
			} else if unlock != nil || !patient {
				return unlock, holder, nil
			}
		default:
		}
		module.StandAside(ctx, func() { t.untilFree(ctx, lock) })
	}
	return nil, "", context.Cause(ctx)
}

// untilFree returns when the lock is worth trying. That try reports any error.
func (t *ticket) untilFree(ctx context.Context, lock fileLock) {
	select {
	case <-t.first:
	case <-ctx.Done():
	}
	for {
		if holder, _ := lock.holder(ctx); holder == "" || pause(ctx, lockPoll) != nil {
			return
		}
	}
}

// queueLimit reads queue or state_queue as the number of runs ahead at which
// a run is refused.
func queueLimit(v any) (int, error) {
	switch v := v.(type) {
	case nil:
		return 1, nil
	case bool:
		if v {
			return maxQueued, nil
		}
		return 1, nil
	case int64:
		if v == 0 {
			return maxQueued, nil
		}
		return int(min(max(v, 1), maxQueued)), nil
	}
	return 0, module.Invalidf("queue and state_queue must be True, False or a number, not %s", value.Repr(v))
}

// inTurn calls work while no other state run is under way.
func (h *host) inTurn(ctx context.Context, env *modules.Env, o *options, work func(context.Context) (any, error)) (any, error) {
	lock := lockOf(env)
	if ctx.Value(heldKey{lock}) != nil || o.Concurrent && !value.Truthy(o.Queue) {
		return work(ctx)
	}
	setting := o.Queue
	if setting == nil {
		setting = env.Opts.Get("state_queue")
	}
	limit, err := queueLimit(setting)
	if err != nil {
		return nil, err
	}
	leave, conflict, err := h.queue.take(ctx, lock, limit)
	if err != nil {
		return nil, err
	} else if leave == nil {
		return problems{conflict}.report(ctx), nil
	}
	defer leave()
	return work(context.WithValue(ctx, heldKey{lock}, true))
}

func running(ctx context.Context, env *modules.Env, a struct {
	Concurrent bool `salt:"concurrent" default:"false" doc:"Return an empty list."`
}) ([]string, error) {
	lock := lockOf(env)
	if a.Concurrent || ctx.Value(heldKey{lock}) != nil {
		return nil, nil
	}
	holder, err := lock.holder(ctx)
	if holder == "" {
		return nil, err
	}
	return []string{holder}, nil
}
