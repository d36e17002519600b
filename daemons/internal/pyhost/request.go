package pyhost

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/logging"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/version"
	"github.com/brine/brine/framing/value"
)

// request has the child do one thing, and serves it until it replies. An error
// that the code raised is in the reply.
func (c *child) request(ctx context.Context, cr *crew, w *World, req *value.Map) (*value.Map, error) {
	out, err := c.compose(ctx, cr, w, req)
	if err != nil {
		return nil, err
	}
	spare := context.AfterFunc(ctx, func() { c.kill(context.Cause(ctx)) })
	defer spare()
	limit := c.host.cfg.PythonTimeout
	for left := limit; ; {
		began := time.Now()
		timer := time.AfterFunc(left, func() {
			c.kill(fmt.Errorf("the Python process was killed after python_timeout, which is %s", limit))
		})
		in, err := c.exchange(out)
		if !timer.Stop() {
			return nil, c.stop()
		}
		left, out = left-time.Since(began), nil
		switch {
		case err != nil:
			return nil, err
		case in.Has("log"):
			c.spend(len(in.Text("log")) + recordCost)
			c.host.log.Log(ctx, levelOf(in.Int("level")), in.Text("log"), "python", in.Text("name"))
		case in.Has("ask"):
			if out, err = c.serve(ctx, cr, w, in); err != nil {
				c.kill(err)
				return nil, c.stop()
			}
		default:
			if c.spent.Load() > int64(c.host.cfg.MaxCommandOutput) {
				c.spend(0) // whichever goroutine counted it may not have killed it yet
				return nil, c.stop()
			}
			if !spare() { // too late to keep it from being killed
				_ = c.stop()
			}
			return in, nil
		}
	}
}

// compose returns the lines of a request, after all that the child does not know yet.
func (c *child) compose(ctx context.Context, cr *crew, w *World, req *value.Map) ([]byte, error) {
	var greeting *value.Map
	if c.optsLine == nil {
		greeting = value.NewMap("sources", sources(), "log_level", lowestLevel(ctx, c.host.log), "salt_version", version.Salt)
	}
	req = req.Copy()
	req.Update(value.NewMap("generation", cr.session.generation.Load(), "utils", cr.host.dirs(Utils), "test", w.Test || w.Opts.Bool("test")))
	if mask, ok := hostfile.OwnUmask(ctx); ok {
		req.Set("umask", mask)
	}
	c.opts = nil
	return c.withNews(ctx, w, greeting, req)
}

// withNews encodes a message, after whatever has changed of the settings, grains,
// pillar and environment. first, unless nil, comes before all that.
func (c *child) withNews(ctx context.Context, w *World, first, message *value.Map) (lines []byte, err error) {
	now, news := sent{w.Opts, current(ctx, w.Grains), current(ctx, w.Pillar), c.optsLine, environ(w)}, value.NewMap()
	if now.opts != c.opts {
		opts := now.opts.Copy()
		opts.Delete("grains")
		opts.Delete("pillar")
		if now.optsLine, err = encode(opts); err != nil {
			return nil, err
		} else if !bytes.Equal(now.optsLine, c.optsLine) {
			news.Set("opts", opts)
		}
	}
	if now.grains != c.grains {
		news.Set("grains", now.grains)
	}
	if now.pillar != c.pillar {
		news.Set("pillar", now.pillar)
	}
	if !slices.Equal(now.environ, c.environ) {
		news.Set("environ", value.NewMap("before", c.environ, "now", now.environ))
	}
	if news.Len() > 0 {
		news = value.NewMap("news", news)
	}
	for _, m := range []*value.Map{first, news, message} {
		if m.Len() > 0 {
			line, err := encode(m)
			if err != nil {
				return nil, err
			}
			lines = append(lines, line...)
		}
	}
	c.sent = now
	return lines, nil
}

// current returns a snapshot, or nil for an empty one.
func current(ctx context.Context, get func(context.Context) *value.Map) *value.Map {
	if get != nil {
		if m := get(ctx); m.Len() > 0 {
			return m
		}
	}
	return nil
}

// serve returns the answer to what the child asks. Meanwhile the child takes
// requests from the work that it asked for.
func (c *child) serve(ctx context.Context, cr *crew, w *World, ask *value.Map) ([]byte, error) {
	t := &turn{child: c}
	result, err := answer(context.WithValue(ctx, cr, t), cr, w, ask)
	t.over()
	if err == nil {
		var lines []byte
		if lines, err = c.withNews(ctx, w, nil, value.NewMap("return", result)); err == nil {
			return lines, nil
		}
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return c.withNews(ctx, w, nil, value.NewMap("error", errorNames[module.KindOf(err)], "text", strings.ToValidUTF8(err.Error(), "?"), "errno", int(errno)))
}

// errorNames are the kinds of error on the wire.
var errorNames = map[module.Kind]string{
	module.Failed: "failed", module.Invalid: "invalid", module.BadArguments: "arguments", module.Unavailable: "unavailable", module.Crashed: "crashed",
}

// errorOf returns what the code raised, or nil.
func errorOf(reply *value.Map) error {
	for kind, name := range errorNames {
		if reply.Text("error") == name {
			return module.Errorf(kind, "%s", reply.Text("text"))
		}
	}
	return nil
}

// levels are Python's, in rising order.
var levels = []struct {
	number int64
	level  slog.Level
}{
	{1, logging.LevelGarbage}, {5, logging.LevelTrace}, {10, slog.LevelDebug}, {15, logging.LevelProfile},
	{20, slog.LevelInfo}, {30, slog.LevelWarn}, {40, slog.LevelError}, {50, logging.LevelCritical},
}

func levelOf(number int64) slog.Level {
	level := levels[0].level
	for _, l := range levels {
		if number >= l.number {
			level = l.level
		}
	}
	return level
}

func lowestLevel(ctx context.Context, log *slog.Logger) int64 {
	for _, l := range levels {
		if log.Enabled(ctx, l.level) {
			return l.number
		}
	}
	return levels[len(levels)-1].number
}
