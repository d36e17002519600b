package periodic

import (
	"context"
	"fmt"
	"slices"

	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

func beaconStates() state.Module {
	return state.NewModule("beacon",
		state.Func("present", "Make sure that a beacon runs, with this configuration.", beaconPresent),
		state.Func("absent", "Make sure that a beacon is not configured.", beaconAbsent),
		state.Func("enabled", "Make sure that a beacon is enabled.", beaconSwitch(enabling(), "Enabled %s from beacons", "%s not a configured beacon")),
		state.Func("disabled", "Make sure that a beacon is disabled.", beaconSwitch(disabling(), "Disabled beacon %s.", "Job %s is not configured.")),
	)
}

type savedBeacon struct {
	Name string `salt:"name,required" doc:"The beacon's name, which is also its kind unless it has a beacon_module."`
	Save bool   `salt:"save" default:"false" doc:"Also write the beacons to beacons.conf in minion.d."`
}

type presentBeacon struct {
	savedBeacon
	Options *value.Map `salt:"kwargs,kwargs" doc:"The beacon's configuration."`
}

func beaconPresent(ctx context.Context, c *state.Call, a presentBeacon) (plan state.Plan, err error) {
	s, err := beaconAccess{}.open(ctx, c.Env)
	if err != nil {
		return plan, err
	}
	config := value.NewList()
	for key, v := range a.Options.All() {
		config.Append(value.NewMap(key, v))
	}
	act, done := addBeacon, "Adding %s to beacons"
	if old, known := s.all.Lookup(a.Name); value.Equal(old, config) {
		return a.thenSave(c, state.Plan{Result: state.Result{Comment: fmt.Sprintf("Job %s in correct state", a.Name)}}), nil
	} else if known {
		act, done = modifyBeacon, "Modifying %s in beacons"
	}
	return a.thenSave(c, planOf(ctx, c, fmt.Sprintf(done, a.Name), func(ctx context.Context, test bool) outcome {
		return act(ctx, s, beaconData{a.Name, config, beaconsArgs{Test: test}})
	})), nil
}

func beaconAbsent(ctx context.Context, c *state.Call, a struct {
	savedBeacon
	state.Lenient
}) (state.Plan, error) {
	plan, err := planOnBeacon(ctx, c, a.Name, deleteBeacon, "Removed %s from beacons", "%s not configured in beacons")
	return a.thenSave(c, plan), err
}

// thenSave adds the saving of the beacons to a plan, if that was asked for.
func (a savedBeacon) thenSave(c *state.Call, plan state.Plan) state.Plan {
	if !a.Save || plan.Outcome == state.Failed {
		return plan
	}
	if c.Test {
		plan.Comment += fmt.Sprintf("\nBeacon %s would be saved", a.Name)
		return plan
	}
	return state.Plan{Apply: func(ctx context.Context) (state.Result, error) {
		r, err := c.Carry(ctx, plan)
		if err != nil || r.Outcome == state.Failed {
			return r, err
		}
		s, err := beaconAccess{}.open(ctx, c.Env)
		if err == nil {
			_, err = Save(ctx, c.Env, Beacons, s.own)
		}
		r.Comment += fmt.Sprintf("\nBeacon %s saved", a.Name)
		return r, err
	}}
}

type switchedBeacon struct {
	Name string `salt:"name,required" doc:"The beacon's name."`
	state.Lenient
}

func beaconSwitch(t toggle, done, missing string) func(context.Context, *state.Call, switchedBeacon) (state.Plan, error) {
	return func(ctx context.Context, c *state.Call, a switchedBeacon) (state.Plan, error) {
		return planOnBeacon(ctx, c, a.Name, t.beacon, done, missing)
	}
}

// planOnBeacon plans to act on a beacon, if there is one. The comments take its name.
func planOnBeacon(ctx context.Context, c *state.Call, name string, act func(context.Context, *store, beaconArgs) outcome, done, missing string) (state.Plan, error) {
	s, err := beaconAccess{}.open(ctx, c.Env)
	if err != nil {
		return state.Plan{}, err
	}
	if !s.all.Has(name) {
		return state.Done(fmt.Sprintf(missing, name))
	}
	return planOf(ctx, c, fmt.Sprintf(done, name), func(ctx context.Context, test bool) outcome {
		return act(ctx, s, beaconArgs{name, beaconsArgs{Test: test}})
	}), nil
}

type hookArgs struct {
	Name   string     `salt:"name,required" doc:"What to watch."`
	Sfun   string     `salt:"sfun,keyword" doc:"The function of the state that asks."`
	Beacon bool       `salt:"beacon,keyword" default:"false" doc:"Whether to add a beacon."`
	Data   *value.Map `salt:"beacon_data,keyword" doc:"The beacon's options."`
	Rest   *value.Map `salt:"kwargs,kwargs"`
}

// options returns the defaults, each replaced by what beacon_data has for it.
func (a hookArgs) options(defaults ...any) *value.Map {
	options := value.NewMap(defaults...)
	for _, key := range options.Keys() {
		if v, ok := a.Data.Lookup(key); ok {
			options.Set(key, v)
		}
	}
	return options
}

// beaconHooks answer "beacon: True" in the states of other modules.
func beaconHooks() []state.Module {
	return []state.Module{
		beaconHook("file", "inotify", []string{"managed", "directory"}, func(a hookArgs) *value.Map {
			watch := a.options("mask", []string{"create", "delete", "modify"})
			if a.Sfun == "directory" {
				watch.Update(a.options("auto_add", true, "recurse", true, "exclude", value.NewList()))
			}
			options := value.NewMap("files", value.NewMap(a.Name, watch))
			options.Update(a.options("interval", 60, "coalesce", false))
			return options
		}),
		beaconHook("service", "service", []string{"running", "dead"}, func(a hookArgs) *value.Map {
			options := value.NewMap("services", value.NewMap(a.Name, a.options("onchangeonly", true, "delay", 0, "emitatstartup", false, "uncleanshutdown", nil)))
			options.Update(a.options("interval", 60))
			return options
		}),
	}
}

func beaconHook(module, kind string, funs []string, configure func(hookArgs) *value.Map) state.Module {
	return state.NewModule(module, state.Func("mod_beacon", "Add a beacon that watches what a state manages.", func(ctx context.Context, c *state.Call, a hookArgs) (state.Plan, error) {
		if !slices.Contains(funs, a.Sfun) {
			return state.Plan{}, fmt.Errorf("%s.%s does not work with the beacon state function", module, a.Sfun)
		}
		if !a.Beacon {
			return state.Done("Not adding beacon.")
		}
		options := configure(a)
		options.Set("beacon_module", kind)
		return beaconPresent(ctx, c, presentBeacon{savedBeacon{Name: "beacon_" + kind + "_" + a.Name}, options})
	}))
}
