package packages

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type latestArgs struct {
	Name string `salt:"name,required" doc:"The package, unless pkgs is given."`
	Pkgs pairs  `salt:"pkgs" doc:"Packages."`
	installOptions
	WatchFlags bool `salt:"watch_flags" default:"true" doc:"For Gentoo; as in Salt, it has no effect elsewhere."`
}

func planLatest(ctx context.Context, c *state.Call, m *manager, a latestArgs) (state.Plan, error) {
	refresh, named := m.refreshDue(a.Refresh), packageNames{Name: a.Name, Pkgs: a.Pkgs}
	switch {
	case len(a.Sources) > 0:
		return state.Plan{}, module.Invalidf(`The "sources" parameter is not supported.`)
	case named.none():
		return state.Done("No packages to install provided")
	}
	targets, err := m.targets(named.selection())
	if err != nil {
		return state.Plan{}, err
	}
	a.Saltenv = c.Saltenv()
	const checking = "checking the newest available version of package(s)"
	return m.afterRefresh(ctx, c, refresh, checking, func(ctx context.Context) (state.Plan, error) {
		names := slices.Sorted(slices.Values(namesOf(targets)))
		newer, err := m.newer(ctx, names)
		if err != nil {
			return state.Plan{}, stateError(checking, err)
		}
		return m.planNewer(ctx, names, newer, a.installation)
	})
}

func (m *manager) planNewer(ctx context.Context, names []string, newer map[string]string, how installation) (state.Plan, error) {
	inv, err := m.inventory(ctx)
	if err != nil {
		return state.Plan{}, err
	}
	var behind []target
	var current, labels, unknown []string
	changes := value.NewMap()
	for _, name := range names {
		switch {
		case newer[name] != "":
			behind = append(behind, target{name: name})
			changes.Set(name, oldNew(inv.installed.text(name), either(m.traits().dpkg, newer[name], "installed")))
		case inv.installed.has(name):
			current, labels = append(current, name), append(labels, fmt.Sprintf("%s (%s)", name, inv.installed.text(name)))
		default:
			unknown = append(unknown, fmt.Sprintf("No information found for '%s'.", name))
		}
	}
	switch {
	case len(unknown) > 0:
		return state.Plan{}, module.Failf("%s", strings.Join(unknown, " "))
	case len(current) == len(names) && len(names) > 10:
		return state.Done(fmt.Sprintf("All %d packages are up-to-date.", len(names)))
	case len(current) == len(names) && len(names) > 1:
		return state.Done(fmt.Sprintf("All packages are up-to-date (%s).", commas(names)))
	case len(current) == len(names):
		return state.Done(fmt.Sprintf("Package %s is already up-to-date", names[0]))
	}
	comment := "The following packages would be installed/upgraded: " + commas(namesOf(behind)) + upToDate("\n", "are", labels)
	return state.Change(comment, changes, func(ctx context.Context) (state.Result, error) {
		changes, err := m.installAll(ctx, behind, how)
		if err != nil {
			return state.Result{Changes: changes}, stateError(installing, err)
		}
		r := judgeUpgrades(namesOf(behind), newer, changes)
		r.Comment += upToDate(" ", "were", current)
		return r, nil
	})
}

func upToDate(separator, verb string, labels []string) string {
	switch {
	case len(labels) == 0:
		return ""
	case len(labels) > 10:
		return fmt.Sprintf("%s%d packages %s already up-to-date", separator, len(labels), verb)
	}
	return fmt.Sprintf("%sThe following packages %s already up-to-date: %s", separator, verb, commas(labels))
}

func judgeUpgrades(names []string, expected map[string]string, changes *value.Map) state.Result {
	var done, failed, comments []string
	for _, name := range names {
		if slices.Contains(strings.Split(changes.Map(name).Text("new"), ","), expected[name]) {
			done = append(done, name)
		} else {
			failed = append(failed, name)
		}
	}
	if len(failed) > 0 {
		comments = append(comments, "The following packages failed to update: "+commas(failed))
	}
	if len(done) > 0 {
		comments = append(comments, "The following packages were successfully installed/upgraded: "+commas(done))
	}
	return state.Result{Outcome: either(len(failed) > 0, state.Failed, state.Succeeded), Comment: strings.Join(comments, " "), Changes: changes}
}

type removedArgs struct {
	packageNames
	options
	state.Lenient
}

func planRemoved(ctx context.Context, _ *state.Call, m *manager, a removedArgs) (state.Plan, error) {
	return m.planRemoval(ctx, a.packageNames, false)
}

func planPurged(ctx context.Context, _ *state.Call, m *manager, a removedArgs) (state.Plan, error) {
	return m.planRemoval(ctx, a.packageNames, true)
}

func stepNames(steps []step) []string {
	var names []string
	for _, s := range steps {
		names = append(names, s.name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (m *manager) planRemoval(ctx context.Context, named packageNames, purge bool) (state.Plan, error) {
	if named.none() { // and name is then only the state's ID
		return state.Done("All specified packages are already absent")
	}
	targets, err := m.targets(named.selection())
	if err != nil {
		return state.Plan{}, err
	}
	inv, err := m.inventory(ctx)
	if err != nil {
		return state.Plan{}, err
	}
	steps := m.removals(targets, inv, purge)
	if len(steps) == 0 && purge {
		return state.Done("None of the targeted packages are installed or partially installed")
	} else if len(steps) == 0 {
		others := slices.ContainsFunc(targets, func(t target) bool { return inv.installed.has(t.name) })
		return state.Done("All specified packages" + either(others, " (matching specified versions)", "") + " are already absent")
	}
	verb, names, changes := either(purge, "purge", "remove"), stepNames(steps), value.NewMap()
	for _, name := range names {
		changes.Set(name, oldNew("", verb+"d"))
	}
	return state.Change(fmt.Sprintf("The following packages will be %sd: %s.", verb, commas(names)), changes, func(ctx context.Context) (r state.Result, err error) {
		if r.Changes, err = m.removeAll(ctx, steps, purge); err == nil {
			inv, err = m.inventory(ctx)
		}
		if err != nil {
			return r, stateError(either(purge, "purging", "removing")+" package(s)", err)
		}
		if left := m.removals(targets, inv, purge); len(left) > 0 {
			return r, module.Failf("The following packages failed to %s: %s.", verb, commas(stepNames(left)))
		}
		r.Comment = fmt.Sprintf("All targeted packages were %sd.", verb)
		if absent := slices.DeleteFunc(namesOf(targets), func(name string) bool { return slices.Contains(names, name) }); len(absent) > 0 {
			slices.Sort(absent)
			r.Comment = fmt.Sprintf("The following packages were not installed: %s The following packages were %sd: %s.", commas(absent), verb, commas(names))
		}
		return r, nil
	})
}

type uptodateArgs struct {
	Name        string           `salt:"name,required" doc:"Has no effect."`
	Refresh     module.Flag      `salt:"refresh" default:"false" doc:"Refresh the indexes first."`
	Pkgs        []string         `salt:"pkgs" doc:"Upgrade only these packages."`
	DistUpgrade module.Opt[bool] `salt:"dist_upgrade" doc:"apt: let the upgrade add and remove packages."`
	options
	state.Lenient
}

func planUptodate(ctx context.Context, c *state.Call, m *manager, a uptodateArgs) (state.Plan, error) {
	const updating = "updating packages"
	return m.afterRefresh(ctx, c, bool(a.Refresh), updating, func(ctx context.Context) (state.Plan, error) {
		waiting, err := m.upgrades(ctx, a.DistUpgrade.Or(true))
		if err != nil {
			return state.Plan{}, module.Failf("Failed to get upgrades: %w", err)
		}
		maps.DeleteFunc(waiting, func(name, _ string) bool { return a.Pkgs != nil && !slices.Contains(a.Pkgs, name) })
		if len(waiting) == 0 {
			return state.Done("System is already up-to-date")
		}
		inv, err := m.inventory(ctx)
		if err != nil {
			return state.Plan{}, err
		}
		names, expected := slices.Sorted(maps.Keys(waiting)), value.NewMap()
		for _, name := range names {
			expected.Set(name, oldNew(inv.installed.text(name), waiting[name]))
		}
		if a.Pkgs == nil {
			names = nil
		}
		return state.Change("System update will be performed", expected, func(ctx context.Context) (state.Result, error) {
			changes, err := m.upgradeAll(ctx, names, a.DistUpgrade.Value)
			r := state.Result{Comment: "Upgrade ran successfully", Changes: changes}
			if err != nil {
				return r, stateError(updating, err)
			}
			if left := slices.DeleteFunc(names, func(name string) bool { return changes.Has(name) }); len(left) > 0 {
				return r, module.Failf("The following package(s) failed to update: %s", commas(left))
			}
			return r, nil
		})
	})
}

type watchArgs struct {
	nameArgs
	Sfun string     `salt:"sfun" doc:"The function of the watching state."`
	Rest *value.Map `salt:"kwargs,kwargs"`
}

func planWatch(ctx context.Context, c *state.Call, a watchArgs) (state.Plan, error) {
	if !slices.Contains([]string{"installed", "latest", "removed", "purged"}, a.Sfun) {
		return state.Plan{}, module.Failf("pkg.%s does not work with the watch requisite", a.Sfun)
	}
	a.Rest.Set("name", a.Name)
	return c.Plan(ctx, "pkg."+a.Sfun, a.Rest)
}
