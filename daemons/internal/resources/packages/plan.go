package packages

import (
	"context"

	"github.com/brine/brine/daemons/internal/state"
)

// withOptions is the arguments of a function that needs a manager.
type withOptions interface{ managerOptions() options }

func (o options) managerOptions() options     { return o }
func (o repoOptions) managerOptions() options { return options{repoOptions: o} }

func pkgState[A withOptions](h host, name, doc string, plan func(context.Context, *state.Call, *manager, A) (state.Plan, error)) state.Function {
	return state.Func(name, doc, func(ctx context.Context, c *state.Call, a A) (state.Plan, error) {
		m, err := h.manager(ctx, c.Env, a.managerOptions(), c.Test)
		if err != nil {
			return state.Plan{}, err
		}
		return plan(ctx, c, m, a)
	})
}

// afterRefresh returns the plan that fresh indexes lead to. A test run can
// refresh its private ones at once; the system's are left to Apply.
func (m *manager) afterRefresh(ctx context.Context, c *state.Call, refresh bool, doing string, plan func(context.Context) (state.Plan, error)) (state.Plan, error) {
	next := func(ctx context.Context) (state.Plan, error) {
		if err := m.refreshIf(ctx, refresh); err != nil {
			return state.Plan{}, stateError(doing, err)
		}
		return plan(ctx)
	}
	if !refresh || c.Test {
		return next(ctx)
	}
	return state.Change("The package indexes would be refreshed", nil, func(ctx context.Context) (state.Result, error) {
		p, err := next(ctx)
		if err != nil {
			return state.Result{}, err
		}
		return c.Carry(ctx, p)
	})
}

// packageNames is how a state names its packages.
type packageNames struct {
	Name    string `salt:"name,required" doc:"The package, unless pkgs or sources is given."`
	Version string `salt:"version,orfalse" doc:"A version, a glob, or conditions such as '>=1.2, <2'."`
	Pkgs    pairs  `salt:"pkgs" doc:"Packages, each a name or a dictionary of a name and its version."`
}

func (n packageNames) selection() selection {
	return selection{name: n.Name, version: n.Version, pkgs: n.Pkgs}
}

func (n packageNames) none() bool { return n.Pkgs != nil && len(n.Pkgs) == 0 }
