package modules

import (
	"context"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

func eventModule() module.Module[*Env] {
	return module.New("event",
		module.Func("fire", "Put an event on the minion's own bus.", eventFire),
		module.Func("fire_master", "Put an event on the master's bus. Without a master, return False.", eventFireMaster),
		module.Func("send", "Send an event to the master or, without one, to the minion's own bus.", eventSend),
	)
}

func eventFire(ctx context.Context, env *Env, a struct {
	Data *value.Map `salt:"data,required" doc:"The event's data."`
	Tag  string     `salt:"tag,required" doc:"The event's tag."`
}) (bool, error) {
	return fireLocal(ctx, env, a.Tag, a.Data)
}

func fireLocal(ctx context.Context, env *Env, tag string, body *value.Map) (bool, error) {
	if env.FireLocal == nil {
		return false, lacks("a minion's event bus")
	}
	if tag == "" || body == nil {
		return false, module.Invalidf("An event needs a tag, and a dictionary as its data")
	}
	return true, env.FireLocal(ctx, tag, body.Clone())
}

func eventFireMaster(ctx context.Context, env *Env, a struct {
	Data any    `salt:"data,required" doc:"The event's data."`
	Tag  string `salt:"tag,required" doc:"The event's tag."`
	_    any    `salt:"preload,unsupported"`
}) (bool, error) {
	if env.Master == nil {
		env.Log.Warn("There is no master to send the event to", "tag", a.Tag)
		return false, nil
	}
	return fireMaster(ctx, env, a.Tag, a.Data)
}

func fireMaster(ctx context.Context, env *Env, tag string, body any) (bool, error) {
	if tag == "" {
		return false, module.Invalidf("An event needs a tag")
	}
	if _, err := env.Master(ctx, "_minion_event", value.NewMap("tag", tag, "data", body, "pretag", nil)); err != nil {
		return false, module.Failf("The event did not reach the master: %w", err)
	}
	return true, nil
}

func eventSend(ctx context.Context, env *Env, a struct {
	Tag         string     `salt:"tag,required" doc:"The event's tag."`
	Data        *value.Map `salt:"data" doc:"The event's data, to which other keyword arguments are added."`
	_           any        `salt:"preload,unsupported"`
	WithEnv     any        `salt:"with_env" default:"false" doc:"Add the environment, or the variables in this list."`
	WithGrains  any        `salt:"with_grains" default:"false" doc:"Add the grains, or those in this list."`
	WithPillar  any        `salt:"with_pillar" default:"false" doc:"Add the pillar, or the keys in this list."`
	WithEnvOpts bool       `salt:"with_env_opts" default:"false" doc:"Add saltenv and pillarenv."`
	anyKeywords
}) (bool, error) {
	body := value.NewMap()
	if value.Truthy(a.WithEnv) {
		body.Set("environ", subset(env.environMap(), a.WithEnv))
	}
	if value.Truthy(a.WithGrains) {
		body.Set("grains", subset(env.Grains.All(ctx), a.WithGrains))
	}
	if value.Truthy(a.WithPillar) {
		body.Set("pillar", subset(env.pillar(), a.WithPillar))
	}
	if a.WithEnvOpts {
		body.Set("saltenv", env.Opts.Get("saltenv"))
		body.Set("pillarenv", env.Opts.Get("pillarenv"))
	}
	body.Update(withJob(ctx, a.Kwargs))
	body.Update(a.Data)
	if env.Master == nil {
		return fireLocal(ctx, env, a.Tag, body)
	}
	return fireMaster(ctx, env, a.Tag, body)
}

// subset copies the entries of m that keys lists, or all if it is not a list.
func subset(m *value.Map, keys any) *value.Map {
	wanted, isList := value.Items(keys)
	part := value.NewMap()
	for key, v := range m.All() {
		if !isList || indexOf(wanted, key) >= 0 {
			part.Set(key, value.Clone(v))
		}
	}
	return part
}
