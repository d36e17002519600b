package pillar

import (
	"context"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/render"
	"github.com/brine/brine/framing/value"
)

// A tree is a set of environments with top files: pillar_roots, or a git remote.
type tree struct {
	*compilation
	// envs begins with base, whether or not that has roots.
	envs []*environment
	// only is the pillarenv, and home the saltenv, as this tree sees them.
	only, home string
	host       *modules.Env
}

func (p *compilation) newTree(saltenv, pillarenv string) *tree {
	opts := p.cfg.Opts.Copy()
	opts.Update(p.ownOpts(saltenv, pillarenv))
	return &tree{
		compilation: p, envs: []*environment{{name: baseEnv}}, only: pillarenv, home: saltenv,
		host: &modules.Env{
			Opts: opts, Log: p.log, Funcs: p.funcs, Python: p.python, Grains: p.grains,
			Pillar:   func() *value.Map { return p.visible },
			Renderer: p.renderer, Files: p.lent.Files, Mine: p.lent.mineFor(p.req.ID), Runner: p.lent.Runner,
		},
	}
}

// ownOpts returns the settings that differ from one request to the next.
func (p *compilation) ownOpts(saltenv, pillarenv string) *value.Map {
	orNone := func(s string) any {
		if s == "" {
			return nil
		}
		return s
	}
	return value.NewMap("id", p.req.ID, "minion_id", p.req.ID, "file_client", "local",
		"saltenv", orNone(saltenv), "pillarenv", orNone(pillarenv))
}

func (p *compilation) rootsTree() *tree {
	t := p.newTree(p.saltenv, p.pillarenv)
	roots := p.pillarRoots()
	t.host.Opts.Set("pillar_roots", roots)
	for name := range roots.All() {
		var folders []root
		for _, dir := range roots.Strings(value.Str(name)) {
			folders = append(folders, folder(dir))
		}
		t.add(value.Str(name), folders)
	}
	return t
}

// pillarRoots returns the lists of folders by environment, with __env__ resolved.
func (p *compilation) pillarRoots() *value.Map {
	roots := value.NewMap()
	for name, dirs := range p.cfg.PillarRoots.All() {
		if _, isList := value.Items(dirs); !isList && value.Truthy(dirs) {
			dirs = value.NewList(dirs)
		}
		roots.Set(value.Str(name), dirs)
	}
	if env := p.wantedEnv(); roots.Has(anyEnv) && !roots.Has(env) {
		dirs := value.NewList()
		for _, dir := range roots.Strings(anyEnv) {
			dirs.Append(strings.ReplaceAll(dir, anyEnv, env))
		}
		roots.Set(env, dirs)
	}
	roots.Delete(anyEnv)
	return roots
}

func (t *tree) add(name string, roots []root) {
	if name == baseEnv {
		t.envs[0].roots = roots
	} else {
		t.envs = append(t.envs, &environment{name, roots})
	}
}

// env returns the environment of that name, or nil.
func (t *tree) env(name string) *environment {
	if i := slices.IndexFunc(t.envs, func(e *environment) bool { return e.name == name }); i >= 0 {
		return t.envs[i]
	}
	return nil
}

// template returns what it takes to render a file of env for this minion.
func (t *tree) template(ctx context.Context, env *environment, f file) render.Input {
	in := t.host.Calls()
	in.Name, in.Source, in.Saltenv, in.Vars = f.location, f.source, env.name, t.host.TemplateVars(ctx)
	in.Vars.Set("proxy", value.NewMap())
	in.Loader = func(ctx context.Context, name string) ([]byte, error) {
		f, err := env.open(ctx, name, t.cfg.RenderMaxSize)
		return f.source, err
	}
	return in
}

func (t *tree) call(ctx context.Context, fun string, args []any, kwargs *value.Map) (any, error) {
	return t.host.Funcs.Call(ctx, t.host, fun, args, kwargs)
}
