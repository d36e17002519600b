package packages

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// installOptions are those of the states that install.
type installOptions struct {
	Refresh             module.Opt[module.Flag] `salt:"refresh" doc:"Whether to refresh the indexes first; by default once in a run."`
	Sources             pairs                   `salt:"sources,orfalse" doc:"Package files, each a dictionary of a name and a URL or path."`
	ResolveCapabilities bool                    `salt:"resolve_capabilities" default:"false" doc:"Take a virtual package as installed if an installed one provides it."`
	SkipSuggestions     bool                    `salt:"skip_suggestions" default:"false" doc:"Has no effect with apt or dnf."`
	installation
	options
	_ any `salt:"pkg_verify,unsupported"`
	_ any `salt:"advisory_ids,unsupported"`
	state.Lenient
}

type installedArgs struct {
	packageNames
	AllowUpdates bool             `salt:"allow_updates" default:"false" doc:"Accept an installed version that is newer than the one given."`
	Hold         module.Opt[bool] `salt:"hold" doc:"Whether the packages are held at their versions; by default that is left alone."`
	installOptions
}

// installer is the work of one pkg.installed.
type installer struct {
	*manager
	args    installedArgs
	test    bool
	refresh bool // is still to be done before installing
	all     []target
	missing []target // absent, or at another version
	again   []target // to be reinstalled
	present []target
}

const installing = "installing package(s)"

func planInstalled(ctx context.Context, c *state.Call, m *manager, a installedArgs) (_ state.Plan, err error) {
	in := &installer{manager: m, args: a, test: c.Test, refresh: m.refreshDue(a.Refresh)}
	if a.none() {
		return state.Done("No packages to install provided")
	}
	in.args.Saltenv = c.Saltenv()
	chosen := a.selection()
	chosen.sources = a.Sources
	if in.all, err = m.targets(chosen); err != nil {
		return state.Plan{}, err
	}
	if !slices.ContainsFunc(in.all, func(t target) bool { return t.version == "latest" }) {
		return in.plan(ctx)
	}
	return m.afterRefresh(ctx, c, in.refresh, installing, func(ctx context.Context) (state.Plan, error) {
		in.refresh = false
		if err := in.pinLatest(ctx); err != nil {
			return state.Plan{}, stateError(installing, err)
		}
		return in.plan(ctx)
	})
}

// pinLatest replaces the version "latest" with what it now stands for.
func (in *installer) pinLatest(ctx context.Context) error {
	inv, err := in.inventory(ctx)
	if err != nil {
		return err
	}
	newer, err := in.newer(ctx, namesOf(in.all))
	for i, t := range in.all {
		if err == nil && t.version == "latest" {
			version, have := newer[t.name], inv.installed[t.name]
			if version == "" && len(have) > 0 {
				version = have[len(have)-1]
			}
			err = in.all[i].setVersion(version)
		}
	}
	return err
}

// provided reports whether a name is that of no real package, and an installed one stands in for it.
func (m *manager) provided(ctx context.Context, name string) (bool, error) {
	providers, err := m.providing(ctx, name)
	if len(providers) == 0 || err != nil {
		return false, err
	}
	candidates, err := m.candidates(ctx, []string{name})
	return candidates[name] == "", err
}

func (in *installer) satisfied(ctx context.Context, inv *inventory, t target) (bool, error) {
	have := inv.installed[t.name]
	switch {
	case len(have) == 0 && in.args.ResolveCapabilities && t.source == "":
		return in.provided(ctx, t.name)
	case len(have) > 0 && t.source != "":
		file, err := in.fileStep(ctx, t, in.args.installation)
		return in.meets(have, constraint{{"=", file.version}}), err
	}
	return in.meets(have, either(in.args.AllowUpdates, t.wanted.orNewer(), t.wanted)), nil
}

func (in *installer) plan(ctx context.Context) (state.Plan, error) {
	inv, err := in.inventory(ctx)
	if err != nil {
		return state.Plan{}, err
	}
	for _, t := range in.all {
		if in.args.Reinstall && inv.installed.has(t.name) {
			in.again = append(in.again, t)
		} else if ok, err := in.satisfied(ctx, inv, t); err != nil {
			return state.Plan{}, err
		} else if ok {
			in.present = append(in.present, t)
		} else {
			in.missing = append(in.missing, t)
		}
	}
	if len(in.present) == len(in.all) {
		return in.planHoldsOnly(ctx)
	}
	if !in.test { // foreseeing versions is too dear for a report that nobody reads
		return state.Plan{Apply: in.apply}, nil
	}
	return state.Plan{Result: in.foresee(ctx), Apply: in.apply}, nil
}

func (in *installer) holds(ctx context.Context) ([]holdStep, error) {
	if !in.args.Hold.Set {
		return nil, nil
	}
	return in.holdSteps(ctx, namesOf(in.all), in.args.Hold.Value)
}

func (in *installer) planHoldsOnly(ctx context.Context) (state.Plan, error) {
	opening := "All specified packages are already installed"
	if slices.ContainsFunc(in.all, func(t target) bool { return t.version != "" }) {
		opening += " and are at the desired version"
	}
	steps, err := in.holds(ctx)
	if err != nil {
		return state.Plan{}, err
	}
	comment := func(test bool) string {
		parts := slices.Concat([]string{opening}, holdComments(steps, true, test), holdComments(steps, false, test))
		return strings.Join(parts, ".\n")
	}
	if !slices.ContainsFunc(steps, holdStep.needed) {
		return state.Done(comment(false))
	}
	return state.Change(comment(true), nil, func(ctx context.Context) (state.Result, error) {
		done, err := in.applyHolds(ctx, steps)
		r := state.Result{Comment: comment(false), Changes: value.NewMap()}
		for _, s := range done {
			if s.needed() {
				r.Changes.Set(s.name, s.changes())
			}
		}
		return r, err
	})
}

func holdComments(steps []holdStep, needed, test bool) []string {
	var comments []string
	for _, s := range steps {
		if s.needed() == needed {
			comments = append(comments, s.comment(test))
		}
	}
	return comments
}

// foresee is the report of a test run.
func (in *installer) foresee(ctx context.Context) state.Result {
	r := state.Result{Changes: value.NewMap()}
	var comments []string
	if len(in.missing) > 0 {
		expected, err := in.expectedVersions(ctx)
		if err != nil {
			r.Warnings = []string{"The versions that would be installed are not known: " + err.Error()}
		}
		for _, t := range in.missing {
			r.Changes.Set(t.name, oldNew("", either(expected[t.name] != "", expected[t.name], "installed")))
		}
		comments = append(comments, "The following packages would be installed/updated: "+commas(namesOf(in.missing)))
	}
	for _, t := range in.again {
		r.Changes.Set(t.String(), oldNew("", "installed"))
	}
	if len(in.again) > 0 {
		comments = append(comments, "The following packages would be reinstalled: "+labelsOf(in.again))
	}
	r.Comment = strings.Join(comments, "\n")
	return r
}

// expectedVersions gives a version where Salt's test run does: for a package
// without one, and with apt for one that is pinned and on offer.
func (in *installer) expectedVersions(ctx context.Context) (map[string]string, error) {
	if len(in.args.Sources) > 0 {
		return nil, nil
	}
	if err := in.refreshIf(ctx, in.refresh); err != nil {
		return nil, err
	}
	expected, err := in.candidates(ctx, namesOf(in.missing))
	for _, t := range in.missing {
		if err != nil || t.version == "" {
			continue
		}
		delete(expected, t.name)
		if _, pinned := t.wanted.pinned(); pinned && in.traits().dpkg {
			var offered []string
			offered, err = in.offered(ctx, t.name)
			if i := slices.IndexFunc(offered, func(v string) bool { return in.meets([]string{v}, t.wanted) }); i >= 0 {
				expected[t.name] = offered[i]
			}
		}
	}
	return expected, err
}

func (in *installer) apply(ctx context.Context) (r state.Result, err error) {
	if err = in.refreshIf(ctx, in.refresh); err == nil {
		r.Changes, err = in.installAll(ctx, slices.Concat(in.missing, in.again), in.args.installation)
	}
	if err != nil {
		return r, stateError(installing, err)
	}
	done, failed, err := in.verify(ctx, r.Changes)
	if err != nil {
		return r, err
	}
	holds, err := in.holds(ctx)
	if err == nil {
		holds, err = in.applyHolds(ctx, holds)
		mergeHolds(r.Changes, holds)
	}
	r.Outcome, r.Comment = either(len(failed) > 0, state.Failed, state.Succeeded), in.summary(done, failed, holds)
	return r, err
}

// verify sorts the missing packages by whether they are now as wanted.
func (in *installer) verify(ctx context.Context, changes *value.Map) (done, failed []target, err error) {
	inv, err := in.inventory(ctx)
	for _, t := range in.missing {
		ok := changes.Has(t.name)
		if t.source == "" && err == nil {
			ok, err = in.satisfied(ctx, inv, t)
		}
		if ok {
			done = append(done, t)
		} else {
			failed = append(failed, t)
		}
	}
	return done, failed, err
}

// mergeHolds adds changes of selection as further lines of the changes of version.
func mergeHolds(changes *value.Map, holds []holdStep) {
	for _, s := range holds {
		switch entry := changes.Map(s.name); {
		case !s.needed():
		case entry == nil:
			changes.Set(s.name, value.NewMap("new", s.becomes()))
		default:
			for key, selection := range map[string]string{"old": s.was, "new": s.becomes()} {
				entry.Set(key, strings.TrimPrefix(entry.Text(key)+"\n"+selection, "\n"))
			}
		}
	}
}

func (in *installer) summary(done, failed []target, holds []holdStep) string {
	var comments []string
	if len(failed) > 0 {
		comments = append(comments, "The following packages failed to install/update: "+labelsOf(failed))
	}
	if labels := labelsOf(done); len(labels) >= 20 {
		comments = append(comments, fmt.Sprintf("%d targeted %s installed/updated.", len(done), either(len(done) > 1, "packages were", "package was")))
	} else if len(done) > 0 {
		comments = append(comments, "The following packages were installed/updated: "+labels)
	}
	comments = append(comments, holdComments(holds, true, false)...)
	if len(in.present) > 20 {
		comments = append(comments, fmt.Sprintf("%d targeted packages were already installed", len(in.present)))
	} else if len(in.present) > 0 {
		comments = append(comments, "The following packages were already installed: "+labelsOf(in.present))
	}
	comments = append(comments, holdComments(holds, false, false)...)
	for _, t := range in.again {
		comments = append(comments, fmt.Sprintf("Package %s was reinstalled.", t))
	}
	return strings.Join(comments, "\n")
}
