package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/wheel"
	"github.com/brine/brine/framing/value"
)

type masterStepArgs struct {
	Name   string     `salt:"name,required" doc:"The function."`
	Arg    []any      `salt:"arg" doc:"Its positional arguments."`
	Kwarg  *value.Map `salt:"kwarg" doc:"Its keyword arguments, which may also be given beside name."`
	Kwargs *value.Map `salt:"kwargs,kwargs"`
}

func (a masterStepArgs) keywords() *value.Map {
	all := value.NewMap()
	all.Update(a.Kwarg)
	all.Update(a.Kwargs)
	return all
}

func (env *Env) planRunnerStep(user string) func(context.Context, *state.Call, masterStepArgs) (state.Plan, error) {
	return func(ctx context.Context, c *state.Call, a masterStepArgs) (state.Plan, error) {
		kwargs := a.keywords()
		if f, err := env.Funcs.Find(ctx, env, a.Name); err == nil && !kwargs.Has("saltenv") {
			if at := slices.IndexFunc(f.Params, func(p module.Param) bool { return p.Name == "saltenv" && !p.Unsupported }); at >= len(a.Arg) {
				kwargs.Set("saltenv", c.Saltenv())
			}
		}
		return state.Change(fmt.Sprintf("Runner function '%s' would be executed.", a.Name), nil, func(ctx context.Context) (state.Result, error) {
			env.announceStep(ctx, c, value.NewMap("type", "runner", "name", a.Name, "args", a.Arg, "kwargs", kwargs))
			job := env.Run(ctx, Call{Fun: a.Name, Args: a.Arg, Kwargs: kwargs, User: user})
			return masterStepResult("Runner", a.Name, job, job.Get("return")), nil
		})
	}
}

// planWheelStep asks the master, which alone may change its keys while it runs.
func (env *Env) planWheelStep(_ context.Context, c *state.Call, a masterStepArgs) (state.Plan, error) {
	return state.Change(fmt.Sprintf("Wheel function '%s' would be executed.", a.Name), nil, func(ctx context.Context) (state.Result, error) {
		kwargs := a.keywords()
		env.announceStep(ctx, c, value.NewMap("type", "wheel", "name", a.Name, "args", wheel.PublicArgs(a.Name, a.Arg, kwargs)))
		low := kwargs.Copy()
		low.Update(value.NewMap("fun", a.Name, "arg", a.Arg))
		reply, err := env.Client.Wheel(ctx, low)
		if err != nil {
			return state.Result{}, err
		}
		job := reply.Map("data")
		return masterStepResult("Wheel", a.Name, job, wheel.PublicReturn(a.Name, job.Get("return"))), nil // the result is stored and announced
	})
}

func masterStepResult(kind, name string, job *value.Map, returned any) state.Result {
	r := state.Result{Changes: value.NewMap("return", returned), Extra: value.NewMap("__jid__", job.Get("jid"))}
	verb := "executed"
	if m, _ := returned.(*value.Map); m.Has("Error") || !job.Bool("success") {
		r.Outcome, verb = state.Failed, "failed"
	}
	r.Comment = fmt.Sprintf("%s function '%s' %s.", kind, name, verb)
	return r
}

type waitStepArgs struct {
	Name    string  `salt:"name,required" doc:"A glob for the events' tags."`
	IDs     []any   `salt:"id_list,required" doc:"The values to wait for."`
	EventID string  `salt:"event_id" default:"id" doc:"The key in an event's data that holds one, or a list of them."`
	Timeout float64 `salt:"timeout" default:"300" doc:"Seconds to wait."`
	_       any     `salt:"node,unsupported" default:"master"`
}

func (env *Env) planWaitStep(_ context.Context, _ *state.Call, a waitStepArgs) (state.Plan, error) {
	return state.Change(fmt.Sprintf("Orchestration would wait for event '%s'", a.Name), nil, func(ctx context.Context) (r state.Result, err error) {
		began, late := time.Now(), module.Failf("Timeout value reached.")
		ctx, cancel := context.WithTimeoutCause(ctx, client.Seconds(a.Timeout), late)
		defer cancel()
		seen, err := env.awaitEvents(ctx, a)
		if len(seen) > 0 {
			r.Changes = value.NewMap("minions_seen", seen)
		}
		if err != nil && errors.Is(context.Cause(ctx), late) {
			err = late
		}
		r.Comment = fmt.Sprintf("All events seen in %v seconds.", time.Since(began).Seconds())
		return r, err
	})
}

func (env *Env) awaitEvents(ctx context.Context, a waitStepArgs) (seen []any, err error) {
	listener, err := env.Client.Listen(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", client.ErrUnreachable, err)
	}
	defer listener.Close()
	for awaited := a.IDs; len(awaited) > 0; {
		packed, err := listener.Next(ctx)
		if err != nil {
			return seen, err
		}
		if !pyre.Glob(a.Name, packed.Tag) {
			continue
		}
		e, err := packed.Decode()
		if err != nil {
			continue // one sender's odd event does not end the wait
		}
		holder := e.Data
		if holder.Get(a.EventID) == nil {
			holder = holder.Map("data")
		}
		ids, isList := value.Items(holder.Get(a.EventID))
		if !isList {
			ids = []any{holder.Get(a.EventID)}
		}
		for _, id := range ids {
			if i := slices.IndexFunc(awaited, func(want any) bool { return value.Equal(want, id) }); i >= 0 {
				seen, awaited = append(seen, id), slices.Delete(awaited, i, i+1)
			}
		}
	}
	return seen, nil
}
