package packages

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// repositories is the part of a provider that edits its list of repositories.
type repositories interface {
	listRepos() (*value.Map, error)
	// getRepo returns nil if there is no such repository.
	getRepo(ctx context.Context, name string) (*value.Map, error)
	planRepo(ctx context.Context, name string, r repoArgs) (*repoEdit, error)
	planRepoRemoval(ctx context.Context, name string, r removalArgs) (*repoEdit, error)
	removeKeys(ctx context.Context, ids keyIDs) error
}

// repoEdit is a change to the list of repositories.
type repoEdit struct {
	name    string
	before  *value.Map // nil for a new repository
	changes *value.Map
	unused  *value.Map                  // arguments that meant nothing
	message string                      // what pkg.del_repo returns
	apply   func(context.Context) error // nil if all is as it should be
}

// compare sets the changes, from some keys of what the repository becomes.
func (e *repoEdit) compare(after *value.Map, keys ...string) {
	if e.before == nil {
		e.changes = value.NewMap("repo", e.name)
		return
	}
	e.changes = value.NewMap()
	for _, key := range keys {
		if !value.Equal(e.before.Get(key), after.Get(key)) {
			e.changes.Set(key, oldNew(e.before.Get(key), after.Get(key)))
		}
	}
}

// repoRefresh says whether apt fetches its indexes after a change. dnf does when it needs them.
type repoRefresh struct {
	Refresh   module.Flag             `salt:"refresh" default:"true" doc:"apt: refresh the indexes after a change."`
	RefreshDB module.Opt[module.Flag] `salt:"refresh_db" doc:"An older name for refresh."`
	_         any                     `salt:"ppa_auth,unsupported"`
	_         any                     `salt:"copr,unsupported"`
	_         any                     `salt:"basedir,unsupported"`
}

type repoArgs struct {
	PPA           string                  `salt:"ppa,orfalse" doc:"Ubuntu: owner/name of a PPA, in place of the name."`
	Humanname     string                  `salt:"humanname" doc:"dnf: the repository's description."`
	Enabled       module.Opt[module.Flag] `salt:"enabled" doc:"Whether the repository is used."`
	Disabled      module.Opt[module.Flag] `salt:"disabled" doc:"The opposite of enabled."`
	Comments      []string                `salt:"comments" doc:"Comments to keep with the entry."`
	File          string                  `salt:"file,orfalse" doc:"apt: the .list or .sources file for a new or changed entry."`
	CleanFile     bool                    `salt:"clean_file" default:"false" doc:"apt: leave no other entry in file."`
	URI           string                  `salt:"uri" doc:"apt: replaces the URI in the name."`
	Dist          string                  `salt:"dist,orfalse" doc:"apt: replaces the suite in the name."`
	Comps         []string                `salt:"comps,orfalse" doc:"apt: replaces the components in the name, with commas between them."`
	Architectures []string                `salt:"architectures,orfalse" doc:"apt: architectures, with commas between them."`
	Types         []string                `salt:"types" doc:"apt: all the types of a .sources entry."`
	URIs          []string                `salt:"uris" doc:"apt: all the URIs of a .sources entry."`
	Suites        []string                `salt:"suites" doc:"apt: all the suites of a .sources entry."`
	Signedby      string                  `salt:"signedby,orfalse" doc:"apt: the key's file, unless the name has a signed-by option."`
	Trusted       module.Opt[string]      `salt:"trusted" doc:"apt: use the repository without checking signatures."`
	keyArgs
	repoRefresh
	_ any `salt:"consolidate,unsupported"`
	// Settings are dnf's: baseurl, gpgcheck and any other key of a .repo file.
	Settings *value.Map `salt:"kwargs,kwargs"`
}

func (r repoArgs) enabled() module.Opt[bool] {
	if r.Disabled.Set {
		return module.Some(!bool(r.Disabled.Value))
	}
	return module.Opt[bool]{Value: bool(r.Enabled.Value), Set: r.Enabled.Set}
}

type removalArgs struct {
	PPA   string `salt:"ppa,orfalse" doc:"Ubuntu: owner/name of a PPA, in place of the name."`
	Keyid keyIDs `salt:"keyid" doc:"apt: keys to take from apt-key along with the repository."`
	repoRefresh
	_ any `salt:"keyid_ppa,unsupported"`
}

// commit makes an edit, and reports whether it got as far as that.
func (m *manager) commit(ctx context.Context, edit *repoEdit, r repoRefresh) (bool, error) {
	if err := edit.apply(ctx); err != nil {
		return false, err
	}
	m.memory.refreshed.Store(false)
	return true, m.refreshIf(ctx, m.traits().dpkg && bool(r.RefreshDB.Or(r.Refresh)))
}

// editRepos plans and commits at once, so that parallel states lose none of each other's entries.
func (m *manager) editRepos(ctx context.Context, r repoRefresh, plan func() (*repoEdit, error)) (edit *repoEdit, made bool, err error) {
	m.memory.changing.Lock()
	defer m.memory.changing.Unlock()
	if edit, err = plan(); err == nil && edit.apply != nil {
		made, err = m.commit(ctx, edit, r)
	}
	return edit, made, err
}

type repoName struct {
	Name string `salt:"name,required" doc:"With apt a line of sources.list, and with dnf the repository's ID."`
}

func (repoName) managerOptions() options { return options{} }

type managedArgs struct {
	repoName
	repoArgs
}

const reposDiffer = "This may cause pkg states to behave differently than stated if this action is repeated without test=True, " +
	"due to the differences in the configured repositories."

func planManaged(ctx context.Context, c *state.Call, m *manager, a managedArgs) (plan state.Plan, err error) {
	switch {
	case a.Settings.Has("repo"):
		return plan, module.Invalidf("'repo' is not a supported argument for this state. The 'name' argument is probably what was intended.")
	case a.Enabled.Set && a.Disabled.Set:
		return plan, module.Invalidf("Only one of enabled/disabled is allowed")
	case !a.Disabled.Set:
		a.Enabled = module.Some(a.Enabled.Or(true))
	}
	a.Saltenv, a.Humanname = c.Saltenv(), cmp.Or(a.Humanname, a.Name)
	failed := func(err error) error { return module.Failf("Failed to configure repo '%s': %w", a.Name, err) }
	edit, err := m.planRepo(ctx, a.Name, a.repoArgs)
	if err != nil {
		return plan, failed(err)
	}
	if edit.unused.Len() > 0 {
		plan.Warnings = []string{fmt.Sprintf("apt has no use for %s, which had no effect.", commas(texts(edit.unused.Keys())))}
	}
	if edit.apply == nil {
		plan.Comment = fmt.Sprintf("Package repo '%s' already configured", a.Name)
		return plan, nil
	}
	plan.Comment = fmt.Sprintf("Package repo '%s' would be configured. %s", a.Name, reposDiffer)
	plan.Changes = either(edit.before == nil, value.NewMap("repo", a.Name), edit.changes)
	plan.Apply = func(ctx context.Context) (r state.Result, _ error) {
		edit, made, err := m.editRepos(ctx, a.repoRefresh, func() (*repoEdit, error) { return m.planRepo(ctx, a.Name, a.repoArgs) })
		if made {
			r.Changes = edit.changes
		}
		if err != nil {
			return r, failed(err)
		}
		r.Comment = fmt.Sprintf("Configured package repo '%s'", a.Name)
		return r, nil
	}
	return plan, nil
}

type absentArgs struct {
	repoName
	removalArgs
	state.Lenient
}

func planAbsent(ctx context.Context, _ *state.Call, m *manager, a absentArgs) (state.Plan, error) {
	edit, err := m.planRepoRemoval(ctx, a.Name, a.removalArgs)
	if err != nil {
		return state.Plan{}, module.Failf("Failed to configure repo '%s': %w", a.Name, err)
	}
	name := edit.name
	if edit.apply == nil {
		return state.Done(fmt.Sprintf("Package repo %s is absent", name))
	}
	return state.Change(fmt.Sprintf("Package repo '%s' will be removed. %s", name, reposDiffer), nil, func(ctx context.Context) (r state.Result, _ error) {
		_, made, err := m.editRepos(ctx, a.repoRefresh, func() (*repoEdit, error) { return m.planRepoRemoval(ctx, a.Name, a.removalArgs) })
		r.Comment, r.Changes = "Removed repo "+name, value.NewMap()
		if made {
			r.Changes.Set("repo", name)
		}
		switch {
		case err != nil || len(a.Keyid) == 0:
			return r, err
		case m.traits().dpkg && !onPath("apt-key"):
			r.Warnings = []string{"There is no apt-key, and so keyid had no effect."}
			return r, nil
		}
		if err := m.removeKeys(ctx, a.Keyid); err != nil {
			return r, module.Failf("%s, but failed to remove key: %w", r.Comment, err)
		}
		ids := strings.Join(a.Keyid, ", ")
		r.Comment += ", and keyid " + ids
		r.Changes.Set("keyid", ids)
		return r, nil
	})
}

func (h host) repoStates() state.Module {
	return state.NewModule("pkgrepo",
		pkgState(h, "managed", "Ensure that a repository is configured. With dnf, further arguments are the keys of its .repo file.", planManaged),
		pkgState(h, "absent", "Ensure that a repository is not configured.", planAbsent),
	)
}

type repoArg struct {
	Repo string `salt:"repo,required" doc:"With apt a line of sources.list, and with dnf the repository's ID."`
}

type modRepoArgs struct {
	repoArg
	repoArgs
}

type delRepoArgs struct {
	repoArg
	repoRefresh
}

func (h host) repoFunctions() module.Module[*modules.Env] {
	return module.New("pkg",
		pkgFunc(h, "list_repos", "Return the configured repositories.", func(_ context.Context, m *manager, _ module.None) (*value.Map, error) {
			return m.listRepos()
		}),
		pkgFunc(h, "get_repo", "Return a repository's settings, which are empty if it is not configured.", func(ctx context.Context, m *manager, a repoArg) (*value.Map, error) {
			return m.getRepo(ctx, a.Repo)
		}),
		pkgFunc(h, "mod_repo", "Add or change a repository. With dnf, further arguments are the keys of its .repo file.", modRepo).Positional("repo"),
		pkgFunc(h, "del_repo", "Remove a repository.", delRepo).Positional("repo"),
	)
}

func modRepo(ctx context.Context, m *manager, a modRepoArgs) (*value.Map, error) {
	if m.traits().dpkg && a.Settings.Len() > 0 {
		return nil, module.Invalidf("apt has no use for %s", commas(texts(a.Settings.Keys())))
	}
	if _, _, err := m.editRepos(ctx, a.repoRefresh, func() (*repoEdit, error) { return m.planRepo(ctx, a.Repo, a.repoArgs) }); err != nil {
		return nil, err
	}
	settings, err := m.getRepo(ctx, a.Repo)
	if err != nil || m.traits().dpkg {
		return value.NewMap(a.Repo, either(settings != nil, settings, value.NewMap())), err
	}
	all, err := m.listRepos()
	return value.NewMap(all.Map(a.Repo).Text("file"), value.NewMap(a.Repo, settings)), err
}

func delRepo(ctx context.Context, m *manager, a delRepoArgs) (string, error) {
	edit, made, err := m.editRepos(ctx, a.repoRefresh, func() (*repoEdit, error) { return m.planRepoRemoval(ctx, a.Repo, removalArgs{}) })
	if err != nil {
		return "", err
	}
	if !made {
		return "", module.Failf("Repo %s doesn't exist", a.Repo)
	}
	return edit.message, nil
}
