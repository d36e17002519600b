package highstate

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/brine/brine/daemons/internal/module"
)

func (r *rig) inLine() int {
	r.host.queue.mu.Lock()
	defer r.host.queue.mu.Unlock()
	return len(r.host.queue.lines[lockOf(r.env)])
}

// enqueue starts a job, and returns once it stands in line.
func (r *rig) enqueue(ctx context.Context, words ...string) (wait func() module.Result) {
	var job sync.WaitGroup
	var result module.Result
	before := r.inLine()
	job.Go(func() { result = r.job(ctx, "state.single", words...) })
	r.t.Cleanup(job.Wait)
	r.until(func() bool { return r.inLine() > before })
	return func() module.Result {
		job.Wait()
		return result
	}
}

// occupy starts a run that lasts until the returned function is called.
func (r *rig) occupy() (release func()) {
	wait := r.enqueue(r.t.Context(), "probe.held", "held")
	r.until(func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return len(r.applied) > 0
	})
	r.wantApplied("held")
	return func() {
		r.hold <- struct{}{}
		wait()
	}
}

func TestOneStateRunAtATime(t *testing.T) {
	r := newRig(t, "", "", nil)
	other := r.sibling()
	release := r.occupy()
	conflict := fmt.Sprintf(`['The function "state.single" is running as PID %d and was started at 20`, os.Getpid())
	for _, process := range []*rig{r, other} {
		process.want("state.single probe.ok refused", 1, conflict)
		process.want("state.single probe.ok refused queue=1", 1, conflict)
		process.want("state.running", 0, conflict)
		process.want("state.single probe.ok beside concurrent=True", 0, "'result': True")
		process.want("state.single probe.ok refused queue=soon", 1, "must be True, False or a number")
		process.wantApplied("beside")
	}
	wait := other.enqueue(t.Context(), "probe.ok", "later", "queue=2")
	other.want("state.single probe.ok refused queue=1", 1, conflict)
	other.wantApplied("")
	release()
	wait()
	other.wantApplied("later")
	r.want("state.running", 0, "[]")
}

func TestQueuedRunsGoInTurnAndHoldNoDescriptor(t *testing.T) {
	r := newRig(t, "", "state_queue: true", nil)
	descriptors := func() int { return len(must(os.ReadDir("/proc/self/fd"))) }
	idle := descriptors()
	release := r.occupy()
	var names []string
	var waits []func() module.Result
	for i := range maxQueued - 1 {
		names = append(names, "n"+strconv.Itoa(i))
		waits = append(waits, r.enqueue(t.Context(), "probe.ok", names[i]))
	}
	if got := descriptors(); got > idle+1 {
		t.Errorf("%d descriptors while runs wait, and %d before", got, idle)
	}
	r.want("state.single probe.ok refused", 1, "is running as PID")
	release()
	for _, wait := range waits {
		if got := wait(); !got.Success {
			t.Fatal(got.Return)
		}
	}
	r.wantApplied(strings.Join(names, " "))
	if got := descriptors(); got > idle || len(r.host.queue.lines) > 0 {
		t.Errorf("%d descriptors afterwards, and %d before; lines: %v", got, idle, r.host.queue.lines)
	}
}

func TestAKilledRunLeavesTheQueue(t *testing.T) {
	r := newRig(t, "", "state_queue: true", nil)
	release := r.occupy()
	other := r.sibling()
	ctx, kill := context.WithCancel(t.Context())
	atLock, behind := other.enqueue(ctx, "probe.ok", "at-lock"), other.enqueue(ctx, "probe.ok", "behind")
	last := other.enqueue(t.Context(), "probe.ok", "last")
	kill()
	if atLock().Err == nil || behind().Err == nil {
		t.Error("a killed run gave no error")
	}
	release()
	last()
	other.wantApplied("last")
}

func TestARunMayStartAnother(t *testing.T) {
	r := newRig(t, "", "state_queue: true", map[string]string{"base/inner.sls": "within: probe.ok"})
	r.want("state.single probe.nests inner", 0, "probe_|-within_|-within_|-ok")
	r.wantApplied("inner within")
}

func TestWhatADeadHolderWroteIsNoLock(t *testing.T) {
	r := newRig(t, "", "", nil)
	r.want("state.single probe.ok first", 0, "")
	must(0, os.WriteFile(lockOf(r.env).path, []byte("The function..."), 0o600))
	r.want("state.running", 0, "[]")
	r.want("state.single probe.ok second", 0, "")
}
