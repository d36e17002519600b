package modules

import (
	"context"
	"sync"

	"github.com/brine/brine/daemons/internal/grains"
	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/framing/value"
)

// inPython gives a table the site's execution modules, and Python Salt's.
func inPython() pyhost.Extension[*Env] {
	return pyhost.Extension[*Env]{
		Kind: pyhost.Modules, Host: func(e *Env) *pyhost.Host { return e.Python },
		World: func(_ context.Context, e *Env) *pyhost.World { return e.World() },
		Call: func(ctx context.Context, e *Env, f *pyhost.Function, args []any, kwargs *value.Map) (any, error) {
			return f.CallAsJob(ctx, e.World(), args, kwargs)
		},
	}
}

// World returns e as Python code sees it.
func (e *Env) World() *pyhost.World {
	return &pyhost.World{
		Opts: e.Opts, Grains: e.Grains.All, Pillar: func(context.Context) *value.Map { return e.pillar() },
		Environ: func() map[string]string { return e.Environ() }, Master: e.Master,
		Tables:  map[pyhost.Kind]pyhost.Table{pyhost.Modules: pyhost.Lend(e.Funcs, e)},
		BuiltIn: pyhost.Lend(e.Funcs.Extend(nil), e),
	}
}

// HostGrains returns the grains of this host, with those of the site's grain
// modules, which end with ctx. They can call nothing that would wait for them.
func (e *Env) HostGrains(ctx context.Context, configDir string) *grains.Set {
	bare := Env{Opts: e.Opts, Log: e.Log, Funcs: e.Funcs.Extend(nil), Overlay: e.Overlay}
	python := e.Python
	return grains.New(grains.Config{Opts: e.Opts, ConfigDir: configDir, Log: e.Log, Custom: func(others func() grains.Fixed) []*value.Map {
		return python.Grains(ctx, sync.OnceValue(func() *pyhost.World {
			env := bare
			env.Grains = others()
			return env.World()
		}))
	}})
}
