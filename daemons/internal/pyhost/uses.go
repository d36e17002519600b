package pyhost

import (
	"context"
	"errors"
	"fmt"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// ErrNoRenderer reports a renderer or template engine that Python has not either.
var ErrNoRenderer = errors.New("there is no such renderer")

// Render is a file on its way through a renderer or a template engine.
type Render struct {
	Engine, Options    string
	Name, Saltenv, SLS string
	// Data is the text, or what the renderer before gave.
	Data any
	Vars *value.Map
	// Template says that Engine is a template engine, and not a renderer.
	Template bool
}

// Render runs the renderer or engine py, a renderer of the site's, or one of Python Salt's.
func (h *Host) Render(ctx context.Context, w *World, r Render) (any, error) {
	if h == nil {
		return nil, ErrNoRenderer
	}
	ctx, end := Begin(ctx)
	defer end()
	req := value.NewMap("engine", r.Engine, "options", r.Options, "path", r.Name, "saltenv", r.Saltenv, "sls", r.SLS, "data", r.Data, "vars", r.Vars)
	switch cr := h.crew(ctx); {
	case r.Engine == "py":
		req.Set("do", "script")
	case r.Template && cr.fallsBack(Renderers, r.Engine):
		req.Set("do", "template")
	case r.Template:
		return nil, ErrNoRenderer
	default:
		f, err := cr.find(ctx, func() *World { return w }, Renderers, r.Engine+".render", anywhere)
		if err != nil {
			return nil, err
		} else if f == nil {
			return nil, ErrNoRenderer
		}
		req.Set("do", "render")
		return f.do(ctx, w, req)
	}
	result, err := h.do(ctx, w, req)
	if module.KindOf(err) == module.Unavailable {
		err = ErrNoRenderer
	}
	return result, err
}

// RunState calls a state function, after its module's mod_init. low is its chunk.
func (f *Function) RunState(ctx context.Context, w *World, kwargs, low, globals *value.Map) (any, error) {
	return f.do(ctx, w, value.NewMap("do", "state", "kwargs", kwargs, "low", low, "globals", globals))
}

// RunPillar calls an ext_pillar, whose second argument is the pillar so far. It
// returns the function's result, and that pillar as the function left it.
func (f *Function) RunPillar(ctx context.Context, w *World, positional []any, kwargs *value.Map) (found any, given *value.Map, err error) {
	result, err := f.do(ctx, w, value.NewMap("do", "ext_pillar", "args", positional, "kwargs", kwargs, "globals", value.NewMap()))
	both, _ := result.(*value.Map)
	return both.Get("found"), both.Map("given"), err
}

// Grains calls every function of the site's grain modules, and returns what each
// gave. One that fails, or takes longer than render_timeout, is logged and left out.
func (h *Host) Grains(ctx context.Context, world func() *World) (parts []*value.Map) {
	if h == nil {
		return nil
	}
	h = h.forGrains
	ctx, end := BeginApart(ctx)
	defer end()
	cr := h.crew(ctx)
	limited := func() (context.Context, context.CancelFunc) {
		limit := h.cfg.RenderTimeout
		return context.WithTimeoutCause(ctx, limit, fmt.Errorf("it took longer than render_timeout, which is %s", limit))
	}
	for _, file := range cr.files(Grains) {
		loading, cancel := limited()
		u, l := cr.loadFile(loading, world, Grains, file)
		if cancel(); l.err != nil {
			h.log.Error("Cannot load a grain module, so its grains are missing", "file", file.path, "error", l.err)
		}
		for key := range l.functions.All() {
			name := value.Str(key)
			calling, cancel := limited()
			result, err := h.function(u, name, nil).do(calling, world(), value.NewMap("do", "grain", "earlier", parts))
			cancel()
			if part, ok := result.(*value.Map); ok {
				parts = append(parts, part)
			} else if err != nil {
				h.log.Error("A grain function failed, so its grains are missing", "function", name, "error", err)
			}
		}
	}
	return parts
}
