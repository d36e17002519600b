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
	"sync/atomic"
	"time"

	"github.com/brine/brine/daemons/internal/lru"
	"github.com/brine/brine/framing/value"
)

const (
	// The table holds jobs that wait for a slot, run, or wait to be acknowledged.
	// Past the limits on their number and size, only urgent ones get in.
	maxJobs      = 2048
	maxJobBytes  = 128 << 20
	urgentRoom   = 256
	defaultSlots = 128 // when process_count_max sets no limit
	recentJIDs   = 4096
	// farewell is how long returns may still be sent once the minion is stopping.
	farewell = 2 * time.Second
)

var (
	errKilled   = errors.New("the job was killed")
	errStopping = errors.New("the minion stopped before the job ended")
	errRepeat   = errors.New("the job has been seen before")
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
	// run does the work; its context ends if the job is killed. It is not called
	// for a job that is killed while it waits.
	run func(context.Context)
	// report comes last. cut says why the job was cut short, if it was.
	report func(ctx context.Context, cut error)
	// killed gets a value for a kill, even one that comes while report runs.
	killed chan struct{}

	kill context.CancelCauseFunc
}

// jobTable owns a goroutine for each job. It implements modules.Jobs.
type jobTable struct {
	log    *slog.Logger
	slots  chan struct{}
	recent *lru.Cache[string, struct{}]

	reporting     context.Context
	stopReporting context.CancelFunc
	goroutines    sync.WaitGroup
	closing       atomic.Bool

	mu    sync.Mutex
	tasks map[string]*task
	bytes int
}

func newJobTable(slots int, log *slog.Logger) *jobTable {
	if slots <= 0 {
		slots = defaultSlots
	}
	t := &jobTable{log: log, slots: make(chan struct{}, slots), recent: lru.New[string, struct{}](recentJIDs, 1<<20), tasks: map[string]*task{}}
	t.reporting, t.stopReporting = context.WithCancel(context.Background())
	return t
}

// add starts a task, or returns errRepeat or errBusy. It does not block.
func (t *jobTable) add(k *task) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	limit, byteLimit := maxJobs, maxJobBytes
	if k.urgent {
		limit, byteLimit = maxJobs+urgentRoom, 2*maxJobBytes
	}
	if _, seen := t.recent.Get(k.jid); seen || t.tasks[k.jid] != nil {
		return errRepeat
	}
	if len(t.tasks) >= limit || t.bytes+k.size > byteLimit {
		return errBusy
	}
	t.recent.Put(k.jid, struct{}{}, len(k.jid))
	ctx, kill := context.WithCancelCause(context.Background())
	k.kill = kill
	t.tasks[k.jid] = k
	t.bytes += k.size
	t.goroutines.Go(func() {
		defer t.remove(k)
		// The job stays listed until it is reported, so that a client that asks
		// never concludes that it was lost.
		k.report(t.reporting, t.execute(ctx, k))
	})
	return nil
}

func (t *jobTable) execute(ctx context.Context, k *task) (cut error) {
	defer func() {
		if p := recover(); p != nil {
			t.log.Error("A job panicked", "jid", k.jid, "panic", p, "stack", string(debug.Stack()))
			cut = fmt.Errorf("the job crashed: %v", p)
		}
	}()
	if !k.urgent {
		select {
		case t.slots <- struct{}{}:
			defer func() { <-t.slots }()
		case <-ctx.Done():
		}
	}
	if t.closing.Load() { // the slot came from a job that was stopped a moment before this one
		return errStopping
	}
	if ctx.Err() == nil {
		k.run(ctx)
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

// Running returns each job's publication, oldest first.
func (t *jobTable) Running() []*value.Map {
	t.mu.Lock()
	defer t.mu.Unlock()
	var jobs []*value.Map
	for _, jid := range slices.Sorted(maps.Keys(t.tasks)) {
		job := value.NewMap("pid", os.Getpid())
		job.Update(t.tasks[jid].load)
		jobs = append(jobs, job)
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
		select {
		case k.killed <- struct{}{}:
		default:
		}
	}
	return k != nil
}

// close kills every job and waits for them. Nothing may be added meanwhile.
func (t *jobTable) close() {
	t.mu.Lock()
	t.closing.Store(true)
	for _, k := range t.tasks {
		k.kill(errStopping)
	}
	t.mu.Unlock()
	defer t.stopReporting()
	defer time.AfterFunc(farewell, t.stopReporting).Stop()
	t.goroutines.Wait()
}
