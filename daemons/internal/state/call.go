package state

import (
	"context"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

// Call is what a state function is given besides its arguments.
type Call struct {
	*modules.Env // of this run, with its pillar and options
	States       *Table
	// Low is the state's chunk, with __id__, __sls__, __env__ and its requisites.
	// It must not be changed.
	Low *value.Map
	// Test says that the plan will not be applied. It is for wording, and for
	// excusing the lack of what an earlier state would have made.
	Test bool
	// Changed names the targets of watch that changed, each as "module: ID".
	Changed []string
	// Chunks are those of all the run's states. They must not be changed.
	Chunks []*value.Map
	// Running has the run's results so far, and is nil for a state that runs
	// beside others. It must not be changed.
	Running *value.Map
}

// Saltenv returns the environment that the state's files come from.
func (c *Call) Saltenv() string {
	for _, key := range []string{"saltenv", "__env__"} {
		if v := c.Low.Get(key); value.Truthy(v) && (key == "__env__" || !c.Opts.Bool("lock_saltenv")) {
			return value.Str(v)
		}
	}
	return "base"
}

// ForEngine reports whether a key of a chunk is meant for the engine.
func ForEngine(key string) bool {
	switch key {
	case "state", "fun", "order", "name_order", "saltenv", "test", "aggregate", "beacon", "beacon_data", "failhard", "fire_event", "no_log",
		"check_cmd", "cmd_opts_exclude", "creates", "onlyif", "unless", "parallel", "retry", "runas", "runas_password", "umask",
		"reload_grains", "reload_modules", "reload_pillar", "force_reload_modules",
		"listen", "listen_in", "onchanges", "onchanges_any", "onchanges_in", "onfail", "onfail_all", "onfail_any", "onfail_in",
		"onfail_stop", "prereq", "prereq_in", "prerequired", "require", "require_any", "require_in", "use", "use_in",
		"watch", "watch_any", "watch_in":
		return true
	}
	return strings.HasPrefix(key, "__")
}

// Plan asks a state function for its plan. args is a chunk, or just arguments.
// The function gets a key that is meant for the engine only if it declares it.
func (c *Call) Plan(ctx context.Context, fun string, args *value.Map) (Plan, error) {
	kwargs := value.MakeMap(args.Len())
	var invalid []string
	if f, err := c.Find(ctx, fun); err == nil {
		for key, v := range args.All() {
			name := value.Str(key)
			switch declared := slices.ContainsFunc(f.Params, func(p module.Param) bool { return p.Name == name }); {
			case !declared && ForEngine(name):
			case !declared && f.KwArgs == "":
				invalid = append(invalid, "'"+name+"'")
			default:
				kwargs.Set(key, value.Clone(v))
			}
		}
	}
	if last := len(invalid) - 1; last == 0 {
		return Plan{}, module.Invalidf("%s is an invalid keyword argument for '%s'", invalid[0], fun)
	} else if last > 0 {
		return Plan{}, module.Invalidf("%s and %s are invalid keyword arguments for '%s'", strings.Join(invalid[:last], ", "), invalid[last], fun)
	}
	in := &invocation{call: c}
	_, err := c.States.Call(ctx, in, fun, nil, kwargs)
	return in.plan, err
}

// Carry applies a plan, unless this is a test run, and returns the result.
func (c *Call) Carry(ctx context.Context, plan Plan) (Result, error) {
	if plan.Apply == nil {
		return plan.Result, nil
	}
	if c.Test {
		if plan.Outcome == Succeeded {
			plan.Outcome = Pending
		}
		return plan.Result, nil
	}
	result, err := plan.Apply(ctx)
	result.Warnings = slices.Concat(plan.Warnings, result.Warnings)
	return result, err
}

// Run plans and carries out a state function. Only the engine and a plan's
// Apply may call it.
func (c *Call) Run(ctx context.Context, fun string, args *value.Map) Result {
	plan, err := c.Plan(ctx, fun, args)
	result := Result{Warnings: plan.Warnings}
	if err == nil {
		result, err = c.Carry(ctx, plan)
	}
	if err != nil {
		result.Outcome, result.Comment = Failed, err.Error()
	}
	return result
}
