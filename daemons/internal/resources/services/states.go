package services

import (
	"context"
	"fmt"
	"time"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

func (h host) states() []state.Module {
	return []state.Module{state.NewModule("service",
		h.state("running", "Ensure that a service runs.", func(ctx context.Context, t task) (state.Plan, error) { return t.planRun(ctx, true) }),
		h.state("dead", "Ensure that a service does not run.", func(ctx context.Context, t task) (state.Plan, error) { return t.planRun(ctx, false) }),
		h.state("enabled", "Ensure that a service starts at boot.", func(ctx context.Context, t task) (state.Plan, error) { return t.planBoot(ctx, true) }),
		h.state("disabled", "Ensure that a service does not start at boot.", func(ctx context.Context, t task) (state.Plan, error) { return t.planBoot(ctx, false) }),
		h.maskState("masked", "Ensure that a systemd unit is masked.", true),
		h.maskState("unmasked", "Ensure that a systemd unit is not masked.", false),
		state.Func("mod_watch", "Restart, reload, start or stop a service after a change in what it watches.", h.watch),
	)}
}

type stateArgs struct {
	named
	Enable      module.Opt[module.Flag] `salt:"enable" doc:"Whether it starts at boot; by default that is left alone."`
	Sig         string                  `salt:"sig,orfalse" doc:"Without systemd, a regular expression for the service's command line, used in place of its script's status."`
	InitDelay   module.Opt[any]         `salt:"init_delay" doc:"Seconds to wait after starting or stopping it."`
	Reload      bool                    `salt:"reload" default:"false" doc:"On a watched change, reload instead of restarting."`
	Force       bool                    `salt:"force" default:"false" doc:"With reload, use force-reload."`
	FullRestart bool                    `salt:"full_restart" default:"false" doc:"The same as a restart, under systemd and init scripts."`
	systemdOptions
	_ any `salt:"root,unsupported"`
	state.Lenient
}

// task is one state's work on a service.
type task struct {
	service
	stateArgs
	found status
	delay time.Duration
	test  bool
}

type planner func(context.Context, task) (state.Plan, error)

func (h host) state(name, doc string, plan planner) state.Function {
	return state.Func(name, doc, func(ctx context.Context, c *state.Call, a stateArgs) (state.Plan, error) {
		return h.plan(ctx, c, a, plan)
	})
}

// plan looks at the service and asks for a plan. If its unit file has changed,
// systemd must first read that, which is a change and so not for a test run.
func (h host) plan(ctx context.Context, c *state.Call, a stateArgs, plan planner) (state.Plan, error) {
	t, err := h.task(ctx, c, a)
	if err != nil {
		return state.Plan{}, err
	}
	if !t.found.stale || c.Test {
		return plan(ctx, t)
	}
	return state.Change("systemd would read its unit files again", nil, func(ctx context.Context) (_ state.Result, err error) {
		if t.found, err = t.current(ctx, a.Sig); err != nil {
			return state.Result{}, err
		}
		next, err := plan(ctx, t)
		if err != nil {
			return state.Result{}, err
		}
		return c.Carry(ctx, next)
	})
}

func (h host) task(ctx context.Context, c *state.Call, a stateArgs) (t task, err error) {
	if a.Unknown.Has("enabled") {
		return t, module.Invalidf(`Service %s uses non-existent option "enabled".  Perhaps "enable" option was intended?`, a.Name)
	}
	if isPattern(a.Name) {
		return t, module.Invalidf("A service state takes one service, not the pattern %q", a.Name)
	}
	var seconds module.Opt[float64]
	if err := seconds.Coerce(a.InitDelay.Value); err != nil {
		return t, module.Invalidf("init_delay %w", err)
	}
	t = task{stateArgs: a, test: c.Test, delay: time.Duration(seconds.Value * float64(time.Second))}
	if t.service, err = h.service(ctx, c.Env, a.Name); err == nil {
		t.found, err = t.look(ctx, a.Name, a.Sig)
	}
	return t, err
}

func (t task) pause(ctx context.Context) error {
	timer := time.NewTimer(t.delay)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func either[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func outcome(ok bool) state.Outcome { return either(ok, state.Succeeded, state.Failed) }

const offlineComment = "Running in OFFLINE mode. Nothing to do"

// planAbsent is the plan for a service that does not exist, which is as good as
// stopped or disabled. A test run allows for an earlier state installing it.
func (t task) planAbsent(needed bool, wouldBe string) (state.Plan, error) {
	r := state.Result{Outcome: outcome(!needed), Comment: fmt.Sprintf("The named service %s is not available", t.name)}
	if t.test && wouldBe != "disabled" {
		r.Outcome = state.Pending
		r.Comment = fmt.Sprintf("Service %s not present; if created in this state run, it would have been %s", t.name, wouldBe)
	}
	return state.Plan{Result: r}, nil
}

// planRun plans for the service to run, or not to.
func (t task) planRun(ctx context.Context, run bool) (state.Plan, error) {
	switch {
	case t.units.offline():
		return state.Done(offlineComment)
	case !t.found.available:
		return t.planAbsent(run, either(run, "started", "stopped"))
	}
	plan, err := t.planToggle(ctx, run)
	if err != nil || !run || !t.Unmask {
		return plan, err
	}
	if !t.units.booted() {
		plan.Warnings = append(plan.Warnings, "The 'unmask' argument is not supported by this platform")
		return plan, nil
	}
	return after(planMask(t.units, t.name, t.UnmaskRuntime, false), plan), nil
}

// after returns a plan that carries out first and then main.
func after(first, main state.Plan) state.Plan {
	both := main
	both.Comment += "\n" + first.Comment
	if first.Apply == nil && main.Apply == nil {
		return both
	}
	both.Apply = func(ctx context.Context) (r state.Result, err error) {
		before := first.Result
		if first.Apply != nil {
			if before, err = first.Apply(ctx); err != nil {
				return before, err
			}
		}
		if main.Apply == nil {
			r = state.Result{Comment: main.Comment, Changes: before.Changes}
		} else {
			r, err = main.Apply(ctx)
		}
		r.Comment += "\n" + before.Comment
		return r, err
	}
	return both
}

func (t task) planToggle(ctx context.Context, run bool) (state.Plan, error) {
	if t.found.running != run {
		comment := fmt.Sprintf("Service %s is set to %s", t.name, either(run, "start", "be killed"))
		return state.Change(comment, nil, func(ctx context.Context) (state.Result, error) { return t.toggle(ctx, run) })
	}
	if t.Enable.Set {
		if plan, err := t.planBoot(ctx, bool(t.Enable.Value)); err != nil || plan.Apply != nil {
			return plan, err
		}
	}
	return state.Done(fmt.Sprintf("The service %s is already %s", t.name, either(run, "running", "dead")))
}

// toggle starts or stops the service, and then sees to enable.
func (t task) toggle(ctx context.Context, run bool) (r state.Result, err error) {
	running, err := t.switchTo(ctx, run)
	if err != nil {
		return r, err
	}
	if running == run {
		r.Comment = fmt.Sprintf(either(run, "Started service %s", "Service %s was killed"), t.name)
		r.Changes = value.NewMap(t.name, running)
	} else {
		r.Outcome, r.Comment = state.Failed, fmt.Sprintf("Service %s failed to %s", t.name, either(run, "start", "die"))
	}
	if t.Enable.Set {
		boot, err := t.setBoot(ctx, bool(t.Enable.Value), either(running, isRunning, isDead))
		if err != nil {
			return r, err
		}
		r.Outcome, r.Comment = max(r.Outcome, boot.Outcome), boot.Comment
		r.Changes = either(boot.Changes != nil, boot.Changes, r.Changes)
	}
	if run && t.delay > 0 {
		r.Comment += fmt.Sprintf("\nDelayed return for %s seconds", value.Str(t.InitDelay.Value))
	}
	return r, nil
}

// switchTo starts or stops the service, and reports whether it then runs.
func (t task) switchTo(ctx context.Context, run bool) (bool, error) {
	if ok, err := t.do(ctx, either(run, "start", "stop"), t.systemdOptions); !ok {
		return !run, err
	}
	if err := t.pause(ctx); err != nil {
		return false, err
	}
	if _, queues := t.manager.(systemd); queues && t.NoBlock.Value && t.delay == 0 {
		return run, nil // it is too soon to look
	}
	st, err := t.look(ctx, t.name, t.Sig)
	return st.running, err
}
