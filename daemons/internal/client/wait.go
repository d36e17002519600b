package client

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

const findJob = "saltutil.find_job"

// A group is the minions of one publish. Time passes for it in rounds: the
// first lasts the job's timeout, and each later one begins by asking who is
// still working. The group is given up when no member has a round left.
type group struct {
	rounds   map[string]int // for each minion that is awaited, how many more it gets
	missing  []string       // reported last, as in Salt
	deadline time.Duration
	checked  bool // the store has been searched since the last round began
}

func (j *Job) expect(p Published, now time.Duration) {
	g := &group{rounds: make(map[string]int, len(p.Minions)), missing: p.Missing, deadline: now + j.request.Timeout}
	for _, id := range p.Minions {
		g.rounds[id], j.waiting[id] = 1, g
		delete(j.seen, id) // what it sent before it had the job does not count
	}
	j.groups = append(j.groups, g)
}

// nextDue returns the group whose round ends first, or nil if none is left.
func (j *Job) nextDue() (due *group) {
	j.groups = slices.DeleteFunc(j.groups, func(g *group) bool { return len(g.rounds)+len(g.missing) == 0 })
	for _, g := range j.groups {
		if len(g.rounds) == 0 {
			g.deadline = 0
		}
		if due == nil || g.deadline < due.deadline {
			due = g
		}
	}
	return due
}

func (j *Job) endRound(ctx context.Context, g *group) error {
	minions := slices.Sorted(maps.Keys(g.rounds))
	switch {
	case slices.ContainsFunc(minions, func(id string) bool { return g.rounds[id] > 0 }):
		return j.beginRound(ctx, g, minions)
	case j.byBrine && !g.checked:
		// A return may be stored and yet still be on its way along a busy bus.
		g.checked, j.stored = true, minions
		return nil
	}
	for _, id := range append(minions, g.missing...) {
		j.report(id, nil)
	}
	g.missing = nil
	return nil
}

func (j *Job) beginRound(ctx context.Context, g *group, minions []string) error {
	_, err := j.c.Publish(ctx, Request{Target: roster.Target{Expr: value.Of(minions), Type: "list"}, Fun: findJob, Arg: value.NewList(j.JID)})
	var refusal *Refusal
	switch {
	case errors.As(err, &refusal):
		j.c.Log.Warn("Cannot ask who is still working", "jid", j.JID, "error", err)
	case err != nil && !errors.Is(err, ErrNoMinions):
		return err
	}
	for _, id := range minions {
		g.rounds[id] = max(g.rounds[id]-1, 0)
	}
	g.deadline, g.checked, j.lostAt = j.now()+j.request.GatherTimeout, false, time.Time{}
	return nil
}

// listen reads the bus until there is something to do, or for at most wait.
func (j *Job) listen(ctx context.Context, wait time.Duration) error {
	limited, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for len(j.ready) == 0 {
		e, err := j.listener.Next(limited)
		switch {
		case errors.Is(err, event.ErrLost):
			return err
		case err != nil:
			return ctx.Err()
		}
		if err := j.take(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) take(ctx context.Context, e event.Packed) error {
	if e.Tag == j.lookup && j.lookup != "" {
		j.takeLookup(e)
		return nil
	}
	rest, isJob := strings.CutPrefix(e.Tag, "salt/job/")
	jid, rest, _ := strings.Cut(rest, "/")
	minion, isReturn := strings.CutPrefix(rest, "ret/")
	switch g := j.waiting[minion]; {
	case !isJob || !isReturn || j.seen[minion]:
	case jid == j.JID:
		return j.takeReturn(ctx, minion, e)
	case g != nil && j.stillRunning(e.Data):
		// One round more than Salt gives, so that one lost answer does not end the wait.
		g.rounds[minion] = max(g.rounds[minion], 2)
	}
	return nil
}

// stillRunning reports whether a return is an answer to find_job, whoever asked,
// that shows this job. One that was too large for the bus is taken to.
func (j *Job) stillRunning(load pack.Raw) bool {
	found := load.Field("return")
	return text(load.Field("fun")) == findJob && (text(found.Field("jid")) == j.JID || text(found) == trimmed)
}

func (j *Job) takeReturn(ctx context.Context, minion string, e event.Packed) error {
	if j.byBrine && bytes.Contains(e.Data, []byte(trimmed)) {
		if _, err := j.fetch(ctx, []string{minion}); err != nil || j.seen[minion] {
			return err
		}
	}
	decoded, err := e.Decode()
	switch {
	case err != nil:
		j.c.Log.Warn("Cannot read a return", "id", minion, "error", err)
	case decoded.Data.Has("return"):
		j.report(minion, decoded.Data)
	}
	return nil
}

func text(field pack.Raw) string {
	b, _ := field.Bytes() // anything else reads as empty
	return string(b)
}
