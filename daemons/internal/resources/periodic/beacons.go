package periodic

import (
	"context"
	"fmt"
	"slices"

	"github.com/brine/brine/daemons/internal/beacon"
	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/schedule"
	"github.com/brine/brine/framing/value"
)

func beaconsModule() module.Module[*modules.Env] {
	return module.New("beacons",
		module.Func("list", "Return the configured beacons.", listBeacons),
		module.Func("list_available", "Return the kinds of beacon.", listAvailable),
		changer("add", "Start a beacon.", addBeacon),
		changer("modify", "Replace a beacon's configuration.", modifyBeacon),
		changer("delete", "Stop a beacon and forget it.", deleteBeacon),
		changer("save", "Write the beacons that are not the pillar's to beacons.conf in minion.d.", saveBeacons),
		changer("enable", "Let the beacons run.", enabling().beacons),
		changer("disable", "Keep all beacons from running.", disabling().beacons),
		changer("enable_beacon", "Let a beacon run.", enabling().beacon),
		changer("disable_beacon", "Keep a beacon from running.", disabling().beacon),
		changer("reset", "Forget every beacon that is not the pillar's.", resetBeacons),
	)
}

type beaconAccess struct {
	Timeout any `salt:"timeout,keyword" doc:"Has no effect, since the minion answers at once."`
}

func (beaconAccess) open(ctx context.Context, env *modules.Env) (*store, error) {
	return store{env: env, part: Beacons}.open(ctx)
}

type beaconsArgs struct {
	Test bool `salt:"test,keyword" default:"false" doc:"Only say what would be done."`
	beaconAccess
}

type beaconArgs struct {
	Name string `salt:"name,required" doc:"The beacon's name."`
	beaconsArgs
}

type beaconData struct {
	Name string `salt:"name,required" doc:"The beacon's name, which is also its kind unless it has a beacon_module."`
	Data any    `salt:"beacon_data,required" doc:"The configuration, as a list of dictionaries."`
	beaconsArgs
}

func listBeacons(ctx context.Context, env *modules.Env, a struct {
	ReturnYAML    bool `salt:"return_yaml" default:"true" doc:"Return YAML text."`
	IncludePillar bool `salt:"include_pillar" default:"true" doc:"Include the pillar's beacons."`
	IncludeOpts   bool `salt:"include_opts" default:"true" doc:"Include the others."`
	beaconAccess
}) (any, error) {
	s, err := a.open(ctx, env)
	if err != nil {
		return nil, err
	}
	if !a.IncludePillar {
		s.pillar = nil
	}
	if !a.IncludeOpts {
		s.own = nil
	}
	if a.ReturnYAML {
		return dump(Beacons, schedule.Merge(s.own, s.pillar))
	}
	return schedule.Merge(s.own, s.pillar), nil
}

func forbidden(env *modules.Env) []string {
	if one := env.Opts.Text("disable_beacons"); one != "" {
		return []string{one}
	}
	return env.Opts.Strings("disable_beacons")
}

func listAvailable(_ context.Context, env *modules.Env, a struct {
	ReturnYAML bool `salt:"return_yaml" default:"true" doc:"Return YAML text."`
	beaconAccess
}) (any, error) {
	if a.ReturnYAML {
		return dump(Beacons, beacon.Available(forbidden(env)))
	}
	return beacon.Available(forbidden(env)), nil
}

func addBeacon(ctx context.Context, s *store, a beaconData) outcome {
	switch kind, err := beacon.Kind(a.Name, a.Data), beacon.Check(a.Name, a.Data, forbidden(s.env)); {
	case a.Name == "" || a.Name == "enabled":
		return plain(false, fmt.Sprintf("A beacon cannot be called %q.", a.Name))
	case s.all.Has(a.Name):
		return plain(true, fmt.Sprintf("Beacon %s is already configured.", a.Name))
	case !slices.Contains(beacon.Available(forbidden(s.env)), kind):
		return plain(false, `Beacon "`+kind+`" is not available.`)
	case err != nil:
		return plain(false, fmt.Sprintf("Beacon %s configuration invalid, not adding.\n%v", a.Name, err))
	case a.Test:
		return plain(true, fmt.Sprintf("Beacon: %s would be added.", a.Name))
	}
	return plain(true, fmt.Sprintf("Added beacon: %s.", a.Name)).unless(s.put(ctx, a.Name, a.Data), fmt.Sprintf("Failed to add beacon %s.", a.Name))
}

func inPillar(verb, name string) outcome {
	return plain(false, fmt.Sprintf("Cannot %s beacon item %s, it is configured in pillar.", verb, name))
}

func modifyBeacon(ctx context.Context, s *store, a beaconData) outcome {
	old, known := s.all.Lookup(a.Name)
	switch err := beacon.Check(a.Name, a.Data, forbidden(s.env)); {
	case !known:
		return plain(true, fmt.Sprintf("Beacon %s is not configured.", a.Name))
	case err != nil:
		return plain(false, fmt.Sprintf("Beacon %s configuration invalid, not modifying.\n%v", a.Name, err))
	case value.Equal(old, a.Data):
		return plain(true, fmt.Sprintf("Job %s in correct state", a.Name))
	case s.pillarOnly(a.Name):
		return inPillar("modify", a.Name)
	case a.Test:
		return plain(true, fmt.Sprintf("Beacon: %s would be modified.", a.Name))
	}
	return outcome{true, fmt.Sprintf("Modified beacon: %s.", a.Name), beaconDiff(old, a.Data)}.
		unless(s.put(ctx, a.Name, a.Data), fmt.Sprintf("Failed to modify beacon %s.", a.Name))
}

func beaconDiff(before, after any) *value.Map {
	lines := func(config any) (lines []string) {
		for key, v := range beacon.Options(config).All() {
			lines = append(lines, value.Str(key)+":"+value.Str(v)+"\n")
		}
		return lines
	}
	return value.NewMap("diff", hostfile.Diff(lines(before), lines(after), "", ""))
}

func deleteBeacon(ctx context.Context, s *store, a beaconArgs) outcome {
	switch {
	case s.pillarOnly(a.Name):
		return inPillar("delete", a.Name)
	case a.Test:
		return plain(true, fmt.Sprintf("Beacon: %s would be deleted.", a.Name))
	}
	return plain(true, fmt.Sprintf("Deleted beacon: %s.", a.Name)).unless(s.remove(ctx, a.Name), fmt.Sprintf("Failed to delete beacon %s.", a.Name))
}

func saveBeacons(ctx context.Context, s *store, a beaconsArgs) outcome {
	if a.Test {
		return plain(true, "Beacons would be saved.")
	}
	path, err := Save(ctx, s.env, Beacons, schedule.Merge(s.own, nil))
	return plain(true, "Beacons saved to "+path+".").unless(err, "Unable to write to beacons file.")
}

func resetBeacons(ctx context.Context, s *store, a beaconsArgs) outcome {
	if a.Test {
		return plain(true, "Beacons would be reset.")
	}
	return plain(true, "Beacon configuration reset.").unless(s.change(ctx, nil, s.own.Keys()...), "Failed to reset beacons.")
}

func (t toggle) beacons(ctx context.Context, s *store, a beaconsArgs) outcome {
	if a.Test {
		return plain(true, "Beacons would be "+t.past+".")
	}
	return plain(true, t.done+" beacons on minion.").unless(s.change(ctx, value.NewMap("enabled", t.on)), "Failed to "+t.verb+" beacons on minion.")
}

func (t toggle) beacon(ctx context.Context, s *store, a beaconArgs) outcome {
	switch {
	case a.Test:
		return plain(true, fmt.Sprintf("Beacon %s would be %s.", a.Name, t.past))
	case !s.all.Has(a.Name) || a.Name == "enabled":
		return plain(false, fmt.Sprintf("Beacon %s is not currently configured.", a.Name))
	case s.pillarOnly(a.Name):
		return inPillar(t.verb, a.Name)
	}
	return plain(true, fmt.Sprintf("%s beacon %s on minion.", t.done, a.Name)).
		unless(s.put(ctx, a.Name, withEnabled(s.all.Get(a.Name), t.on)), fmt.Sprintf("Failed to %s beacon %s on minion.", t.verb, a.Name))
}

// withEnabled sets a beacon's switch, in place if it has one.
func withEnabled(config any, on bool) any {
	items, isList := value.Items(config)
	if !isList {
		return schedule.Merge(value.NewMap("enabled", on), beacon.Options(config))
	}
	for _, item := range slices.Backward(items) {
		if m, _ := item.(*value.Map); m.Has("enabled") {
			m.Set("enabled", on)
			return config
		}
	}
	return value.NewList(append(items, value.NewMap("enabled", on))...)
}
