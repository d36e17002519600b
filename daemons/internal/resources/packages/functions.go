package packages

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

type function = module.Function[*modules.Env]

func (h host) pkgFunctions() module.Module[*modules.Env] {
	return module.New("pkg",
		pkgFunc(h, "list_pkgs", "Return the installed packages and their versions.", listPkgs),
		pkgFunc(h, "version", "Return the installed version of a package, or a dictionary for several or a glob.", version),
		pkgFunc(h, "version_cmp", "Return -1, 0 or 1 as one version is older than, the same as or newer than another.", versionCmp),
		pkgFunc(h, "latest_version", "Return the version that a package would be installed at or upgraded to, if any.", latestVersion).Alias("available_version"),
		pkgFunc(h, "upgrade_available", "Say whether a newer version of a package can be had.", upgradeAvailable),
		pkgFunc(h, "list_upgrades", "Return the packages that an upgrade would change, with their new versions.", listUpgrades).
			Positional("refresh dist_upgrade").Alias("list_updates"),
		pkgFunc(h, "normalize_name", "Return a package's name without the system's own architecture.", normalizeName),
		module.Func("refresh_db", "Fetch the indexes of the repositories.", h.refreshDB).Positional("cache_valid_time failhard"),
		pkgFunc(h, "install", "Install packages, and return the versions that changed.", install).
			Positional("name refresh fromrepo skip_verify debconf pkgs sources reinstall downloadonly ignore_epoch"),
		pkgFunc(h, "remove", "Remove packages, and return the versions that changed.", remover(false)).Positional("name pkgs"),
		pkgFunc(h, "purge", "Remove packages with their configuration files.", remover(true)).Positional("name pkgs"),
		pkgFunc(h, "upgrade", "Upgrade all packages, or those named.", upgrade).Positional("refresh dist_upgrade"),
		pkgFunc(h, "hold", "Keep packages at their versions.", holder(true)).Positional("name pkgs sources"),
		pkgFunc(h, "unhold", "Let held packages change again.", holder(false)).Positional("name pkgs sources"),
		pkgFunc(h, "get_selections", "Return package names by their selection: install, hold, deinstall or purge.", getSelections),
		pkgFunc(h, "owner", "Return the package that a path belongs to, or a dictionary for several paths.", owner),
		pkgFunc(h, "file_list", "List the files of packages, or of all.", fileList),
	)
}

// pkgFunc describes a function that needs a manager, which gets any options among its arguments.
func pkgFunc[A, R any](h host, name, doc string, fn func(context.Context, *manager, A) (R, error)) function {
	return module.Func(name, doc, func(ctx context.Context, env *modules.Env, a A) (r R, err error) {
		var o options
		if with, ok := any(a).(withOptions); ok {
			o = with.managerOptions()
		}
		m, err := h.manager(ctx, env, o, false)
		if err != nil {
			return r, err
		}
		return fn(ctx, m, a)
	})
}

func texts(items []any) []string {
	all := make([]string, len(items))
	for i, item := range items {
		all[i] = value.Str(item)
	}
	return all
}

// onlyOrAll returns the one value of a dictionary that has no more.
func onlyOrAll(m *value.Map) any {
	switch m.Len() {
	case 0:
		return ""
	case 1:
		return m.Get(m.Keys()[0])
	}
	return m
}

type listArgs struct {
	AsList       module.Flag `salt:"versions_as_list" default:"false" doc:"Give each package's versions as a list."`
	Removed      module.Flag `salt:"removed" default:"false" doc:"apt: list the packages of which only configuration files remain."`
	PurgeDesired module.Flag `salt:"purge_desired" default:"false" doc:"apt: list the installed packages that are selected for purging."`
	_            any         `salt:"attr,unsupported"`
}

func (v versions) value(name string, asList module.Flag) any {
	return either[any](bool(asList), v[name], v.text(name))
}

func listPkgs(ctx context.Context, m *manager, a listArgs) (*value.Map, error) {
	inv, err := m.inventory(ctx)
	if err != nil {
		return nil, err
	}
	list, found := either(bool(a.Removed), inv.residual, inv.installed), value.NewMap()
	for _, name := range slices.Sorted(maps.Keys(list)) {
		if !bool(a.PurgeDesired) || inv.selected[name] == "purge" {
			found.Set(name, list.value(name, a.AsList))
		}
	}
	return found, nil
}

type versionArgs struct {
	Names  []any       `salt:"names,varargs" doc:"Packages or globs."`
	AsList module.Flag `salt:"versions_as_list,keyword" default:"false" doc:"Give each package's versions as a list."`
}

func version(ctx context.Context, m *manager, a versionArgs) (any, error) {
	inv, err := m.inventory(ctx)
	if err != nil {
		return nil, err
	}
	found, single := value.NewMap(), len(a.Names) == 1
	for _, name := range texts(a.Names) {
		if !strings.Contains(name, "*") {
			found.Set(name, inv.installed.value(m.normalize(name), a.AsList))
			continue
		}
		single = false
		for _, match := range slices.Sorted(maps.Keys(inv.installed)) {
			if pyre.Glob(name, match) {
				found.Set(match, inv.installed.value(match, a.AsList))
			}
		}
	}
	return either[any](single, onlyOrAll(found), found), nil
}

type versionCmpArgs struct {
	First       string `salt:"pkg1,required" doc:"A version."`
	Second      string `salt:"pkg2,required" doc:"The version to compare it with."`
	IgnoreEpoch bool   `salt:"ignore_epoch" default:"false" doc:"Leave out the epochs."`
}

func versionCmp(_ context.Context, m *manager, a versionCmpArgs) (int, error) {
	if a.IgnoreEpoch {
		a.First, a.Second = withoutEpoch(a.First), withoutEpoch(a.Second)
	}
	return m.traits().compare(a.First, a.Second), nil
}

// refreshing is for functions that refresh unless they are told not to.
type refreshing struct {
	Refresh module.Flag `salt:"refresh" default:"true" doc:"Refresh the indexes first."`
}

type latestVersionArgs struct {
	Names []any `salt:"names,varargs" doc:"Packages."`
	refreshing
	ShowInstalled module.Flag `salt:"show_installed" default:"false" doc:"apt: give the version even if it is installed."`
	repoOptions
}

func latestVersion(ctx context.Context, m *manager, a latestVersionArgs) (any, error) {
	names := texts(a.Names)
	if err := checkNames(names...); err != nil || len(names) == 0 {
		return "", err
	}
	if err := m.refreshIf(ctx, bool(a.Refresh)); err != nil {
		return nil, err
	}
	newest, err := either(bool(a.ShowInstalled), m.candidates, m.newer)(ctx, names)
	found := value.NewMap()
	for _, name := range names {
		found.Set(name, newest[m.normalize(name)])
	}
	return onlyOrAll(found), err
}

type nameArgs struct {
	Name string `salt:"name,required" doc:"The package."`
}

type upgradeAvailableArgs struct {
	nameArgs
	refreshing
	repoOptions
}

func upgradeAvailable(ctx context.Context, m *manager, a upgradeAvailableArgs) (bool, error) {
	version, err := latestVersion(ctx, m, latestVersionArgs{Names: []any{a.Name}, refreshing: a.refreshing})
	return value.Truthy(version), err
}

func normalizeName(_ context.Context, m *manager, a nameArgs) (string, error) {
	return m.normalize(a.Name), nil
}

type listUpgradesArgs struct {
	refreshing
	DistUpgrade bool `salt:"dist_upgrade" default:"true" doc:"apt: include upgrades that add or remove packages."`
	repoOptions
}

func listUpgrades(ctx context.Context, m *manager, a listUpgradesArgs) (*value.Map, error) {
	if err := m.refreshIf(ctx, bool(a.Refresh)); err != nil {
		return nil, err
	}
	waiting, err := m.upgrades(ctx, a.DistUpgrade)
	found := value.NewMap()
	for _, name := range slices.Sorted(maps.Keys(waiting)) {
		found.Set(name, waiting[name])
	}
	return found, err
}

type refreshArgs struct {
	Failhard module.Flag `salt:"failhard" default:"false" doc:"apt: fail if any repository cannot be reached."`
	repoOptions
}

func (h host) refreshDB(ctx context.Context, env *modules.Env, a refreshArgs) (any, error) {
	m, err := h.manager(ctx, env, a.managerOptions(), false)
	if err != nil {
		return nil, err
	}
	if p, ok := m.provider.(apt); ok {
		p.failHard = bool(a.Failhard)
		m.provider = p
	}
	return m.refreshIndexes(ctx)
}

type selectionsArgs struct {
	Pattern string `salt:"pattern" doc:"A glob for the packages."`
	State   string `salt:"state" doc:"Return only this selection."`
}

func getSelections(ctx context.Context, m *manager, a selectionsArgs) (*value.Map, error) {
	selected, err := m.selected(ctx)
	groups := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(selected)) {
		if a.Pattern == "" || pyre.Glob(a.Pattern, name) {
			groups[selected[name]] = append(groups[selected[name]], name)
		}
	}
	found := value.NewMap()
	for _, kind := range either(a.State != "", []string{a.State}, slices.Sorted(maps.Keys(groups))) {
		found.Set(kind, groups[kind])
	}
	return found, err
}

type ownerArgs struct {
	Paths []any `salt:"paths,varargs" doc:"Absolute paths."`
}

func owner(ctx context.Context, m *manager, a ownerArgs) (any, error) {
	found := value.NewMap()
	for _, path := range texts(a.Paths) {
		name, err := m.owner(ctx, path)
		if err != nil {
			return nil, err
		}
		found.Set(path, name)
	}
	return onlyOrAll(found), nil
}

type fileListArgs struct {
	Packages []any `salt:"packages,varargs" doc:"Installed packages."`
}

func fileList(ctx context.Context, m *manager, a fileListArgs) (*value.Map, error) {
	names := texts(a.Packages)
	if len(names) == 0 {
		inv, err := m.inventory(ctx)
		if err != nil {
			return nil, err
		}
		names = slices.Sorted(maps.Keys(inv.installed))
	}
	if err := checkNames(names...); err != nil {
		return nil, err
	}
	files, err := m.files(ctx, names)
	return value.NewMap("errors", []string{}, "files", files), err
}
