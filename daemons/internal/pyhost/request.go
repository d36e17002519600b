package pyhost

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/logging"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// request has the child do one thing, and serves it until it replies. An error
// that the code raised is in the reply.
func (c *child) request(ctx context.Context, cr *crew, w *World, req *value.Map) (*value.Map, error) {
	out, err := c.compose(ctx, cr, w, req)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { c.kill(context.Cause(ctx)) })()
	limit := c.host.cfg.PythonTimeout
	for left := limit; ; {
		began := time.Now()
		timer := time.AfterFunc(left, func() {
			c.kill(fmt.Errorf("the Python process was killed after python_timeout, which is %s", limit))
		})
		in, err := c.exchange(out)
		timer.Stop()
		left, out = left-time.Since(began), nil
		switch {
		case err != nil:
			return nil, err
		case in.Has("log"):
			c.host.log.Log(ctx, levelOf(in.Int("level")), in.Text("log"), "python", in.Text("name"))
		case in.Has("ask"):
			out = c.serve(ctx, cr, w, in)
		default:
			return in, nil
		}
	}
}

// compose returns the lines of a request, with all that the child does not know yet.
func (c *child) compose(ctx context.Context, cr *crew, w *World, req *value.Map) ([]byte, error) {
	opts := w.Opts.Copy()
	opts.Delete("grains")
	opts.Delete("pillar")
	optsLine, err := encode(value.NewMap("opts", opts))
	if err != nil {
		return nil, err
	}
	req = req.Copy()
	req.Update(value.NewMap("generation", cr.session.generation.Load(), "utils", cr.utils(), "test", w.Opts.Get("test")))
	if mask, ok := hostfile.OwnUmask(ctx); ok {
		req.Set("umask", mask)
	}
	lines, err := encode(req)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(optsLine, c.opts) {
		lines = append(bytes.Clone(optsLine), lines...)
	}
	if c.opts == nil {
		greeting, err := c.greeting(ctx)
		if err != nil {
			return nil, err
		}
		first, err := encode(greeting)
		if err != nil {
			return nil, err
		}
		lines = append(first, lines...)
	}
	c.opts = optsLine
	return lines, nil
}

// serve returns the answer to what the child asks. Meanwhile the child takes
// requests from the work that it asked for.
func (c *child) serve(ctx context.Context, cr *crew, w *World, ask *value.Map) []byte {
	// After those requests the child goes back to the settings that it has now.
	defer func(opts []byte) { c.opts = opts }(c.opts)
	t := &turn{child: c}
	defer t.over()
	result, err := c.answer(context.WithValue(ctx, cr, t), cr, w, ask)
	if err == nil {
		var line []byte
		if line, err = encode(value.NewMap("return", result)); err == nil {
			return line
		}
	}
	line, _ := encode(value.NewMap("error", errorNames[module.KindOf(err)], "text", err.Error())) // two texts always can be
	return line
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
