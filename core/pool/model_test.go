package pool_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/brine/brine/core/pool"
)

var (
	errFailed   = errors.New("the request failed")
	errPanicked = errors.New("the request panicked")
	errExited   = errors.New("the request called Goexit")
)

// job is one request: what the model expects of it, and what was seen.
type job struct {
	id      int
	outcome chan error // tells the running function how to end
	cancel  context.CancelFunc

	started, answered, abandoned bool
	answer                       error

	runs    atomic.Int32
	answers chan error // nil under TryGo
}

func (j *job) run(context.Context) (int, error) {
	j.runs.Add(1)
	err := <-j.outcome
	if errors.Is(err, errPanicked) {
		panic(err)
	} else if errors.Is(err, errExited) {
		runtime.Goexit()
	}
	return j.id, err
}

func (j *job) expect(answer error) { j.answered, j.answer = true, answer }

// machine drives a pool beside a model that is three lists.
type machine struct {
	cfg     pool.Config
	pool    *pool.Pool
	callers sync.WaitGroup
	closes  atomic.Int32 // calls of Close that have not returned
	panics  atomic.Uint64

	all                      []*job
	waiting, queued, running []*job
	stats                    pool.Stats
	closed                   bool
}

func (m *machine) full() bool { return len(m.queued)+len(m.running) == m.cfg.Workers+m.cfg.Queue }

func (m *machine) advance() {
	for {
		switch {
		case len(m.queued) > 0 && len(m.running) < m.cfg.Workers:
			if j := m.queued[0]; !j.abandoned {
				j.started = true
				m.running = append(m.running, j)
			}
			m.queued = m.queued[1:]
		case len(m.waiting) > 0 && !m.full():
			m.queued, m.waiting = append(m.queued, m.waiting[0]), m.waiting[1:]
		default:
			return
		}
	}
}

func (m *machine) newJob() *job {
	j := &job{id: len(m.all) + 1, outcome: make(chan error, 1)}
	m.all = append(m.all, j)
	return j
}

// Passing an abandoned request frees several places at once, and callers that
// are let in together enter in any order. So do and cancel never let an
// abandoned request and two waiting callers coincide.
func (m *machine) do(*rapid.T) {
	if len(m.waiting) > 0 && slices.ContainsFunc(m.queued, func(j *job) bool { return j.abandoned }) {
		return
	}
	j := m.newJob()
	ctx, cancel := context.WithCancel(context.Background())
	j.cancel, j.answers = cancel, make(chan error, 1)
	m.callers.Go(func() {
		id, err := pool.Do(ctx, m.pool, j.run)
		if p, ok := errors.AsType[*pool.PanicError](err); ok {
			if err, ok = p.Value.(error); !ok {
				err = errExited
			}
		} else if err == nil && id != j.id {
			err = errors.New("got another request's answer")
		}
		j.answers <- err
	})
	if m.closed {
		j.expect(pool.ErrClosed)
	} else {
		m.waiting = append(m.waiting, j)
	}
}

func (m *machine) tryGo(t *rapid.T) {
	j := m.newJob()
	var want error
	switch {
	case m.closed:
		want = pool.ErrClosed
	case m.full():
		want = pool.ErrFull
		m.stats.Rejected++
	default:
		m.queued = append(m.queued, j)
	}
	if err := m.pool.TryGo(func() { _, _ = j.run(context.Background()) }); !errors.Is(err, want) {
		t.Fatalf("TryGo: %v, want %v", err, want)
	}
}

func (m *machine) finish(t *rapid.T) {
	if len(m.running) == 0 {
		return
	}
	i := rapid.IntRange(0, len(m.running)-1).Draw(t, "request")
	outcome := rapid.SampledFrom([]error{nil, errFailed, errPanicked, errExited}).Draw(t, "outcome")
	m.running[i].outcome <- outcome
	m.running[i].expect(outcome)
	m.running = slices.Delete(m.running, i, i+1)
	m.stats.Completed++
	if errors.Is(outcome, errPanicked) || errors.Is(outcome, errExited) {
		m.stats.Panics++
	}
}

func (m *machine) cancel(t *rapid.T) {
	open := slices.Concat(m.waiting, m.running)
	if len(m.waiting) < 2 {
		open = slices.Concat(m.queued, open)
	}
	open = slices.DeleteFunc(open, func(j *job) bool { return j.cancel == nil || j.abandoned })
	if len(open) == 0 {
		return
	}
	j := open[rapid.IntRange(0, len(open)-1).Draw(t, "request")]
	j.cancel()
	if i := slices.Index(m.waiting, j); i >= 0 {
		m.waiting = slices.Delete(m.waiting, i, i+1)
		j.expect(context.Canceled)
	} else if !j.started {
		j.abandoned = true
		m.stats.Abandoned++
		j.expect(context.Canceled)
	}
}

func (m *machine) close() {
	m.closes.Add(1)
	m.callers.Go(func() {
		m.pool.Close()
		m.closes.Add(-1)
	})
	for _, j := range m.waiting {
		j.expect(pool.ErrClosed)
	}
	m.closed, m.waiting = true, nil
}

func (m *machine) check(t *rapid.T) {
	synctest.Wait()
	m.advance()
	for _, j := range m.all {
		if runs := j.runs.Load(); runs > 1 || (runs == 1) != j.started {
			t.Fatalf("request %d ran %d times; should have started: %v", j.id, runs, j.started)
		}
		if j.answers != nil && (len(j.answers) == 1) != j.answered {
			t.Fatalf("request %d should have an answer: %v", j.id, j.answered)
		}
		if len(j.answers) == 1 {
			got := <-j.answers
			if j.answers <- got; !errors.Is(got, j.answer) {
				t.Fatalf("request %d: %v, want %v", j.id, got, j.answer)
			}
		}
	}
	m.stats.Workers, m.stats.Running, m.stats.Queued = m.cfg.Workers, len(m.running), len(m.queued)
	if got := m.pool.Stats(); got != m.stats || m.panics.Load() != m.stats.Panics {
		t.Fatalf("stats %+v with %d panics reported, want %+v", got, m.panics.Load(), m.stats)
	}
	if waits := m.closes.Load() > 0; waits != (m.closed && len(m.running) > 0) {
		t.Fatalf("Close is waiting: %v, with %d running", waits, len(m.running))
	}
}

// stop ends every goroutine, whatever state a failure left them in.
func (m *machine) stop() {
	for _, j := range m.all {
		close(j.outcome)
	}
	m.pool.Close()
	m.callers.Wait()
}

func TestPoolMatchesModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			m := &machine{}
			m.cfg = pool.Config{
				Workers: rapid.IntRange(1, 3).Draw(t, "workers"),
				Queue:   rapid.IntRange(0, 3).Draw(t, "queue"),
				OnPanic: func(*pool.PanicError) { m.panics.Add(1) },
			}
			m.pool = pool.New(m.cfg)
			defer m.stop()
			actions := map[string]func(*rapid.T){
				"": m.check, "do": m.do, "try": m.tryGo, "finish": m.finish, "cancel": m.cancel,
			}
			t.Repeat(actions)
			m.close()
			t.Repeat(actions)
			for len(m.running) > 0 {
				m.finish(t)
				m.check(t)
			}
		})
	})
}
