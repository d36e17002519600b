package minionself

import (
	"context"

	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

func eventStates() state.Module {
	return state.NewModule("event",
		state.Func("send", "Send an event to the master. Further arguments are added to its data.", planSend).Alias("fire_master"),
		state.Func("wait", "Do nothing, but send the event when a watched state changes.",
			func(context.Context, *state.Call, sendArgs) (state.Plan, error) { return state.Done("") }),
		state.Func("mod_watch", "Send the event, since a watched state changed.", planSend),
	)
}

type sendArgs struct {
	Name        string     `salt:"name,required" doc:"The event's tag."`
	Data        any        `salt:"data" doc:"The event's data, a dictionary."`
	_           any        `salt:"preload,unsupported"`
	WithEnv     any        `salt:"with_env" default:"false" doc:"Add the environment, or the variables in this list."`
	WithGrains  any        `salt:"with_grains" default:"false" doc:"Add the grains, or those in this list."`
	WithPillar  any        `salt:"with_pillar" default:"false" doc:"Add the pillar, or the keys in this list."`
	ShowChanged bool       `salt:"show_changed" default:"true" doc:"Report the event as a change."`
	More        *value.Map `salt:"kwargs,kwargs"`
}

func planSend(_ context.Context, c *state.Call, a sendArgs) (state.Plan, error) {
	var changes *value.Map
	if a.ShowChanged {
		changes = value.NewMap("tag", a.Name, "data", a.Data)
	}
	return state.Change("Event would have been fired", changes, func(ctx context.Context) (state.Result, error) {
		a.More.Update(value.NewMap("data", a.Data, "with_env", a.WithEnv, "with_grains", a.WithGrains, "with_pillar", a.WithPillar))
		if _, err := c.Funcs.Call(ctx, c.Env, "event.send", []any{a.Name}, a.More); err != nil {
			return state.Result{}, err
		}
		return state.Result{Comment: "Event fired", Changes: changes}, nil
	})
}
