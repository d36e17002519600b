package minion

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

const (
	// The table holds jobs that wait for a slot or run.
	// Past the limits on their number and size, only urgent ones get in.
	maxJobs      = 2048
	maxJobBytes  = 128 << 20
	urgentRoom   = 256
	defaultSlots = 128 // when process_count_max sets no limit
)

var (
	errKilled   = errors.New("the job was killed")
	errStopping = errors.New("the minion stopped before the job ended")
	errRepeat   = errors.New("the job is already in the table")
	errBusy     = fmt.Errorf("the minion already holds its limit of %d jobs or %d MiB of them", maxJobs, maxJobBytes>>20)
)

// task is one job as the table sees it.
type task struct {
	jid  string
	load *value.Map
	size int
	// An urgent task needs no slot, so that a busy minion can still be asked about
	// its jobs and told to kill them.
	urgent bool
	// begin, if set, comes first, before any wait for a slot.
	begin func()
	// run does the work; its context ends if the job is killed. It is not called
	// for a job that is killed while it waits.
	run func(context.Context)
	// report comes last, and holds no slot. cut says why the job was cut short, if it was.
	report func(cut error)

	kill context.CancelCauseFunc
	turn chan struct{} // closed once the task may run
	// away is held while the task stands aside. Its other goroutines then just wait.
	away sync.Mutex
}

// jobTable owns a goroutine for each job. Jobs get slots in the order in which they came.
type jobTable struct {
	log        *slog.Logger
	goroutines sync.WaitGroup

	mu      sync.Mutex
	tasks   map[string]*task
	bytes   int
	free    int // slots
	waiting []*task
	closing bool
}

func newJobTable(slots int, log *slog.Logger) *jobTable {
	if slots <= 0 {
		slots = defaultSlots
	}
	return &jobTable{log: log, free: slots, tasks: map[string]*task{}}
}

// add starts a task, or returns errRepeat, errBusy or errStopping. It does not block.
func (t *jobTable) add(k *task) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	limit, byteLimit := maxJobs, maxJobBytes
	if k.urgent {
		limit, byteLimit = maxJobs+urgentRoom, 2*maxJobBytes
	}
	switch {
	case t.closing:
		return errStopping
	case t.tasks[k.jid] != nil:
		return errRepeat
	case len(t.tasks) >= limit || t.bytes+k.size > byteLimit:
		return errBusy
	}
	ctx, kill := context.WithCancelCause(context.Background())
	k.kill, k.turn = kill, make(chan struct{})
	t.tasks[k.jid] = k
	t.bytes += k.size
	if k.urgent {
		close(k.turn)
	} else {
		t.waiting = append(t.waiting, k)
		t.grant()
	}
	t.goroutines.Go(func() {
		// The job stays listed until it is reported, so that a client that asks
		// never concludes that it was lost.
		defer t.remove(k)
		k.report(t.execute(ctx, k))
	})
	return nil
}

// grant gives a free slot to the task that has waited longest. The lock is held.
func (t *jobTable) grant() {
	if t.free > 0 && len(t.waiting) > 0 {
		t.free--
		close(t.waiting[0].turn)
		t.waiting = slices.Delete(t.waiting, 0, 1)
	}
}

// yield gives up a task's slot, or its place in the queue for one.
func (t *jobTable) yield(k *task) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.Index(t.waiting, k); i >= 0 {
		t.waiting = slices.Delete(t.waiting, i, i+1)
	} else if !k.urgent {
		t.free++
		t.grant()
	}
}

// standAside lends out a task's slot during wait, and then has the task first in
// the queue for one.
func (t *jobTable) standAside(ctx context.Context, k *task, wait func()) {
	if k.urgent || !k.away.TryLock() {
		wait()
		return
	}
	defer k.away.Unlock()
	t.yield(k)
	defer func() {
		t.mu.Lock()
		k.turn, t.waiting = make(chan struct{}), slices.Insert(t.waiting, 0, k)
		t.grant()
		t.mu.Unlock()
		k.awaitTurn(ctx)
	}()
	wait()
}

func (k *task) awaitTurn(ctx context.Context) {
	select {
	case <-k.turn:
	case <-ctx.Done():
	}
}

func (t *jobTable) execute(ctx context.Context, k *task) (cut error) {
	defer t.yield(k)
	defer func() {
		if p := recover(); p != nil {
			t.log.Error("A job panicked", "jid", k.jid, "panic", p, "stack", string(debug.Stack()))
			cut = fmt.Errorf("the job crashed: %v", p)
		}
	}()
	if k.begin != nil {
		k.begin()
	}
	if k.awaitTurn(ctx); ctx.Err() == nil {
		k.run(module.WithSlot(ctx, func(ctx context.Context, wait func()) { t.standAside(ctx, k, wait) }))
	}
	return context.Cause(ctx)
}

func (t *jobTable) remove(k *task) {
	k.kill(nil)
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.tasks, k.jid)
	t.bytes -= k.size
}

// listed returns a publication as saltutil shows it.
func listed(load *value.Map) *value.Map {
	job := value.NewMap("pid", os.Getpid())
	job.Update(load)
	return job
}

// Running returns each job's publication, oldest first.
func (t *jobTable) Running() []*value.Map {
	t.mu.Lock()
	defer t.mu.Unlock()
	var jobs []*value.Map
	for _, jid := range slices.Sorted(maps.Keys(t.tasks)) {
		jobs = append(jobs, listed(t.tasks[jid].load))
	}
	return jobs
}

// Kill ends a job's context, and with it the job's children.
func (t *jobTable) Kill(jid string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	k := t.tasks[jid]
	if k != nil {
		k.kill(errKilled)
	}
	return k != nil
}

// close kills every job and waits for them.
func (t *jobTable) close() {
	t.mu.Lock()
	t.closing = true
	for _, k := range t.tasks {
		k.kill(errStopping)
	}
	t.mu.Unlock()
	t.goroutines.Wait()
}
