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

// held is the selection of a package that keeps its version.
const held = "hold"

// holdStep is the holding or release of one package.
type holdStep struct {
	name string
	hold bool
	was  string // its selection
	dpkg bool
}

func (m *manager) holdSteps(ctx context.Context, names []string, hold bool) ([]holdStep, error) {
	selected, err := m.selected(ctx)
	steps := make([]holdStep, len(names))
	for i, name := range names {
		steps[i] = holdStep{name, hold, selected[name], m.traits().dpkg}
	}
	return steps, err
}

func (m *manager) selected(ctx context.Context) (map[string]string, error) {
	inv, err := m.inventory(ctx)
	if err != nil {
		return nil, err
	}
	return m.selections(ctx, inv)
}

func (s holdStep) needed() bool { return s.hold != (s.was == held) }

// becomes is the selection that the step makes.
func (s holdStep) becomes() string { return either(s.hold, held, either(s.dpkg, "install", "")) }

func (s holdStep) changes() *value.Map {
	if !s.needed() {
		return value.NewMap()
	}
	return oldNew(either[any](s.was == "" && s.dpkg, nil, s.was), s.becomes())
}

// comment says what the step did or, in a test run, would do.
func (s holdStep) comment(test bool) string {
	words := [3]string{"is already set to be held", "is set to be held", "is now being held"}
	if !s.hold && s.dpkg {
		words = [3]string{"is already set not to be held", "is set not to be held", "is no longer being held"}
	} else if !s.hold {
		words = [3]string{"is not being held", "is set to be unheld", "is no longer held"}
	}
	return fmt.Sprintf("Package %s %s.", s.name, either(s.needed(), either(test, words[1], words[2]), words[0]))
}

// report is the step's entry in the result of pkg.hold.
func (s holdStep) report() *value.Map {
	return value.NewMap("name", s.name, "changes", s.changes(), "result", true, "comment", s.comment(false))
}

// applyHolds returns the steps that it got through.
func (m *manager) applyHolds(ctx context.Context, steps []holdStep) ([]holdStep, error) {
	for i, s := range steps {
		if !s.needed() {
			continue
		}
		err := m.setHold(ctx, s.name, s.hold)
		m.forget()
		if err != nil {
			return steps[:i], module.Failf("Package %s was unable to be %s: %w", s.name, either(s.hold, "held", "unheld"), err)
		}
	}
	return steps, nil
}

type heldArgs struct {
	packageNames
	Replace bool `salt:"replace" default:"false" doc:"Release every other package."`
	repoOptions
	state.Lenient
}

type unheldArgs struct {
	packageNames
	All bool `salt:"all" default:"false" doc:"Release every package."`
	repoOptions
	state.Lenient
}

func planHeld(ctx context.Context, _ *state.Call, m *manager, a heldArgs) (state.Plan, error) {
	if a.none() && !a.Replace {
		return state.Done("No packages to be held provided")
	}
	return m.planHolds(ctx, a.packageNames, true, a.Replace)
}

func planUnheld(ctx context.Context, _ *state.Call, m *manager, a unheldArgs) (state.Plan, error) {
	if a.All {
		a.Pkgs = pairs{}
	} else if a.none() {
		return state.Done("No packages to be unheld provided")
	}
	return m.planHolds(ctx, a.packageNames, false, a.All)
}

// planHolds holds or releases the named packages, and may release all others.
func (m *manager) planHolds(ctx context.Context, named packageNames, hold, releaseOthers bool) (_ state.Plan, err error) {
	var targets []target
	if !named.none() {
		if targets, err = m.targets(named.selection()); err != nil {
			return state.Plan{}, err
		}
	}
	selected, err := m.selected(ctx)
	if err != nil {
		return state.Plan{}, err
	}
	var steps []holdStep
	var foreseen []string
	names := namesOf(targets)
	add := func(name string, hold bool) {
		if s := (holdStep{name, hold, selected[name], m.traits().dpkg}); s.needed() {
			steps = append(steps, s)
			foreseen = append(foreseen, fmt.Sprintf("The following package would be %s: %s", either(hold, "held", "unheld"), name))
		}
	}
	for _, name := range names {
		add(name, hold)
	}
	for _, name := range slices.Sorted(maps.Keys(selected)) {
		if releaseOthers && !slices.Contains(names, name) {
			add(name, false)
		}
	}
	if len(steps) == 0 {
		return state.Done("No changes made")
	}
	return state.Change(strings.Join(foreseen, "\n"), nil, func(ctx context.Context) (state.Result, error) {
		done, err := m.applyHolds(ctx, steps)
		changes, comments := value.NewMap(), []string{}
		for _, s := range done {
			changes.Set(s.name, s.report())
			comments = append(comments, either(s.hold, strings.TrimSuffix(s.comment(false), "."), s.comment(false)))
		}
		return state.Result{Comment: strings.Join(comments, "\n"), Changes: changes}, err
	})
}
