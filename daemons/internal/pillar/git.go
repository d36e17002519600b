package pillar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/gitrepo"
	"github.com/brine/brine/framing/value"
)

// A checkout is one remote's tree, as one request selects it.
type checkout struct {
	*Remote
	env      string
	snapshot *gitrepo.Snapshot
}

// gitPillar merges what the top file of each remote gives the minion. A remote
// that fails costs only its own data, and only if its environment is wanted.
func (p *compilation) gitPillar(ctx context.Context, remotes []*Remote) *value.Map {
	var checkouts []*checkout
	for _, r := range remotes {
		ref, env := p.selectRef(r)
		if p.pillarenv != "" && env != p.pillarenv {
			continue
		}
		snapshot, err := p.snapshot(ctx, r, ref)
		switch {
		case err == nil:
			checkouts = append(checkouts, &checkout{r, env, snapshot})
		case errors.Is(err, gitrepo.ErrNoRef) && r.Branch == anyEnv && r.remote.AllSaltenvs == "":
			p.log.Debug("A git_pillar remote has no branch for this environment", "remote", r.URL, "ref", ref)
		default:
			p.failWith(fmt.Sprintf("Failed to load ext_pillar git: %s, for environment '%s'. ", gitFault(r, err), env), err)
		}
	}
	pillar, pillarenv := value.NewMap(), p.pillarenv
	for _, c := range checkouts {
		// A mounted remote only lends its files to the others.
		if c.remote.Mountpoint != "" || pillarenv != "" && c.env != pillarenv {
			continue
		}
		if p.cfg.PillarenvFromSaltenv {
			// As in Salt, the first remote's environment then shuts out the others.
			pillarenv = c.env
		}
		roots := []root{c}
		for _, other := range checkouts {
			if p.cfg.GitPillarIncludes && other != c && other.env == c.env {
				roots = append(roots, other)
			}
		}
		t := p.newTree(c.env, pillarenv)
		t.add(c.env, roots)
		pillar = p.merge(pillar, t.render(ctx, t.top(ctx), value.NewMap()))
	}
	return pillar
}

// gitFault words a failure for the minion, which is not told the URL.
func gitFault(r *Remote, err error) string {
	what := "cannot be read"
	if errors.Is(err, gitrepo.ErrNotFetched) {
		what = "has never been fetched"
	} else if errors.Is(err, gitrepo.ErrNoRef) {
		what = "has no such branch or tag"
	}
	return fmt.Sprintf("remote %s %s", r.label, what)
}

// selectRef returns the branch or tag of r that the request means, and the
// environment that it then is.
func (p *compilation) selectRef(r *Remote) (ref, env string) {
	ref, env = r.Branch, r.env
	if ref == anyEnv {
		if r.remote.AllSaltenvs != "" {
			return r.remote.AllSaltenvs, p.wantedEnv()
		}
		if ref = p.wantedEnv(); ref == baseEnv {
			ref = r.remote.Base
		}
	}
	switch {
	case env == anyEnv:
		return ref, cmp.Or(p.pillarenv, p.saltenv, p.cfg.GitPillarBase)
	case env != "":
		return ref, env
	case ref == r.remote.Base:
		return ref, baseEnv
	}
	return ref, ref
}

func (p *compilation) snapshot(ctx context.Context, r *Remote, ref string) (*gitrepo.Snapshot, error) {
	p.awaitFirstFetch(ctx, r)
	// A minion may name a branch or a tag, but no commit: history holds secrets
	// that were taken away from it.
	if refs, err := r.repo.Refs(); err == nil && r.Branch == anyEnv && ref == p.wantedEnv() &&
		!slices.Contains(refs.Branches, ref) && !slices.Contains(refs.Tags, ref) {
		if ref = r.remote.Fallback; ref == "" {
			return nil, gitrepo.ErrNoRef
		}
	}
	s, err := r.repo.Snapshot(ctx, ref)
	if errors.Is(err, gitrepo.ErrNoRef) && r.remote.Fallback != "" {
		s, err = r.repo.Snapshot(ctx, r.remote.Fallback)
	}
	if err == nil && r.remote.Root != "" {
		if e, ok := s.Follow(r.remote.Root); !ok || !e.IsDir() {
			return nil, fmt.Errorf("remote %s: the root %s is no folder of %s", r.URL, r.remote.Root, ref)
		}
	}
	return s, err
}

// inRepo returns the path in the repository of a name in the environment.
func (c *checkout) inRepo(name string) (string, bool) {
	if mount := c.remote.Mountpoint; mount != "" {
		var under bool
		if name, under = strings.CutPrefix(name+"/", mount+"/"); !under {
			return "", false
		}
	}
	return strings.TrimPrefix(path.Join("/", c.remote.Root, name), "/"), true
}

func (c *checkout) locate(name string) string { return path.Join(c.repo.Dir(), c.env, name) }

func (c *checkout) has(name string) bool {
	name, under := c.inRepo(name)
	e, ok := c.snapshot.Follow(name)
	return under && ok && !e.IsDir()
}

func (c *checkout) read(ctx context.Context, name string, limit int) ([]byte, error) {
	if !c.has(name) {
		return nil, fs.ErrNotExist
	}
	name, _ = c.inRepo(name)
	return c.snapshot.ReadFile(ctx, name, int64(limit))
}

func (c *checkout) list(ctx context.Context, dir string) ([]string, error) {
	if mount := c.remote.Mountpoint; mount != "" && (dir == "." || strings.HasPrefix(mount, dir+"/")) {
		dir = mount
	}
	inside, under := c.inRepo(dir)
	if !under {
		return nil, nil
	}
	var files []string
	c.walk(ctx, dir, inside, nil, &files)
	return files, ctx.Err()
}

// walk adds the files under inside, naming them from dir. It follows links, but
// none to a folder that it is in.
func (c *checkout) walk(ctx context.Context, dir, inside string, above []string, files *[]string) {
	if e, ok := c.snapshot.Follow(inside); inside != "" {
		if !ok || !e.IsDir() {
			return
		}
		inside = e.Path
	}
	if slices.Contains(above, inside) || ctx.Err() != nil {
		return
	}
	for _, e := range c.snapshot.Entries(inside) {
		name := path.Join(dir, strings.TrimPrefix(e.Path, inside))
		if target, ok := c.snapshot.Follow(e.Path); ok && !target.IsDir() {
			*files = append(*files, name)
		} else if ok && e.IsLink() && target.Path != "" && !strings.HasPrefix(e.Path, target.Path+"/") {
			c.walk(ctx, name, e.Path, append(above, inside), files)
		}
	}
}
