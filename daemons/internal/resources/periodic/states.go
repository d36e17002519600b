package periodic

import (
	"context"
	"fmt"

	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

func scheduleStates() state.Module {
	return state.NewModule("schedule",
		state.Func("present", "Make sure that a job is in the schedule, with this entry.", jobPresent),
		state.Func("absent", "Make sure that a job is not in the schedule.", jobState(deleteJob, "Removed", true)),
		state.Func("enabled", "Make sure that a scheduled job is enabled.", jobState(enabling().job, "Enabled", false)),
		state.Func("disabled", "Make sure that a scheduled job is disabled.", jobState(disabling().job, "Disabled", false)),
	)
}

func (o outcome) result() state.Result {
	r := state.Result{Comment: value.Str(o.comment), Changes: o.changes}
	if !o.ok {
		r.Outcome = state.Failed
	}
	return r
}

// planOf returns the plan to call act, whose comment on success becomes done. As
// in Salt, a test run of these states succeeds, and only its comment tells.
func planOf(ctx context.Context, c *state.Call, done string, act func(ctx context.Context, test bool) outcome) state.Plan {
	if foreseen := act(ctx, true); c.Test || !foreseen.ok {
		return state.Plan{Result: foreseen.result()}
	}
	return state.Plan{Apply: func(ctx context.Context) (state.Result, error) {
		o := act(ctx, false)
		if o.ok {
			o.comment = done
		}
		return o.result(), nil
	}}
}

func jobPresent(ctx context.Context, c *state.Call, a struct {
	Name string `salt:"name,required" doc:"The job's name."`
	scheduleAccess
	itemFields
}) (plan state.Plan, err error) {
	s, err := a.open(ctx, c.Env)
	if err != nil {
		return plan, err
	}
	rest := strays(a.Fields)
	for key := range rest.All() {
		a.Fields.Delete(key)
	}
	act, done, old := modifyJob, "Modifying job %s in schedule", s.job(a.Name)
	if old == nil {
		act, done = addJob, "Adding new job %s to schedule"
	}
	if item, _ := buildItem(a.Name, a.Fields); old != nil && item != nil && value.Equal(item, old) {
		plan.Comment = fmt.Sprintf("Job %s in correct state", a.Name)
	} else {
		plan = planOf(ctx, c, fmt.Sprintf(done, a.Name), func(ctx context.Context, test bool) outcome {
			return act(ctx, s, itemArgs{jobArgs{a.Name, scheduleArgs{Test: test}}, a.itemFields})
		})
	}
	if old == nil && plan.Outcome != state.Failed {
		plan.Changes = value.NewMap(a.Name, "added")
	}
	if rest.Len() > 0 {
		plan.Warnings = []string{fmt.Sprintf("A scheduled job has no use for %s, which had no effect.", value.Repr(value.NewList(rest.Keys()...)))}
	}
	return plan, nil
}

type jobStateArgs struct {
	Name string `salt:"name,required" doc:"The job's name."`
	scheduleAccess
	state.Lenient
}

// jobState makes a state of a function that acts on a job, if there is one.
func jobState(act func(context.Context, *store, jobArgs) outcome, done string, withChanges bool) func(context.Context, *state.Call, jobStateArgs) (state.Plan, error) {
	return func(ctx context.Context, c *state.Call, a jobStateArgs) (state.Plan, error) {
		s, err := a.open(ctx, c.Env)
		if err != nil {
			return state.Plan{}, err
		}
		if s.job(a.Name) == nil {
			return state.Done(fmt.Sprintf("Job %s not present in schedule", a.Name))
		}
		return planOf(ctx, c, fmt.Sprintf("%s job %s from schedule", done, a.Name), func(ctx context.Context, test bool) outcome {
			o := act(ctx, s, jobArgs{a.Name, scheduleArgs{Test: test}})
			if !withChanges {
				o.changes = nil
			}
			return o
		}), nil
	}
}
