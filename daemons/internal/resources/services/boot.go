package services

import (
	"context"
	"fmt"

	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// condition is how a comment on enabling or disabling a service goes on.
type condition string

const (
	isRunning   condition = "is running"
	isDead      condition = "is dead"
	isUntouched condition = "is in the desired state"
)

func (t task) bootComment(has string, enable bool, now condition) string {
	return fmt.Sprintf("Service %s %s %s, and %s", t.name, has, either(enable, "enabled", "disabled"), now)
}

// planBoot plans for the service to start at boot, or not to.
func (t task) planBoot(ctx context.Context, enable bool) (state.Plan, error) {
	word := either(enable, "enabled", "disabled")
	if !t.found.available {
		return t.planAbsent(enable, word)
	}
	if enabled, err := t.enabled(ctx, t.name); err != nil {
		return state.Plan{}, err
	} else if enabled == enable {
		return state.Done(t.bootComment("is already", enable, isUntouched))
	}
	return state.Change(fmt.Sprintf("Service %s set to be %s", t.name, word), nil, func(ctx context.Context) (state.Result, error) {
		return t.setBoot(ctx, enable, isUntouched)
	})
}

func (t task) setBoot(ctx context.Context, enable bool, now condition) (state.Result, error) {
	if enabled, err := t.enabled(ctx, t.name); err != nil || enabled == enable {
		return state.Result{Comment: t.bootComment("is already", enable, now)}, err
	}
	if ok, err := t.do(ctx, either(enable, "enable", "disable"), t.systemdOptions); !ok {
		return state.Result{Outcome: state.Failed, Comment: t.bootFailure(enable, now, err)}, nil
	}
	r := state.Result{Comment: t.bootComment("has been", enable, now)}
	enabled, err := t.enabled(ctx, t.name)
	if err == nil && enabled == enable { // a static unit stays as it is
		r.Changes = value.NewMap(t.name, true)
	}
	return r, err
}

func (t task) bootFailure(enable bool, now condition, cause error) string {
	comment := fmt.Sprintf("Failed when setting service %s to %s at boot, ", t.name, either(enable, "start", "not start"))
	switch now {
	case isRunning:
		comment += either(enable, "but the service is running", "and is running")
	case isDead:
		comment += "and the service is dead"
	default:
		comment += "but the service was already running"
	}
	if cause != nil {
		comment += ". Additional information follows:\n\n" + cause.Error()
	}
	return comment
}

func (h host) maskState(name, doc string, mask bool) state.Function {
	return state.Func(name, doc, func(ctx context.Context, c *state.Call, a maskArgs) (state.Plan, error) {
		m, err := h.masker(ctx, c.Env, a.Name)
		if err != nil {
			return state.Plan{}, err
		}
		return planMask(m, a.Name, a.Runtime, mask), nil
	})
}

func planMask(m systemd, name string, runtime, mask bool) state.Plan {
	kind := either(runtime, "runtime ", "")
	result := func(verb string, changes *value.Map) state.Result {
		return state.Result{Changes: changes, Comment: fmt.Sprintf("Service %s %s %s%s", name, verb, kind, either(mask, "masked", "unmasked"))}
	}
	if m.masked(name, runtime) == mask {
		return state.Plan{Result: result(either(mask, "is already", "was already"), nil)}
	}
	changes := value.NewMap(kind+"masked", value.NewMap("old", !mask, "new", mask))
	return state.Plan{Result: result("would be", changes), Apply: func(ctx context.Context) (state.Result, error) {
		if err := m.setMask(ctx, name, runtime, mask); err != nil {
			return state.Result{}, err
		}
		return result("was", changes), nil
	}}
}
