package modules

import (
	"context"
	"io/fs"
	"sync"

	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/jinja"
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
	return render.Input{
		Name: name, Source: source, Saltenv: saltenv,
		Vars: e.TemplateVars(ctx),
		Loader: func(ctx context.Context, name string) ([]byte, error) {
			if e.Files == nil {
				return nil, fs.ErrNotExist
			}
			return e.Files.Read(ctx, fileclient.Ref{Saltenv: saltenv, Path: name})
		},
		Call: func(ctx context.Context, fun string, args []any, kwargs *value.Map) (any, error) {
			return e.Funcs.Call(ctx, e, fun, args, kwargs)
		},
		HasFunc: func(fun string) bool {
			_, ok := e.Funcs.Lookup(fun)
			return ok
		},
	}, nil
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
