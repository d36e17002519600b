package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/framing/value"
	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/verdict"
)

const (
	longestQueue = 1000
	// shortestQueue is more than a minion has slots for.
	shortestQueue = 160
	pythonQueue   = 200 // each job is a process
	queueEvery    = 15 * time.Second
)

// A job in line keeps its goroutine, so a full queue adds over 20 MB and each
// round rises and falls by that much.
var queueLimits = verdict.Limits{Peak: 40 * verdict.MB, Growth: 8 * verdict.MB}

var queuedStates = scenario{
	name: "queued", waits: true,
	about: `Up to 1,000 jobs of state.apply queue=True line up behind a stuck run, on a minion
that may open 1,024 files. An ordinary job must get past them, each must run once
when the stuck one is killed, and test.ping and find_job must answer throughout.`,
	run: runQueued,
}

// No state here starts a child, since a sample that has one cannot show growth.
var queuedTree = map[string]string{
	"stuck.sls": "stuck:\n  module.run:\n    - test.sleep:\n      - 3600\n",
	"note.sls":  "note:\n  module.run:\n    - file.append:\n      - {{ opts['root_dir'] }}/runs\n      - job{{ pillar['job'] }}\n",
}

type stateQueue struct {
	minion *fleet.Minion
	desk   *load.Desk
	latest atomic.Value // the jid of the last job in line
}

func runQueued(ctx context.Context, r *rig) error {
	master, minion, err := r.pair(nil)
	if err != nil {
		return err
	}
	minion.Wrap("prlimit", "--nofile=1024", "--")
	if err := errors.Join(load.WriteTree(master.FileRoot, queuedTree), load.Launch(ctx, master, minion)); err != nil {
		return err
	}
	r.watch("minion", minion.Daemon, queueLimits)
	runs, answers := r.tally("queued states run once"), r.tally("test.ping and find_job answered")
	length := r.fewerIfPython(r.minionImpl, "jobs in line", min(max(r.scale(longestQueue), shortestQueue), longestQueue), max(r.scale(pythonQueue), 10))
	q, drained := &stateQueue{minion: minion}, make(chan struct{})
	q.latest.Store("0")
	return r.measure(ctx, atDesk(master, runs, func(ctx context.Context, desk *load.Desk) {
		q.desk = desk
		for next, until := time.Now(), time.Now().Add(r.duration); next.Before(until) && time.Now().Before(until); {
			err := q.fillAndDrain(ctx, length)
			if runs.CountMany(length, err); err != nil || !r.judgesGrowth() {
				return
			}
			next = next.Add(queueEvery)
			load.SleepUntil(ctx, next)
		}
	}).then(func() { close(drained) }), atDesk(master, answers, func(ctx context.Context, desk *load.Desk) {
		for ctx.Err() == nil {
			answers.Count(q.ask(ctx, desk))
			select {
			case <-drained:
				return
			case <-time.After(200 * time.Millisecond):
			}
		}
	}))
}

// ask pings, and asks after the last job in line, which may have ended.
func (q *stateQueue) ask(ctx context.Context, desk *load.Desk) error {
	if err := desk.Expect(ctx, true, q.minion.ID, "test.ping"); err != nil {
		return err
	}
	_, err := q.find(ctx, desk, fmt.Sprint(q.latest.Load()))
	return err
}

func (q *stateQueue) find(ctx context.Context, desk *load.Desk, jid string) (bool, error) {
	ret, err := desk.Run(ctx, q.minion.ID, "saltutil.find_job", jid)
	job := ret.Map("return")
	if err == nil && (job == nil || job.Len() > 0 && job.Text("jid") != jid) {
		err = fmt.Errorf("find_job returned %v", ret)
	}
	return job.Len() > 0, err
}

func (q *stateQueue) fillAndDrain(ctx context.Context, length int) error {
	id, notes := q.minion.ID, filepath.Join(q.minion.Dir, "runs")
	if err := fleet.WriteFile(notes, ""); err != nil {
		return err
	}
	stuck, err := q.block(ctx)
	if err != nil {
		return err
	}
	var job fleet.Job
	var tags, want []string
	for n := range length {
		if job, err = q.desk.Publish(ctx, id, "state.apply", "note", load.Keywords("queue", true, "pillar", value.NewMap("job", n))); err != nil {
			return err
		}
		// A desk that read nothing meanwhile would be cut off as stalled.
		if _, err := q.desk.Await(ctx, "salt/job/"+job.JID+"/new"); err != nil {
			return err
		}
		q.latest.Store(job.JID)
		tags, want = append(tags, job.ReturnTag(id)), append(want, "job"+strconv.Itoa(n))
	}
	if err := q.desk.Expect(ctx, "past", id, "test.echo", "past"); err != nil {
		return fmt.Errorf("behind the queue: %w", err)
	}
	// A Python minion's jobs are processes that can overtake each other, so it need only answer.
	if found, err := q.find(ctx, q.desk, job.JID); err != nil || !found && !q.minion.Impl().IsPython() {
		return errors.Join(errors.New("find_job does not show the last job in line"), err)
	}
	if err := load.CheckFile(notes, ""); err != nil {
		return fmt.Errorf("a state ran out of turn: %w", err)
	}
	if _, err := q.desk.Publish(ctx, id, "saltutil.kill_job", stuck.JID); err != nil {
		return err
	}
	returns, err := q.desk.Await(ctx, tags...)
	if err != nil {
		return err
	}
	for _, ret := range returns {
		if !ret.Bool("success") {
			return fmt.Errorf("a queued state returned %.500s", ret)
		}
	}
	return notedOnceEach(notes, want)
}

// block starts a run that keeps the state lock until it is killed.
func (q *stateQueue) block(ctx context.Context) (fleet.Job, error) {
	stuck, err := q.desk.Publish(ctx, q.minion.ID, "state.apply", "stuck")
	if err != nil {
		return stuck, err
	}
	return stuck, q.minion.Wait(ctx, "a run to take the lock", func(ctx context.Context) error {
		ret, err := q.desk.Run(ctx, q.minion.ID, "state.running")
		if err == nil && !strings.Contains(value.Repr(ret.Get("return")), stuck.JID) {
			err = fmt.Errorf("state.running returned %v", ret)
		}
		return err
	})
}

// notedOnceEach fails unless a file has these words, in any order.
func notedOnceEach(path string, want []string) error {
	text, err := os.ReadFile(path)
	if got := slices.Sorted(strings.FieldsSeq(string(text))); err == nil && !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		err = fmt.Errorf("%d runs were noted, %d of them distinct, for %d jobs", len(got), len(slices.Compact(got)), len(want))
	}
	return err
}
