package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type stateStepArgs struct {
	Name string `salt:"name,required" doc:"The step's name."`
	fleetArgs
	Highstate     bool             `salt:"highstate" doc:"Apply the top file."`
	SLS           []string         `salt:"sls" doc:"Apply these SLS files."`
	Top           string           `salt:"top" doc:"Apply this top file."`
	Saltenv       any              `salt:"saltenv" doc:"The environment of the states."`
	Test          module.Opt[bool] `salt:"test" doc:"Have the minions make a test run."`
	Pillar        *value.Map       `salt:"pillar" doc:"Merged over each minion's pillar."`
	Pillarenv     any              `salt:"pillarenv" doc:"The environment of the pillar."`
	Exclude       any              `salt:"exclude" doc:"States to leave out."`
	ExpectMinions bool             `salt:"expect_minions" default:"true" doc:"Fail if a minion does not return, or none matches."`
	AllowFail     int              `salt:"allow_fail" default:"0" doc:"How many minions may fail."`
	Concurrent    bool             `salt:"concurrent" default:"false" doc:"Run beside a minion's other state runs."`
	Queue         any              `salt:"queue" default:"false" doc:"Wait for a minion's other state runs."`
	_             any              `salt:"orchestration_jid,unsupported"`
}

func (env *Env) planStateStep(ctx context.Context, c *state.Call, a stateStepArgs) (state.Plan, error) {
	s := step{fleetArgs: a.fleetArgs, kind: "state", name: a.Name, expect: a.ExpectMinions, kwargs: value.NewMap()}
	switch {
	case a.Highstate:
		s.fun = "state.highstate"
	case a.Top != "":
		s.fun, s.args = "state.top", []any{a.Top}
	case len(a.SLS) > 0:
		s.fun, s.args = "state.sls", []any{strings.Join(a.SLS, ",")}
	default:
		return state.Plan{}, module.Failf("No highstate or sls specified, no execution made")
	}
	testing := c.Test || a.Test.Value
	if testing || a.Test.Set {
		s.kwargs.Set("test", testing)
	}
	for key, v := range value.NewMap("pillar", a.Pillar, "pillarenv", a.Pillarenv, "saltenv", a.Saltenv, "exclude", a.Exclude).All() {
		if value.Truthy(v) {
			s.kwargs.Set(key, v)
		}
	}
	s.kwargs.Update(value.NewMap("queue", a.Queue, "concurrent", a.Concurrent))
	run := func(ctx context.Context) (state.Result, error) {
		returns, jid, err := env.runStep(ctx, c, s)
		if err == nil && len(returns) == 0 && a.ExpectMinions {
			err = module.Failf("No minions returned")
		}
		result := a.judge(returns)
		result.Extra = jid
		return result, err
	}
	if !testing {
		return state.Plan{Apply: run}, nil
	}
	result, err := run(ctx) // a test run on the minions is how this state looks
	if result.Outcome == state.Succeeded && result.Changes != nil {
		result.Outcome = state.Pending
	}
	return state.Plan{Result: result}, err
}

func (a stateStepArgs) judge(returns []client.Return) (r state.Result) {
	shown := value.NewMap()
	var changed, unchanged, failed, reasons []string
	for _, ret := range returns {
		results := ret.Load.Get("return")
		if ret.Load == nil {
			results = false
		}
		ok := statesSucceeded(results)
		if ok && !statesChanged(results) {
			unchanged = append(unchanged, ret.Minion)
			continue
		}
		changed = append(changed, ret.Minion)
		shown.Set(ret.Minion, results)
		if !ok && !a.mayFail(ret.Minion) {
			failed, reasons = append(failed, ret.Minion), append(reasons, whyNoStates(ret))
		}
	}
	if shown.Len() > 0 {
		r.Changes = value.NewMap("out", "highstate", "ret", shown)
	}
	if len(failed) > a.AllowFail {
		r.Outcome, r.Comment = state.Failed, "Run failed on minions: "+strings.Join(failed, ", ")+strings.Join(reasons, "")
		return r
	}
	r.Comment = "States ran successfully." + sentence(" Updating %s.", changed) + sentence(" No changes made to %s.", unchanged)
	return r
}

// sentence is empty if there are no names for it.
func sentence(format string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf(format, strings.Join(names, ", "))
}

// statesSucceeded reports whether a state run gave results, none of them False.
func statesSucceeded(results any) bool {
	m, _ := results.(*value.Map)
	return m.Len() > 0 && !anyState(m, func(r *value.Map) bool { return r == nil || r.Get("result") == false })
}

func statesChanged(results any) bool {
	m, _ := results.(*value.Map)
	return anyState(m, func(r *value.Map) bool { return value.Truthy(r.Get("changes")) })
}

func anyState(results *value.Map, is func(*value.Map) bool) bool {
	for _, v := range results.All() {
		if r, _ := v.(*value.Map); is(r) {
			return true
		}
	}
	return false
}

// whyNoStates returns a line for a minion whose return is not a state run's results.
func whyNoStates(ret client.Return) string {
	results := ret.Load.Get("return")
	problems, isList := value.Items(results)
	switch _, isMap := results.(*value.Map); {
	case ret.Load == nil:
		return fmt.Sprintf("\nMinion %s did not return a state result.", ret.Minion)
	case isList && len(problems) > 0:
		return fmt.Sprintf("\nMinion %s returned errors: %s", ret.Minion, strings.Join(ret.Load.Strings("return"), "; "))
	case isMap:
		return ""
	}
	return fmt.Sprintf("\nMinion %s returned %s instead of a state result.", ret.Minion, value.Repr(results))
}

type functionStepArgs struct {
	Name string `salt:"name,required" doc:"The execution function."`
	fleetArgs
	Arg           any        `salt:"arg" doc:"Its positional arguments."`
	Kwarg         *value.Map `salt:"kwarg" doc:"Its keyword arguments."`
	ExpectMinions bool       `salt:"expect_minions" default:"false" doc:"Fail if a minion does not return."`
	FailFunction  string     `salt:"fail_function" doc:"An execution function, run on the master, that says whether a return is good."`
}

func (env *Env) planFunctionStep(_ context.Context, c *state.Call, a functionStepArgs) (state.Plan, error) {
	s := step{fleetArgs: a.fleetArgs, kind: "function", name: a.Name, fun: a.Name, kwargs: a.Kwarg, expect: a.ExpectMinions}
	var isList bool
	if s.args, isList = value.Items(a.Arg); !isList && a.Arg != nil {
		s.args, _ = value.Items(value.Of(strings.Fields(value.Str(a.Arg))))
	}
	comment := fmt.Sprintf("Function %s would be executed on target %s", a.Name, value.Str(a.Tgt))
	return state.Change(comment, nil, func(ctx context.Context) (state.Result, error) {
		returns, jid, err := env.runStep(ctx, c, s)
		if len(returns) == 0 {
			return state.Result{}, cmp.Or(err, module.Failf("No minions responded"))
		}
		result, judgeErr := a.judge(ctx, c, returns)
		result.Extra = jid
		return result, errors.Join(err, judgeErr)
	})
}

func (a functionStepArgs) judge(ctx context.Context, c *state.Call, returns []client.Return) (state.Result, error) {
	shown := value.NewMap()
	var ran, failed []string
	for _, ret := range returns {
		ran = append(ran, ret.Minion)
		if shown.Set(ret.Minion, false); ret.Load != nil {
			shown.Set(ret.Minion, ret.Load.Get("return"))
		}
	}
	r := state.Result{Comment: "Function ran successfully.", Changes: value.NewMap("ret", shown)}
	for _, ret := range returns {
		got := shown.Get(ret.Minion)
		ok := !ret.Failed() && got != false
		if ok && a.FailFunction != "" {
			verdict, err := c.Funcs.Call(ctx, c.Env, a.FailFunction, []any{value.Clone(got)}, nil)
			if err != nil {
				return r, fmt.Errorf("fail_function: %w", err)
			}
			ok = value.Truthy(verdict)
		}
		if !ok && !a.mayFail(ret.Minion) {
			failed = append(failed, ret.Minion)
		}
	}
	if len(failed) > 0 {
		r.Outcome, r.Comment = state.Failed, fmt.Sprintf("Running function %s failed on minions: %s", a.Name, strings.Join(failed, ", "))
	}
	r.Comment += fmt.Sprintf(" Function %s ran on %s.", a.Name, strings.Join(ran, ", "))
	return r, nil
}
