package modules

import (
	"context"
	"io/fs"
	"sync"

	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/daemons/internal/render"
	"github.com/brine/brine/framing/value"
)

// Template returns the input with which Renderer renders a file as a minion
// does: with its grains, pillar, opts and functions, and imports from saltenv.
// The caller may add to Vars, and set SLS and Pipeline.
func (e *Env) Template(ctx context.Context, saltenv, name string, source []byte) (render.Input, error) {
	if e.Renderer == nil {
		return render.Input{}, lacks("a renderer")
	}
	in := e.Calls()
	in.Name, in.Source, in.Saltenv, in.Vars = name, source, saltenv, e.TemplateVars(ctx)
	in.Loader = func(ctx context.Context, name string) ([]byte, error) {
		if e.Files == nil {
			return nil, fs.ErrNotExist
		}
		return e.Files.Read(ctx, fileclient.Ref{Saltenv: saltenv, Path: name})
	}
	return in, nil
}

// Calls returns the part of an input through which a file calls e's functions, and Python.
func (e *Env) Calls() render.Input {
	in := render.Input{
		Call: func(ctx context.Context, fun string, args []any, kwargs *value.Map) (any, error) {
			return e.Funcs.Call(ctx, e, fun, args, kwargs)
		},
		Find: func(ctx context.Context, fun string) error {
			_, err := e.Funcs.Find(ctx, e, fun)
			return err
		},
	}
	if e.Python != nil {
		in.Python = func(ctx context.Context, r pyhost.Render) (any, error) { return e.Python.Render(ctx, e.World(), r) }
	}
	return in
}

// TemplateVars returns the variables grains, pillar and opts. A template waits
// for DNS only if it reads a grain that needs it, or all the grains at once.
func (e *Env) TemplateVars(ctx context.Context) *value.Map {
	grains := &jinja.Lazy{
		Having: func(key any) *value.Map { return e.Grains.Having(ctx, value.Str(key)) },
		All:    func() *value.Map { return e.Grains.All(ctx) },
	}
	whole := sync.OnceValue(func() *value.Map {
		opts := e.Opts.Copy()
		opts.Set("grains", e.Grains.All(ctx))
		return opts
	})
	opts := &jinja.Lazy{All: whole, Having: func(key any) *value.Map {
		if key == "grains" {
			return whole()
		}
		return e.Opts
	}}
	return value.NewMap("grains", grains, "pillar", e.pillar(), "opts", opts)
}
