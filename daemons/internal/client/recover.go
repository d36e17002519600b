package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/value"
)

const (
	// trimmed stands in an event for a value that was too large.
	trimmed = "VALUE_TRIMMED"
	// masterPatience is how long a lost master is waited for.
	masterPatience = 2 * time.Minute
	retryInterval  = 100 * time.Millisecond
	// graceRounds is how many rounds minions get to find a restarted master.
	graceRounds = 3
	// fetchMinions is how many stored returns are asked for at once.
	fetchMinions = 1000
)

// lose notes that events may be missed from here on.
func (j *Job) lose(cause error) error {
	if j.listener != nil {
		j.listener.Close()
		j.listener = nil
	}
	if j.lostAt.IsZero() {
		j.lostAt = time.Now()
		j.c.Log.Warn("Lost the master; trying again", "jid", j.JID, "error", cause)
	}
	if time.Since(j.lostAt) > masterPatience {
		return fmt.Errorf("gave up waiting for job %s, which may still be running: %w", j.JID, cause)
	}
	return nil
}

// listenAgain reopens the bus, and then asks the master for what was missed.
func (j *Job) listenAgain(ctx context.Context) (err error) {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(retryInterval):
	}
	if j.listener, err = j.c.Listen(ctx); err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	for id, g := range j.waiting {
		g.rounds[id] = max(g.rounds[id], graceRounds)
	}
	if j.byBrine {
		j.stored = slices.Sorted(maps.Keys(j.waiting))
		return nil
	}
	tag, _, err := j.c.Runner(ctx, "jobs.list_job", []any{j.JID}, nil)
	if j.lookup = tag + "/ret"; err == nil {
		j.lostAt = time.Time{}
	}
	return j.unlessRefused(err)
}

// unlessRefused lets the wait go on when the master keeps its store from the caller.
func (j *Job) unlessRefused(err error) error {
	if refusal := (*Refusal)(nil); errors.As(err, &refusal) {
		j.c.Log.Warn("Cannot read stored returns; some may be missed or trimmed", "jid", j.JID, "error", err)
		return nil
	}
	return err
}

func (j *Job) readStored(ctx context.Context) error {
	n, err := j.fetch(ctx, j.stored[:min(len(j.stored), fetchMinions)])
	if j.stored = j.stored[n:]; err == nil {
		j.lostAt = time.Time{}
	}
	return err
}

// fetch reports the returns that Brine's master has stored for the first n of
// minions. The master chooses n, to bound its reply.
func (j *Job) fetch(ctx context.Context, minions []string) (n int, err error) {
	reply, err := j.c.call(ctx, "job_returns", value.NewMap("jid", j.JID, "minions", minions))
	if err != nil {
		return len(minions), j.unlessRefused(err)
	}
	for id, item := range reply.Map("returns").All() {
		if load, ok := item.(*value.Map); ok {
			j.report(value.Str(id), load)
		}
	}
	return min(max(int(reply.Int("searched")), 1), len(minions)), nil
}

// takeLookup reads the result of jobs.list_job on Python's master.
func (j *Job) takeLookup(e event.Packed) {
	decoded, err := e.Decode()
	results := decoded.Data.Map("return").Map("Result")
	if results == nil {
		j.c.Log.Warn("The master's list of stored returns is trimmed or unreadable; some may be missed", "jid", j.JID, "error", err)
	}
	for id, item := range results.All() {
		load, ok := item.(*value.Map)
		if !ok {
			load = value.NewMap("return", item)
		}
		load.Set("jid", j.JID)
		j.report(value.Str(id), load)
	}
}
