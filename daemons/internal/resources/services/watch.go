package services

import (
	"context"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type watchArgs struct {
	stateArgs
	Sfun string `salt:"sfun" doc:"The function of the watching state."`
}

func (h host) watch(ctx context.Context, c *state.Call, a watchArgs) (state.Plan, error) {
	if a.Sfun != "running" && a.Sfun != "dead" {
		return state.Plan{}, module.Failf("Unable to trigger watch for service.%s", a.Sfun)
	}
	return h.plan(ctx, c, a.stateArgs, func(_ context.Context, t task) (state.Plan, error) {
		switch _, isSystemd := t.manager.(systemd); {
		case isSystemd && h.offline():
			return state.Done(offlineComment)
		case a.Sfun == "dead" && !t.found.running:
			return state.Done("Service is already stopped")
		case a.Sfun == "dead":
			return t.planReaction("stop", "stop", "stopped")
		case !t.found.running:
			return t.planReaction("start", "start", "started")
		case t.Reload && t.Force:
			return t.planReaction("force-reload", "forcefully reload", "forcefully reloaded")
		case t.Reload:
			return t.planReaction("reload", "reload", "reloaded")
		}
		return t.planReaction("restart", "restart", "restarted")
	})
}

func (t task) planReaction(verb, words, done string) (state.Plan, error) {
	return state.Change("Service is set to be "+done, nil, func(ctx context.Context) (state.Result, error) {
		if verb == "start" { // a service that only seems dead may have left a process or a lock
			if _, err := t.do(ctx, "stop", systemdOptions{}); err != nil {
				return state.Result{}, err
			}
		}
		ok, err := t.do(ctx, verb, t.systemdOptions)
		if err != nil {
			return state.Result{}, err
		}
		comment := either(ok, "Service "+done, "Failed to "+words+" the service")
		return state.Result{Outcome: outcome(ok), Comment: comment, Changes: value.NewMap(t.name, ok)}, t.pause(ctx)
	})
}
