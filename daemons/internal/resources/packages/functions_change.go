package packages

import (
	"context"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// someNames is how a function names its packages.
type someNames struct {
	Name    string `salt:"name" doc:"A package, or several with commas between them."`
	Pkgs    pairs  `salt:"pkgs" doc:"Packages, each a name or a dictionary of a name and its version."`
	Version string `salt:"version,orfalse" doc:"For name: a version, a glob, or conditions such as '>=1.2, <2'."`
}

type namesOrFiles struct {
	someNames
	Sources pairs `salt:"sources" doc:"Package files, each a dictionary of a name and a URL or path."`
}

func (n namesOrFiles) selection() selection { return selection{n.Name, n.Version, n.Pkgs, n.Sources} }

type installArgs struct {
	namesOrFiles
	Refresh module.Flag `salt:"refresh" default:"false" doc:"Refresh the indexes first."`
	installation
	options
}

func install(ctx context.Context, m *manager, a installArgs) (*value.Map, error) {
	targets, err := m.targets(a.selection())
	if err != nil {
		return nil, err
	}
	if err := m.refreshIf(ctx, bool(a.Refresh)); err != nil {
		return nil, err
	}
	return m.installAll(ctx, targets, a.installation)
}

type removeArgs struct {
	someNames
	options
}

func remover(purge bool) func(context.Context, *manager, removeArgs) (*value.Map, error) {
	return func(ctx context.Context, m *manager, a removeArgs) (*value.Map, error) {
		targets, err := m.targets(namesOrFiles{someNames: a.someNames}.selection())
		if err != nil {
			return nil, err
		}
		inv, err := m.inventory(ctx)
		if err != nil {
			return nil, err
		}
		return m.removeAll(ctx, m.removals(expand(targets, inv), inv, purge), purge)
	}
}

type upgradeArgs struct {
	refreshing
	DistUpgrade bool   `salt:"dist_upgrade" default:"false" doc:"apt: let the upgrade add and remove packages."`
	Name        string `salt:"name" doc:"Upgrade only this package."`
	Pkgs        pairs  `salt:"pkgs" doc:"Upgrade only these packages."`
	options
	_ any `salt:"download_only,unsupported"`
	_ any `salt:"minimal,unsupported"`
	_ any `salt:"obsoletes,unsupported" default:"true"`
}

func upgrade(ctx context.Context, m *manager, a upgradeArgs) (_ *value.Map, err error) {
	var targets []target
	if a.Name != "" || len(a.Pkgs) > 0 {
		if targets, err = m.targets(selection{name: a.Name, pkgs: a.Pkgs}); err != nil {
			return nil, err
		}
	}
	if err := m.refreshIf(ctx, bool(a.Refresh)); err != nil {
		return nil, err
	}
	return m.upgradeAll(ctx, namesOf(targets), a.DistUpgrade)
}

func holder(hold bool) func(context.Context, *manager, namesOrFiles) (*value.Map, error) {
	return func(ctx context.Context, m *manager, a namesOrFiles) (*value.Map, error) {
		targets, err := m.targets(a.selection())
		if err != nil {
			return nil, err
		}
		steps, err := m.holdSteps(ctx, namesOf(targets), hold)
		if err != nil {
			return nil, err
		}
		steps, err = m.applyHolds(ctx, steps)
		reports := value.NewMap()
		for _, s := range steps {
			reports.Set(s.name, s.report())
		}
		return reports, err
	}
}
