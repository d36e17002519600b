package pillar

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/brine/brine/daemons/internal/mine"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/framing/value"
)

// Host is what a master lends to pillar templates. A nil field takes its
// function away, so a minion passes the zero Host.
type Host struct {
	// Mine answers mine.get, as the minion whose pillar it is may see it.
	Mine *mine.Mine
	// Runner calls a runner for saltutil.runner. It runs on the calling goroutine,
	// since a wait for another pool could deadlock, and passes ctx on, which
	// carries the bounds on time and recursion.
	Runner func(ctx context.Context, fun string, args []any, kwargs *value.Map) (any, error)
}

// table returns the functions that pillar templates have besides a minion's.
func (h Host) table() *module.Table[*tree] {
	modules := []module.Module[*tree]{module.New("slsutil", module.Func("renderer", "Render a file or a text.", slsutilRenderer))}
	if h.Mine != nil {
		modules = append(modules, module.New("mine", module.Func("get", "Return what minions have put in the mine.", h.mineGet)))
	}
	if h.Runner != nil {
		modules = append(modules, module.New("saltutil", module.Func("runner", "Call a runner.", h.runner)))
	}
	return module.NewTable(modules...)
}

func (h Host) mineGet(ctx context.Context, t *tree, a struct {
	Tgt           any    `salt:"tgt,required" doc:"The minions to read."`
	Fun           any    `salt:"fun,required" doc:"The function, or a list of them."`
	TgtType       string `salt:"tgt_type" default:"glob" doc:"The type of the target."`
	ExcludeMinion bool   `salt:"exclude_minion" default:"false" doc:"Leave out the minion whose pillar this is."`
}) (*value.Map, error) {
	found, err := h.Mine.Get(ctx, t.req.ID, roster.Target{Expr: a.Tgt, Type: a.TgtType}, a.Fun)
	if err == nil && a.ExcludeMinion {
		found.Delete(t.req.ID)
	}
	return found, err
}

func (h Host) runner(ctx context.Context, _ *tree, a struct {
	Name   string     `salt:"name,required" doc:"The runner."`
	Arg    []any      `salt:"arg" doc:"Its positional arguments."`
	Kwarg  *value.Map `salt:"kwarg" doc:"Its keyword arguments."`
	_      any        `salt:"full_return,unsupported" default:"false"`
	_      any        `salt:"saltenv,unsupported" default:"base"`
	_      any        `salt:"jid,unsupported"`
	Kwargs *value.Map `salt:"kwargs,kwargs"`
}) (any, error) {
	kwargs := clone(a.Kwarg)
	kwargs.Update(a.Kwargs)
	return h.Runner(ctx, a.Name, a.Arg, kwargs)
}

func slsutilRenderer(ctx context.Context, t *tree, a struct {
	Path     string     `salt:"path" doc:"The absolute path of a file on this host."`
	String   string     `salt:"string" doc:"The text, in place of a file."`
	Pipeline string     `salt:"default_renderer" default:"jinja|yaml" doc:"The pipeline, unless there is a shebang line."`
	Vars     *value.Map `salt:"kwargs,kwargs"`
}) (_ any, err error) {
	f := file{location: strings.TrimPrefix(a.Path, "file://"), source: []byte(a.String)}
	switch {
	case (a.Path == "") == (a.String == ""):
		return nil, module.Invalidf("Must pass either path or string")
	case a.Path == "":
		f.location = "<string>"
	case !filepath.IsAbs(f.location):
		return nil, module.Invalidf("In a pillar, only an absolute path on this host is supported, not %s", a.Path)
	default:
		if f.source, err = readFile(f.location, t.cfg.RenderMaxSize); err != nil {
			return nil, fmt.Errorf("%s: %w", f.location, err)
		}
	}
	// It has no roots to import from: Salt would look in the file server.
	in := t.template(&environment{name: baseEnv}, f)
	in.Pipeline = a.Pipeline
	in.Vars.Update(a.Vars)
	return t.renderer.Render(ctx, in)
}
