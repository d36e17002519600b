package engine

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// caller calls state functions. Once its settings are loaded it does not
// change, so parallel states share it.
type caller struct {
	Options
	env, testEnv *modules.Env
	states       *state.Table
	chunks       []*value.Map
	disabled     []string   // globs of state functions
	gates        *value.Map // global_state_conditions
}

func newCaller(env *modules.Env, states *state.Table, o Options) *caller {
	testEnv := *env
	testEnv.Opts = env.Opts.Copy()
	testEnv.Opts.Set("test", true)
	return &caller{Options: o, env: env, testEnv: &testEnv, states: states}
}

func (c *caller) loadSettings(ctx context.Context) {
	const disabled = "state_runs_disabled"
	c.disabled = c.env.Grains.Having(ctx, disabled).Strings(disabled)
	const gates = "global_state_conditions"
	if c.gates = c.env.Opts.Map(gates); c.gates == nil { // as in Salt, a grain or the pillar may hold it
		found, _ := c.env.Funcs.Call(ctx, c.env, "config.option", []any{gates}, nil)
		c.gates, _ = found.(*value.Map)
	}
	if c.env.Opts.Bool("state_aggregate") {
		c.env.Log.Warn("state_aggregate is not supported: each state runs on its own")
	}
}

// rehearse makes the test run of a prereq's target.
func (c *caller) rehearse(ctx context.Context, low *value.Map) *outcome {
	return c.once(ctx, &state.Call{Env: c.testEnv, States: c.states, Low: low, Chunks: c.chunks, Test: true})
}

// perform runs a state, and then mod_watch if the verdict calls for it.
func (c *caller) perform(ctx context.Context, low *value.Map, v verdict, changed []string, running *value.Map) *outcome {
	call := &state.Call{Env: c.env, States: c.states, Low: low, Chunks: c.chunks, Changed: changed, Running: running}
	if c.Test || low.Bool("test") && !c.declares(ctx, low, "test") {
		call.Env, call.Test = c.testEnv, true
	}
	o := c.retrying(ctx, call)
	if v.unreacted {
		o.fields.Set("comment", o.comment()+" mod_watch was not run because requisites were skipped by another state")
	}
	if !v.react || o.changed() || o.fields.Bool("skip_watch") || ctx.Err() != nil || !c.reacts(ctx, low.Text("state")) {
		return o
	}
	call.Low = redirected(low, "mod_watch", "")
	reaction := c.retrying(ctx, call)
	reaction.calls += o.calls
	return reaction
}

func (c *caller) find(ctx context.Context, fun string) (*state.Function, error) {
	return (&state.Call{Env: c.env, States: c.states}).Find(ctx, fun)
}

// reacts reports whether a state module has a mod_watch, or should have.
func (c *caller) reacts(ctx context.Context, module string) bool {
	if reactsInSalt(module) {
		return true
	}
	_, err := c.find(ctx, module+".mod_watch")
	return err == nil
}

// declares reports whether a chunk's function takes an argument by name.
func (c *caller) declares(ctx context.Context, low *value.Map, name string) bool {
	f, err := c.find(ctx, functionOf(low))
	return err == nil && slices.ContainsFunc(f.Params, func(p module.Param) bool { return p.Name == name })
}

// once calls a state function under the chunk's conditions, user and umask.
func (c *caller) once(ctx context.Context, call *state.Call) (o *outcome) {
	low, start := call.Low, time.Now()
	if faults := c.faults(ctx, low); faults != nil {
		return failure(low, strings.Join(faults, "\n")+"\n")
	}
	defer func() {
		if p := recover(); p != nil {
			c.env.Log.Error("A state panicked", "id", loggedID(low), "stack", string(debug.Stack()))
			o = failure(low, fmt.Sprint("An exception occurred in this state: ", p)).stamp(low, start)
		}
	}()
	c.env.Log.Info("Running state", "id", loggedID(low), "function", functionOf(low))
	if user := low.Get("runas"); value.Truthy(user) {
		ctx = modules.WithRunas(ctx, value.Str(user))
	}
	if mask, set, _ := umaskOf(low); set {
		ctx = hostfile.WithUmask(ctx, mask)
	}
	checks := checker{env: call.Env, low: low}
	o, err := checks.before(ctx)
	if o == nil && err == nil {
		o, err = c.invoke(ctx, call)
	}
	if err == nil && low.Get("check_cmd") != nil && !c.declares(ctx, low, "check_cmd") {
		err = checks.after(ctx, o)
	}
	if err != nil {
		if o == nil {
			o = failure(low, "")
		}
		o.fields.Update(value.NewMap("result", false, "comment", err.Error()))
	}
	o.warn(append(checks.warnings, unheeded(low)...))
	return o.stamp(low, start)
}

func (c *caller) invoke(ctx context.Context, call *state.Call) (*outcome, error) {
	name := call.Low.Get("name")
	if c.Mock {
		return outcomeOf(name, state.Result{Comment: "Not called, mocked"}), nil
	}
	if open, err := c.gateOpen(ctx, call.Low); err != nil || !open {
		return outcomeOf(name, state.Result{Outcome: state.Pending, Comment: "Failed to meet global state conditions. State not called."}), err
	}
	args, err := fillSlots(ctx, call.Env, call.Low)
	if err != nil {
		return nil, err
	}
	return outcomeOf(args.Get("name"), call.Run(ctx, functionOf(call.Low), args)), nil
}

// gateOpen reports whether the minion matches one of the global_state_conditions
// that bear on a chunk, if any do.
func (c *caller) gateOpen(ctx context.Context, low *value.Map) (bool, error) {
	open := true
	for which, targets := range c.gates.All() {
		if which != "*" && which != low.Get("state") && which != functionOf(low) {
			continue
		}
		for _, target := range listOf(targets) {
			matched, err := c.env.Funcs.Call(ctx, c.env, "match.compound", []any{target}, nil)
			if open = value.Truthy(matched); open || err != nil {
				return open, err
			}
		}
	}
	return open, nil
}

// faults returns the reasons why a chunk cannot be called at all.
func (c *caller) faults(ctx context.Context, low *value.Map) (faults []string) {
	sls, inSLS := low.Lookup("__sls__")
	if name := low.Get("name"); value.Truthy(name) && low.Text("name") == "" {
		where := ""
		if inSLS {
			where = fmt.Sprintf("in SLS '%s' ", value.Str(sls))
		}
		faults = append(faults, fmt.Sprintf("ID '%s' %sis not formed as a string, but is a %s", value.Str(name), where, value.TypeName(name)))
	}
	if _, _, err := umaskOf(low); err != nil {
		faults = append(faults, "Invalid umask: "+value.Str(low.Get("umask")))
	}
	fun := functionOf(low)
	f, absence := c.find(ctx, fun)
	known := absence == nil
	switch {
	case faults != nil:
		return faults
	case !known && inSLS:
		return []string{fmt.Sprintf("State '%s' was not found in SLS '%s'", fun, value.Str(sls)), "Reason: " + absence.Error()}
	case !known:
		return []string{fmt.Sprintf("Specified state '%s' was not found", fun)}
	}
	for _, p := range f.Params {
		if p.Required && !low.Has(p.Name) {
			faults = append(faults, fmt.Sprintf("Missing parameter %s for state %s", p.Name, fun))
		}
	}
	return faults
}

// umaskOf reads the digits as octal, even if YAML has made a number of them.
func umaskOf(low *value.Map) (mask int, set bool, err error) {
	v := low.Get("umask")
	if v == nil {
		return 0, false, nil
	}
	n, err := strconv.ParseUint(strings.TrimPrefix(value.Str(v), "0o"), 8, 12)
	return int(n & 0o777), err == nil, err
}

// unheeded warns of the arguments for the engine that had no effect.
func unheeded(low *value.Map) (warnings []string) {
	if low.Bool("aggregate") {
		warnings = append(warnings, "'aggregate' is not supported by Brine, so this state ran on its own.")
	}
	for key, v := range low.All() {
		if name, _ := key.(string); isInverted(name) && low.Text(name) != "" {
			warnings = append(warnings, fmt.Sprintf("'%s: %s' had no effect, because it is not a list.", name, v))
		}
	}
	return warnings
}
