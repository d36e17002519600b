package packages

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

// installation says what to install, besides the manager's options.
type installation struct {
	Reinstall bool             `salt:"reinstall" default:"false" doc:"Install packages again although they are there."`
	VerifySSL module.Opt[bool] `salt:"verify_ssl" default:"true" doc:"Check the certificates of https sources."`
	Saltenv   string           `salt:"saltenv" doc:"The environment of salt:// files."`
	Debconf   string           `salt:"debconf" doc:"A file of debconf answers to load first."`
}

// fileStep fetches a target's file and reads its name and version.
func (m *manager) fileStep(ctx context.Context, t target, how installation) (s step, err error) {
	s.file, err = m.tools.env.Fetch(ctx, t.source, how.Saltenv, modules.FetchOptions{SkipTLSVerify: !how.VerifySSL.Or(true)})
	if err != nil {
		return s, module.Failf("Unable to cache %s: %w", web.Redact(t.source), err)
	}
	if s.name, s.version, err = m.inspect(ctx, s.file); err != nil {
		return s, module.Failf("Unable to get info for %s: %w", web.Redact(t.source), err)
	}
	return s, nil
}

// choose returns the exact version to install for a target, or none for any.
func (m *manager) choose(ctx context.Context, t target) (string, error) {
	if version, ok := t.wanted.pinned(); len(t.wanted) == 0 || ok && !strings.Contains(version, "*") {
		return either(version == "latest", "", version), nil
	}
	offered, err := m.offered(ctx, t.name)
	if err != nil {
		return "", err
	}
	slices.SortFunc(offered, func(a, b string) int { return m.traits().compare(b, a) })
	for _, version := range offered {
		if m.meets([]string{version}, t.wanted) {
			return version, nil
		}
	}
	offered = slices.Compact(offered)
	return "", module.Failf("No version matching '%s' could be found (available: %s)", t, either(len(offered) > 0, commas(offered), "None"))
}

func (m *manager) verb(s step, have []string, reinstall bool) string {
	if len(have) == 0 {
		return "install"
	}
	switch exact := func(operator string) bool { return m.meets(have, constraint{{operator, s.version}}) }; {
	case s.version == "" || exact("="):
		return either(reinstall, "reinstall", "install")
	case exact("<"):
		return "install"
	}
	return "downgrade"
}

// installAll installs what it can of the targets, and returns the changes.
func (m *manager) installAll(ctx context.Context, targets []target, how installation) (*value.Map, error) {
	if how.Debconf != "" {
		if _, err := m.tools.env.Funcs.Call(ctx, m.tools.env, "debconf.set_file", []any{how.Debconf, how.Saltenv}, nil); err != nil {
			return nil, err
		}
	}
	steps, problems := []step{}, []error{}
	for _, t := range targets {
		if t.source != "" {
			s, err := m.fileStep(ctx, t, how)
			if err != nil {
				return nil, err
			}
			steps = append(steps, s)
		} else if version, err := m.choose(ctx, t); err != nil {
			problems = append(problems, err)
		} else {
			steps = append(steps, step{name: t.name, version: version})
		}
	}
	before, after, err := m.change(ctx, func(before *inventory) error {
		for i, s := range steps {
			steps[i].verb = m.verb(s, before.installed[s.name], how.Reinstall)
		}
		return errors.Join(append(problems, m.installDespiteHolds(ctx, steps, before)...)...)
	})
	if after == nil {
		return nil, err
	}
	changes := difference(before.installed, after.installed)
	for _, s := range steps {
		if s.verb == "reinstall" && err == nil {
			changes.Set(s.name, oldNew(before.installed.text(s.name), after.installed.text(s.name)))
		}
	}
	return changes, failure(m.traits().installFailed, err, changes)
}

// installDespiteHolds lifts the holds that are in the way, where that is
// allowed, and puts them back whatever happens.
func (m *manager) installDespiteHolds(ctx context.Context, steps []step, before *inventory) (problems []error) {
	var selected map[string]string
	if m.traits().dpkg || slices.ContainsFunc(steps, func(s step) bool { return before.installed.has(s.name) }) {
		selected, _ = m.selections(ctx, before) // without its plugin, dnf holds nothing
	}
	var free []step
	var blocked []string
	for _, s := range steps {
		if selected[s.name] != held {
			free = append(free, s)
		} else if !m.traits().dpkg && !m.tools.UpdateHolds {
			blocked = append(blocked, s.name)
		} else if err := m.setHold(ctx, s.name, false); err != nil {
			problems = append(problems, err)
		} else {
			free = append(free, s)
			defer func() { problems = append(problems, m.setHold(context.WithoutCancel(ctx), s.name, true)) }()
		}
	}
	if len(free) > 0 {
		problems = append(problems, m.install(ctx, free))
	}
	if len(blocked) > 0 {
		problems = append(problems, module.Failf("The following package(s) could not be updated because they are being held: %s. "+
			"Set 'update_holds' to True to temporarily unhold these packages so that they can be updated.", commas(blocked)))
	}
	return problems
}

// removals returns a step for each installed package, or version of one, that
// a target names.
func (m *manager) removals(targets []target, inv *inventory, purge bool) []step {
	var steps []step
	for _, t := range targets {
		switch {
		case purge && inv.residual.has(t.name), len(t.wanted) == 0 && inv.installed.has(t.name):
			steps = append(steps, step{name: t.name})
		default:
			for _, version := range inv.installed[t.name] {
				if m.meets([]string{version}, t.wanted) {
					steps = append(steps, step{name: t.name, version: version})
				}
			}
		}
	}
	return steps
}

// expand replaces each target that is a glob with the known packages that match.
func expand(targets []target, inv *inventory) []target {
	known := slices.AppendSeq(slices.Collect(maps.Keys(inv.installed)), maps.Keys(inv.residual))
	slices.Sort(known)
	var all []target
	for _, t := range targets {
		for _, name := range known {
			if name == t.name || strings.Contains(t.name, "*") && pyre.Glob(t.name, name) {
				all = append(all, target{name: name, version: t.version, wanted: t.wanted})
			}
		}
	}
	return all
}

func (m *manager) removeAll(ctx context.Context, steps []step, purge bool) (*value.Map, error) {
	if len(steps) == 0 {
		return nil, nil
	}
	before, after, err := m.change(ctx, func(*inventory) error { return m.remove(ctx, steps, purge) })
	if after == nil {
		return nil, err
	}
	changes := difference(before.installed, after.installed)
	if purge && m.traits().dpkg {
		changes = value.NewMap("removed", difference(before.residual, after.residual), "installed", changes)
	}
	return changes, failure(m.traits().removeFailed, err, changes)
}

func (m *manager) upgradeAll(ctx context.Context, names []string, dist bool) (*value.Map, error) {
	before, after, err := m.change(ctx, func(*inventory) error { return m.upgrade(ctx, names, dist) })
	if after == nil {
		return nil, err
	}
	changes := difference(before.installed, after.installed)
	return changes, failure("Problem encountered upgrading packages", err, changes)
}
