package python

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

func planRemoved(ctx context.Context, c *state.Call, a struct {
	Name         string    `salt:"name,required" doc:"The package's name."`
	Requirements commaList `salt:"requirements" doc:"Files that list packages to remove along with it."`
	place
	generalOptions
	noTerminal
}) (state.Plan, error) {
	var versions map[string]string
	p, err := a.pip(c.Env, nil)
	if err == nil {
		versions, err = p.installed(ctx)
	}
	if err != nil {
		return state.Plan{}, module.Failf("Error uninstalling '%s': %w", a.Name, err)
	}
	if versions[normalize(a.Name)] == "" {
		return state.Done("Package is not installed.")
	}
	return state.Change("Package "+a.Name+" is set to be removed", nil, func(ctx context.Context) (state.Result, error) {
		out, err := p.uninstall(ctx, a.generalOptions, request{packages: []string{a.Name}, files: a.Requirements, saltenv: c.Saltenv()})
		if err != nil {
			return state.Result{}, err
		}
		// Pip exits with zero though it leaves a package that is outside its environment.
		if out.Code != 0 || strings.Contains(out.Stdout, "No files were found to uninstall") {
			return state.Result{}, module.Failf("Could not remove package. %s %s", out.Stdout, out.Stderr)
		}
		return state.Result{Comment: "Package was successfully removed.", Changes: value.NewMap(a.Name, "Removed")}, nil
	})
}

func planUptodate(ctx context.Context, c *state.Call, a struct {
	Name string `salt:"name,required" doc:"Not used."`
	place
	noTerminal
}) (state.Plan, error) {
	p, err := a.pip(c.Env, nil)
	if err != nil {
		return state.Plan{}, err
	}
	behind, err := p.entries(ctx, "--outdated")
	if err != nil {
		return state.Plan{}, err
	}
	if len(behind) == 0 {
		return state.Done("System is already up-to-date.")
	}
	return state.Change("System update will be performed", nil, func(ctx context.Context) (state.Result, error) { return p.upgrade(ctx, behind) })
}

// upgrade installs the packages together, so that pip keeps them compatible.
func (p pip) upgrade(ctx context.Context, behind []entry) (state.Result, error) {
	before, err := p.installed(ctx)
	if err != nil {
		return state.Result{}, err
	}
	names := make([]string, len(behind))
	for i, e := range behind {
		names[i] = e.Name
	}
	out, err := p.install(ctx, pipOptions{Upgrade: true}, names, "")
	if err != nil {
		return state.Result{}, err
	}
	after, err := p.installed(ctx)
	changes := value.NewMap()
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if before[name] != after[name] {
			changes.Set(name, value.NewMap("old", before[name], "new", after[name]))
		}
	}
	if out.Code != 0 {
		err = errors.New("Upgrade failed. " + out.Stderr)
	}
	return state.Result{Comment: "Upgrade successful.", Changes: changes}, err
}
