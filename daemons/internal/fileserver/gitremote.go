package fileserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/brine/brine/daemons/internal/gitrepo"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

const baseEnv = "base"

// gitRemote maps environments to the refs and folders of one remote.
type gitRemote struct {
	gitrepo.Remote
	repo *gitrepo.Repo

	allow, deny []string
	mapRefs     bool // each branch and tag is an environment of its name
	places      map[string]place
	known       atomic.Pointer[knownEnvs]
}

// A place says where an environment is in a remote, and where it is served.
type place struct{ ref, root, mountpoint string }

type knownEnvs struct {
	refs  *gitrepo.Refs
	names []string
}

func newGitRemote(dir string, remote gitrepo.Remote, global any) (*gitRemote, error) {
	r := &gitRemote{
		Remote: remote, repo: gitrepo.Open(dir, remote), places: map[string]place{},
		allow: gitrepo.Strings(remote.Options.Get("saltenv_whitelist")), deny: gitrepo.Strings(remote.Options.Get("saltenv_blacklist")),
		mapRefs: !remote.Options.Bool("disable_saltenv_mapping"),
	}
	for _, list := range []any{global, remote.Options.Get("saltenv")} {
		if err := r.addPlaces(list); err != nil {
			return nil, fmt.Errorf("saltenv of gitfs remote %s: %w", remote.URL, err)
		}
	}
	r.Base = cmp.Or(r.places[baseEnv].ref, r.Base)
	return r, nil
}

func (r *gitRemote) addPlaces(list any) error {
	if !value.Truthy(list) {
		return nil
	}
	envs, err := gitrepo.Flatten(list)
	if err != nil {
		return err
	}
	for key, v := range envs.All() {
		env := value.Str(key)
		options, err := gitrepo.Flatten(v)
		if err != nil {
			return fmt.Errorf("%s: %w", env, err)
		}
		p := r.configured(env)
		for name, v := range options.All() {
			text := ""
			if v != nil {
				text = value.Str(v)
			}
			switch name {
			case "ref":
				p.ref = text
			case "root":
				p.root = gitrepo.Folder(text)
			case "mountpoint":
				p.mountpoint = gitrepo.Folder(text)
			default:
				return fmt.Errorf("%s: %s is not an option; these are: ref, root, mountpoint", env, value.Repr(name))
			}
		}
		r.places[env] = p
	}
	return nil
}

func (r *gitRemote) configured(env string) place {
	if p, ok := r.places[env]; ok {
		return p
	}
	return place{root: r.Root, mountpoint: r.Mountpoint}
}

// place reports whether the remote could serve env, whatever it turns out to hold.
func (r *gitRemote) place(env string) (place, bool) {
	p := r.configured(env)
	switch {
	case r.AllSaltenvs != "":
		p.ref = r.AllSaltenvs
	case env == baseEnv:
		p.ref = r.Base
	case p.ref == "" && r.mapRefs:
		p.ref = env
	}
	return p, p.ref != "" && pyre.Allowed(env, r.allow, r.deny)
}

// envs returns the environments that the remote declares, sorted.
func (r *gitRemote) envs() []string {
	refs, _ := r.repo.Refs() // without them, only those in the settings are known
	if known := r.known.Load(); known != nil && known.refs == refs {
		return known.names
	}
	var names, refNames []string
	claimed := map[string]bool{}
	for env, p := range r.places {
		if p.ref != "" {
			names, claimed[p.ref] = append(names, env), true
		}
	}
	if gitrepo.IsSHA(r.Base) {
		names = append(names, baseEnv)
	}
	if refs != nil && slices.Contains(r.RefTypes, gitrepo.Branch) {
		refNames = append(refNames, refs.Branches...)
	}
	if refs != nil && slices.Contains(r.RefTypes, gitrepo.Tag) {
		refNames = append(refNames, refs.Tags...)
	}
	for _, ref := range refNames {
		switch {
		case claimed[ref]:
		case ref == r.Base:
			names = append(names, baseEnv)
		case r.mapRefs:
			names = append(names, ref)
		}
	}
	names = slices.DeleteFunc(names, func(env string) bool { return !pyre.Allowed(env, r.allow, r.deny) })
	slices.Sort(names)
	r.known.Store(&knownEnvs{refs, names})
	return names
}

// tree returns the tree of ref or else of the fallback, or nil if there is neither.
func (r *gitRemote) tree(ctx context.Context, ref string) (*gitrepo.Snapshot, error) {
	s, err := r.repo.Snapshot(ctx, ref)
	if errors.Is(err, gitrepo.ErrNoRef) && r.Fallback != "" {
		s, err = r.repo.Snapshot(ctx, r.Fallback)
	}
	if errors.Is(err, gitrepo.ErrNoRef) {
		return nil, nil
	}
	return s, err
}
