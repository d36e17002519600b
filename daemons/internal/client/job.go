package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/framing/value"
)

// ErrNotYet reports that the wait given to [Job.Poll] has passed.
var ErrNotYet = errors.New("no return yet")

// A Return is a minion's answer to a job, or the lack of one.
type Return struct {
	Minion string
	// Load is what the minion sent, with return, retcode, out and the rest. It is
	// nil if the minion did not return.
	Load *value.Map
}

// Retcode returns the exit code: the highest, if the job had several functions.
func (r Return) Retcode() int {
	code := r.Load.Int("retcode")
	codes := r.Load.List("retcode")
	for _, one := range r.Load.Map("retcode").All() {
		codes = append(codes, one)
	}
	for _, one := range codes {
		n, _ := one.(int64)
		code = max(code, n)
	}
	return int(code)
}

// Failed reports whether the minion did not return, or returned a failure.
func (r Return) Failed() bool { return r.Load == nil || r.Retcode() != 0 }

// A Job follows a published job. One goroutine may use it, and must Close it.
type Job struct {
	Published

	c        *Client
	request  Request
	listener *event.Listener // nil while the bus is lost
	lostAt   time.Time       // when it was lost
	lookup   string          // the tag under which Python's master will say what was missed

	// Deadlines are on a clock that stops while the caller is busy, since
	// returns then wait unread.
	start, pausedAt time.Time

	groups  []*group
	waiting map[string]*group // by minion
	seen    map[string]bool   // minions that have been reported
	ready   []Return
	stored  []string // minions to look for in the master's store, before anything else
}

// Start publishes a job, having begun to listen for its returns.
func (c *Client) Start(ctx context.Context, r Request) (*Job, error) {
	if r.Timeout <= 0 {
		r.Timeout = c.Timeout
	}
	if r.GatherTimeout <= 0 {
		r.GatherTimeout = c.GatherTimeout
	}
	listener, err := c.Listen(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	p, err := c.Publish(ctx, r)
	if err != nil {
		listener.Close()
		return nil, err
	}
	r.JID = p.JID
	now := time.Now()
	j := &Job{
		Published: p, c: c, request: r, listener: listener, start: now, pausedAt: now,
		waiting: map[string]*group{}, seen: map[string]bool{},
	}
	j.expect(p, 0)
	return j, nil
}

// Extend sends the job to more minions, under the same id. They are waited for,
// and given up on, apart from the others.
func (j *Job) Extend(ctx context.Context, minions []string) error {
	j.resume()
	defer j.pause()
	r := j.request
	r.Target = roster.Target{Expr: value.Of(minions), Type: "list"}
	p, err := j.c.Publish(ctx, r)
	if errors.Is(err, ErrNoMinions) { // their keys have gone
		p, err = Published{Missing: minions}, nil
	}
	if err == nil {
		j.expect(p, j.now())
	}
	return err
}

// Close stops listening. The job goes on.
func (j *Job) Close() {
	if j.listener != nil {
		j.listener.Close()
	}
}

// Returns yields each minion once, as its return arrives or when it is given up
// on. An error is the last thing that it yields.
func (j *Job) Returns(ctx context.Context) iter.Seq2[Return, error] {
	return func(yield func(Return, error) bool) {
		for {
			ret, err := j.Poll(ctx, time.Hour)
			if errors.Is(err, ErrNotYet) {
				continue
			}
			if err == io.EOF || !yield(ret, err) || err != nil { //nolint:errorlint // a wrapped EOF is a broken connection
				return
			}
		}
	}
}

// Poll returns the next of [Job.Returns]. It returns [ErrNotYet] if there is
// none within wait, and io.EOF if no minion is awaited.
func (j *Job) Poll(ctx context.Context, wait time.Duration) (Return, error) {
	j.resume()
	defer j.pause()
	until := j.now() + wait
	for len(j.ready) == 0 {
		var err error
		switch due := j.nextDue(); {
		case due == nil:
			return Return{}, io.EOF
		case j.listener == nil:
			err = j.listenAgain(ctx)
		case len(j.stored) > 0:
			err = j.readStored(ctx)
		case due.deadline <= j.now():
			err = j.endRound(ctx, due)
		case until <= j.now():
			return Return{}, ErrNotYet
		default:
			err = j.listen(ctx, min(due.deadline, until)-j.now())
		}
		if errors.Is(err, ErrUnreachable) || errors.Is(err, event.ErrLost) {
			err = j.lose(err)
		}
		if err != nil {
			return Return{}, err
		}
	}
	ret := j.ready[0]
	j.ready[0], j.ready = Return{}, j.ready[1:]
	return ret, nil
}

func (j *Job) now() time.Duration { return time.Since(j.start) }
func (j *Job) pause()             { j.pausedAt = time.Now() }
func (j *Job) resume()            { j.start = j.start.Add(time.Since(j.pausedAt)) }

// report queues what became of a minion, unless that has been told already.
func (j *Job) report(minion string, load *value.Map) {
	if j.seen[minion] {
		return
	}
	j.seen[minion] = true
	j.ready = append(j.ready, Return{minion, load})
	if g := j.waiting[minion]; g != nil {
		delete(g.rounds, minion)
		delete(j.waiting, minion)
	}
}
