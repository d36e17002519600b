// Package pillar compiles a minion's pillar from top files, SLS files and
// external pillars, for a master or for a minion that has none.
//
// Nothing that depends on a minion or on a file's name outlives one compilation:
// files are read each time, and caches are keyed by content. One minion's data
// thus cannot reach another, and a saved edit counts at once.
package pillar

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/brine/brine/daemons/internal/catalog"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/lru"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/daemons/internal/render"
	"github.com/brine/brine/daemons/internal/target"
	"github.com/brine/brine/framing/value"
)

// maxNesting bounds compilations within one another, which a template starts by
// calling a runner that compiles a pillar.
const maxNesting = 3

// Request says whose pillar to compile. The compiler changes none of its maps,
// and any of them may be nil.
type Request struct {
	// ID is the minion. The caller vouches for it; all the rest is the minion's word.
	ID     string
	Grains *value.Map
	// OwnGrains, if set, replaces Grains, so that a minion which compiles its own
	// pillar collects only those that are read.
	OwnGrains modules.Grains
	// Saltenv and Pillarenv are the configured ones if they are empty.
	Saltenv, Pillarenv string
	// Override is merged over the result. It never decides what a top file assigns.
	Override *value.Map
	// ExtraData is the minion's extra_minion_data.
	ExtraData *value.Map
	// Ext, unless nil, asks for external pillars on demand, by name.
	Ext any
}

// Compiler compiles pillars. A process makes one; it is safe for concurrent use
// and holds nothing that needs closing.
type Compiler struct {
	cfg      *config.Common
	log      *slog.Logger
	renderer *render.Renderer
	matchers *lru.Cache[matcherKey, *target.Matcher]

	funcs  *modules.Table
	python *pyhost.Host
	lent   Host

	externals []external
	decrypted []string
	// publicOpts is what pillar_opts shows, or nil.
	publicOpts *value.Map
	gitState
}

// New returns a compiler for a master's or a minion's settings. It fails on one
// that it cannot honour, such as an unknown external pillar. It reads no pillar
// file and contacts no remote.
func New(cfg *config.Common, log *slog.Logger, host Host) (*Compiler, error) {
	renderer, err := render.FromConfig(cfg, log)
	if err != nil {
		return nil, err
	}
	disabled, allowed := cfg.Opts.Strings("disable_modules"), cfg.Opts.Strings("whitelist_modules")
	c := &Compiler{
		cfg: cfg, log: log, renderer: renderer,
		matchers: lru.New[matcherKey, *target.Matcher](4096, 4<<20),
		funcs:    catalog.Functions().Filter(disabled, allowed),
		python:   pyhost.New(cfg, log),
		lent:     host,
	}
	if c.externals, err = c.configuredExternals(); err != nil {
		return nil, fmt.Errorf("ext_pillar: %w", err)
	}
	if c.decrypted, err = decryptedKeys(cfg); err != nil {
		return nil, fmt.Errorf("decrypt_pillar: %w", err)
	}
	if cfg.PillarOpts {
		c.publicOpts = publicOpts(cfg.Opts)
	}
	return c, nil
}

// Compile returns a minion's pillar, which is the caller's own. What went wrong
// is listed in it under _errors, and logged in full. The error is ctx's alone.
// With a minion's settings it first fetches the git remotes.
func (c *Compiler) Compile(ctx context.Context, req Request) (*value.Map, error) {
	if c.cfg.Role == config.RoleMinion {
		c.fetchAll(ctx)
	}
	pillar := value.NewMap()
	failures, err := c.run(ctx, req, func(ctx context.Context, p *compilation) { pillar = p.compile(ctx) })
	if len(failures) > 0 {
		pillar.Set("_errors", failures)
	}
	return pillar, err
}

// Top returns the merged top file of pillar_roots as it renders for a minion,
// and what went wrong. The error is ctx's alone.
func (c *Compiler) Top(ctx context.Context, req Request) (top *value.Map, failures []string, err error) {
	failures, err = c.run(ctx, req, func(ctx context.Context, p *compilation) { top = p.rootsTree().top(ctx).value() })
	return top, failures, err
}

// View names the environments that req selects, and is empty if it selects none.
// Two requests of one minion with the same view read the same files.
func (c *Compiler) View(req Request) string {
	saltenv, pillarenv := c.environments(req)
	switch {
	case req.Saltenv == "" && req.Pillarenv == "":
	case pillarenv != "":
		return "pillarenv=" + pillarenv
	case saltenv != "" && (c.cfg.PillarRoots.Has(anyEnv) || c.cfg.PillarMergingStrategy == "none" || c.gitFollowsEnv()):
		return "saltenv=" + saltenv
	}
	return ""
}

type nestingKey struct{}

// run calls work within the budget of one compilation, unless req is refused.
func (c *Compiler) run(outer context.Context, req Request, work func(context.Context, *compilation)) ([]string, error) {
	p := c.newCompilation(req)
	nesting, _ := outer.Value(nestingKey{}).(int)
	ctx, cancel := context.WithTimeout(context.WithValue(outer, nestingKey{}, nesting+1), c.cfg.RenderTimeout)
	defer cancel()
	ctx, end := pyhost.BeginApart(ctx) // so that no Python process sees two minions' data
	defer end()
	switch {
	case nesting == maxNesting:
		p.failf("More than %d pillars are being compiled within one another", maxNesting)
	case !c.validEnv(p.saltenv):
		p.failf("Invalid saltenv %.100q", p.saltenv)
	case !c.validEnv(p.pillarenv):
		p.failf("Invalid pillarenv %.100q", p.pillarenv)
	default:
		work(ctx, p)
	}
	if outer.Err() == nil && ctx.Err() != nil {
		p.failf("Compiling the pillar took longer than render_timeout, which is %s", c.cfg.RenderTimeout)
	}
	return p.failures, outer.Err()
}
