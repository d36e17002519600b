package pillar

import (
	"context"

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

func (h Host) table() *module.Table[*compilation] {
	var modules []module.Module[*compilation]
	if h.Mine != nil {
		modules = append(modules, module.New("mine", module.Func("get", "Return what minions have put in the mine.", h.mineGet)))
	}
	if h.Runner != nil {
		modules = append(modules, module.New("saltutil", module.Func("runner", "Call a runner.", h.runner)))
	}
	return module.NewTable(modules...)
}

func (h Host) mineGet(ctx context.Context, p *compilation, a struct {
	Tgt           any    `salt:"tgt,required" doc:"The minions to read."`
	Fun           any    `salt:"fun,required" doc:"The function, or a list of them."`
	TgtType       string `salt:"tgt_type" default:"glob" doc:"The type of the target."`
	ExcludeMinion bool   `salt:"exclude_minion" default:"false" doc:"Leave out the minion whose pillar this is."`
}) (*value.Map, error) {
	found, err := h.Mine.Get(ctx, p.req.ID, roster.Target{Expr: a.Tgt, Type: a.TgtType}, a.Fun)
	if err == nil && a.ExcludeMinion {
		found.Delete(p.req.ID)
	}
	return found, err
}

func (h Host) runner(ctx context.Context, _ *compilation, a struct {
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
