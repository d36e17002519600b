package pillar

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"sync"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/grains"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

const (
	// anyEnv stands for the environment that the minion asks for.
	anyEnv  = "__env__"
	baseEnv = "base"
	seeLog  = "Please see master log for details."
)

// A compilation is the work on one request. One goroutine uses it.
type compilation struct {
	*Compiler
	req                Request
	grains             modules.Grains
	saltenv, pillarenv string

	// visible is the pillar that templates and functions see. As in Salt it is
	// empty, except to the files that come after ext_pillar_first.
	visible *value.Map
	// proven is the pillar that targets see. It never holds the request's
	// override, or a minion could claim another's role and get its files.
	proven *value.Map
	// sofar is the pillar that the external pillar in hand is given.
	sofar    *value.Map
	failures []string
}

func (c *Compiler) newCompilation(req Request) *compilation {
	p := &compilation{Compiler: c, req: req, grains: req.OwnGrains, visible: value.NewMap()}
	if p.grains == nil {
		claimed := value.NewMap()
		claimed.Update(req.Grains)
		claimed.Set("id", req.ID)
		p.grains = grains.Fixed{Map: claimed}
	}
	p.saltenv, p.pillarenv = c.environments(req)
	return p
}

func (c *Compiler) environments(req Request) (saltenv, pillarenv string) {
	saltenv = cmp.Or(req.Saltenv, c.cfg.Opts.Text("saltenv"))
	if c.cfg.PillarenvFromSaltenv {
		return saltenv, cmp.Or(req.Pillarenv, saltenv)
	}
	return saltenv, cmp.Or(req.Pillarenv, c.cfg.Opts.Text("pillarenv"))
}

// wantedEnv is what __env__ stands for.
func (p *compilation) wantedEnv() string { return cmp.Or(p.pillarenv, p.saltenv, baseEnv) }

// envWord matches a name that is one plain word to YAML and to a shell, since
// templates print saltenv bare. Slashes are allowed, since branches have them.
var envWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.@+=#/-]*$`) })

// validEnv reports whether a name is the site's own, or else is safe in a
// template, as part of a path and as a git ref.
func (c *Compiler) validEnv(name string) bool {
	return name == "" || c.cfg.PillarRoots.Has(name) || len(name) <= 255 && fs.ValidPath(name) && envWord().MatchString(name)
}

func (p *compilation) compile(ctx context.Context) *value.Map {
	override := p.req.Override
	roots := p.rootsTree()
	top := roots.top(ctx)
	// Salt lists the errors of top files last.
	topFailures := p.failures
	p.failures = nil

	var pillar *value.Map
	if p.cfg.ExtPillarFirst {
		pillar = p.addExternals(ctx, clone(override))
		p.visible = pillar
		pillar = p.merge(pillar, roots.render(ctx, top, clone(override)))
	} else {
		pillar = p.addExternals(ctx, roots.render(ctx, top, clone(override)))
	}
	p.failures = append(p.failures, topFailures...)
	if p.publicOpts != nil {
		pillar.Set("master", p.shownOpts())
	}
	pillar = p.merge(pillar, override)
	p.decrypt(ctx, pillar)
	return pillar
}

// clone returns a deep copy of m that is never nil.
func clone(m *value.Map) *value.Map { return cmp.Or(m.Clone(), value.NewMap()) }

// merge returns src merged over dest by the configured strategy. It may change
// dest, and the result shares nothing with src.
func (p *compilation) merge(dest, src *value.Map) *value.Map {
	var err error
	merged := dest
	switch strategy := p.cfg.PillarMergingStrategy; {
	case src.Len() == 0:
	case strategy == "smart" || strategy == "recurse":
		// In place, so that the cost does not grow with the files already merged.
		err = data.Update(dest, src, p.cfg.PillarMergeLists)
	default:
		merged, err = data.Merge(dest, src, strategy, p.cfg.Renderer, p.cfg.PillarMergeLists)
	}
	if err != nil {
		p.failf("Failed to merge pillar data: %v", err)
		return dest
	}
	return merged
}

// failf records a failure whose whole text the minion may see.
func (p *compilation) failf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	p.fail(text, text)
}

// failWith records a failure whose cause may quote what the minion must not see.
func (p *compilation) failWith(what string, cause error) {
	p.fail(what+seeLog, what+cause.Error())
}

// fail logs the full text, and gives the minion the safe one unless
// pillar_safe_render_error is off.
func (p *compilation) fail(safe, full string) {
	p.log.Error("Pillar render error", "id", p.req.ID, "error", full)
	if !p.cfg.PillarSafeRenderError {
		safe = full
	}
	if !slices.Contains(p.failures, safe) {
		p.failures = append(p.failures, safe)
	}
}
