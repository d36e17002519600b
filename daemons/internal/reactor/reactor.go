// Package reactor runs SLS files in answer to events.
//
// As in Salt, events are taken one at a time and in order: their files are
// rendered and their local reactions published. Runner and wheel reactions,
// which may be slow, go to a pool of workers. Both queues are bounded in length
// and in bytes, and what does not fit is counted and logged.
//
// An event's data is only ever a variable of one pass of the template engine.
package reactor

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/render"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// User is the name under which reactions run.
const User = "Reactor"

// drainTime is how long the reactions that were accepted have at shutdown.
const drainTime = 5 * time.Second

// Host is the master that carries reactions out. Each call is made as User.
type Host interface {
	// Publish publishes a job. load has fun, arg, tgt, tgt_type, ret and jid, and
	// options the reaction's other keys.
	Publish(ctx context.Context, load, options *value.Map) error
	// Call runs a function to its end. kind is "runner" or "wheel".
	Call(ctx context.Context, kind, fun string, args []any, kwargs *value.Map) error
	// Takes reports whether such a function has a parameter of that name.
	Takes(kind, fun, param string) bool
	// Read returns a file of the file server.
	Read(ctx context.Context, saltenv, path string) ([]byte, error)
}

// Config describes a reactor.
type Config struct {
	// Setting is the list of rules, or the name of a file that holds it.
	Setting any
	// Workers is how many runner and wheel reactions run at once.
	Workers int
	// QueueLength and QueueBytes bound each of the two queues.
	QueueLength, QueueBytes int

	Host     Host
	Renderer *render.Renderer
	// Template holds what every file is rendered with: Call, Find, Python, and
	// Vars other than tag, data and grains.
	Template render.Input
	// Grains may wait for DNS, and so is called only for a file that could use them.
	Grains       func(context.Context) *value.Map
	MaxFileBytes int
	Log          *slog.Logger
}

// Reactor reacts to the events that it is offered.
type Reactor struct {
	cfg           Config
	rules         *rulebook
	events, calls *lane

	ctx     context.Context // of all reactions
	abandon context.CancelFunc
}

// New starts a reactor, which the caller must Close. Rules that cannot be used
// are logged and left out.
func New(cfg Config) *Reactor {
	r := &Reactor{cfg: cfg, rules: newRulebook(cfg.Setting, cfg.MaxFileBytes, cfg.Log)}
	r.ctx, r.abandon = context.WithCancel(context.Background())
	r.events, r.calls = newLane("events", 1, &r.cfg), newLane("reactions", cfg.Workers, &r.cfg)
	return r
}

// Offer queues an event if a rule matches its tag. It never waits, and is called
// from one goroutine.
func (r *Reactor) Offer(e event.Packed) {
	if refs := r.rules.match(e.Tag); len(refs) > 0 && !isOwn(e) {
		r.events.add(r.ctx, e.Tag, len(e.Data), func() { r.react(e, refs) })
	}
}

// Dropped counts the events and reactions that found their queue full.
func (r *Reactor) Dropped() uint64 { return r.events.dropped.Load() + r.calls.dropped.Load() }

// isOwn reports whether a reaction fired the event. A minion's return names the
// job's user too, but is the minion's event, and sites chain reactions on it.
func isOwn(e event.Packed) bool {
	if user, _ := e.Data.Field("user").Bytes(); string(user) != User {
		return false
	}
	parts := strings.SplitN(e.Tag, "/", 5)
	return len(parts) < 5 || parts[0] != "salt" || parts[1] != "job"
}

// Close gives the accepted reactions a few seconds, cancels the rest, and returns
// once all have ended.
func (r *Reactor) Close() {
	defer r.abandon()
	defer time.AfterFunc(drainTime, r.abandon).Stop()
	r.events.close()
	r.calls.close()
}

func (r *Reactor) react(e event.Packed, refs []string) {
	data, err := pack.DecodeLoose(e.Data, pack.Limits{})
	if err != nil {
		r.cfg.Log.Error("The reactor cannot read an event", "tag", e.Tag, "error", err)
		return
	}
	for _, re := range r.reactions(refs, e.Tag, data) {
		if err := r.start(e.Tag, re); err != nil {
			r.failed(e.Tag, re.origin, err)
		}
	}
}

func (r *Reactor) failed(tag string, o origin, err error) {
	r.cfg.Log.Error("A reaction failed", "file", o.file, "id", o.id, "tag", tag, "error", err)
}

func (r *Reactor) start(tag string, re reaction) error {
	switch re.kind {
	case "local", "cmd":
		load, options, ignored, err := re.job()
		if err != nil {
			return err
		}
		r.warnOf(re, ignored)
		return r.cfg.Host.Publish(r.ctx, load, options)
	case "runner", "wheel":
		return r.queueCall(tag, re)
	case "caller":
		return fmt.Errorf("caller reactions run only on a minion; use local.%s or runner.salt.cmd", re.fun)
	}
	return fmt.Errorf("%.40q is not a kind of reaction; expected local, runner or wheel", re.kind)
}

func (r *Reactor) queueCall(tag string, re reaction) error {
	kind, fun, from := re.kind, re.fun, re.origin
	args, kwargs, ignored, err := re.call(func(param string) bool { return r.cfg.Host.Takes(kind, fun, param) })
	if err != nil {
		return err
	}
	r.warnOf(re, ignored)
	packed, err := pack.Encode(value.NewList(value.Tuple(args), kwargs))
	if err != nil {
		return err
	}
	// Reactions may share values through YAML aliases, and functions change theirs.
	args, kwargs = value.Clone(&value.List{Items: args}).(*value.List).Items, kwargs.Clone()
	r.calls.add(r.ctx, tag, len(packed), func() {
		if err := r.cfg.Host.Call(r.ctx, kind, fun, args, kwargs); err != nil {
			r.failed(tag, from, err)
		}
	})
	return nil
}

func (r *Reactor) warnOf(re reaction, ignored *value.Map) {
	if ignored.Len() > 0 {
		r.cfg.Log.Warn("Some keys of a reaction have no effect; a function's arguments belong under args",
			"file", re.file, "id", re.id, "keys", ignored.Keys())
	}
}
