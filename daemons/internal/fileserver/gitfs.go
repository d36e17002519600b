package fileserver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/gitrepo"
	"github.com/brine/brine/daemons/internal/lru"
	"github.com/brine/brine/framing/value"
)

// ErrUnavailable means that the answer depends on a remote that cannot be read.
var ErrUnavailable = errors.New("gitfs is unavailable")

// GitFS is the Backend of git remotes. Where several hold a path, the first wins.
type GitFS struct {
	dir      string
	remotes  []*gitRemote
	listings *lru.Cache[string, *Listing]
	starting chan struct{} // a slot for each fetch that began lately
}

// newGitFS reads the gitfs settings in opts. Its mirrors are kept under dir.
func newGitFS(dir string, opts *value.Map) (*GitFS, error) {
	list, ok := value.Items(opts.Get("gitfs_remotes"))
	if !ok && opts.Bool("gitfs_remotes") {
		return nil, errors.New("gitfs_remotes is not a list")
	}
	remotes, err := gitrepo.ParseRemotes(opts, "gitfs", list, "saltenv", "saltenv_whitelist", "saltenv_blacklist", "disable_saltenv_mapping")
	if err != nil {
		return nil, err
	}
	g := &GitFS{dir: dir, listings: lru.New[string, *Listing](maxListings, maxListingBytes), starting: make(chan struct{}, fetchesAtOnce)}
	for _, remote := range remotes {
		r, err := newGitRemote(dir, remote, opts.Get("gitfs_saltenv"))
		if err != nil {
			return nil, err
		}
		g.remotes = append(g.remotes, r)
	}
	return g, nil
}

// Envs implements Backend.
func (g *GitFS) Envs() ([]string, error) {
	var envs []string
	for _, r := range g.remotes {
		envs = append(envs, r.envs()...)
	}
	slices.Sort(envs)
	return slices.Compact(envs), nil
}

// declares reports whether env may be served by a remote that has no fallback.
func (g *GitFS) declares(env string) bool {
	return gitrepo.IsSHA(env) || slices.ContainsFunc(g.remotes, func(r *gitRemote) bool {
		_, ok := slices.BinarySearch(r.envs(), env)
		return ok
	})
}

// treeOf returns the tree that a remote serves at a place, or nil.
func treeOf(ctx context.Context, r *gitRemote, p place, declared bool) (s *gitrepo.Snapshot, err error) {
	if declared || r.Fallback != "" {
		s, err = r.tree(ctx, p.ref)
	} else {
		_, err = r.repo.Refs() // it might declare the environment, were it known
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s", ErrUnavailable, err.Error()) // never to be taken for a missing file
	}
	return s, nil
}

// Find implements Backend. It fails, rather than pass over a remote that cannot
// be read and might hold the file.
func (g *GitFS) Find(ctx context.Context, env, name string) (*File, error) {
	name, ok := confine(name)
	if !ok {
		return nil, fs.ErrNotExist
	}
	declared := g.declares(env)
	for _, r := range g.remotes {
		p, ok := r.place(env)
		if !ok || !within(name, p.mountpoint) {
			continue
		}
		s, err := treeOf(ctx, r, p, declared)
		if err != nil {
			return nil, err
		} else if s == nil || name == p.mountpoint {
			continue
		}
		if e, ok := s.File(path.Join(p.root, strings.TrimPrefix(name[len(p.mountpoint):], "/"))); ok {
			return &File{
				Path: s.ID + ":" + e.Path, Rel: name, Stat: []int64{int64(e.Mode)}, content: contentID{blob: e.ID},
				open: func(ctx context.Context) (*os.File, error) { return s.Open(ctx, e) },
			}, nil
		}
	}
	return nil, fs.ErrNotExist
}

type mountedTree struct {
	place
	tree *gitrepo.Snapshot
}

// List implements Backend. A remote that cannot be read leaves a gap.
func (g *GitFS) List(ctx context.Context, env string) (*Listing, error) {
	var (
		trees []mountedTree
		gaps  []gap
		key   strings.Builder
	)
	declared := g.declares(env)
	for _, r := range g.remotes {
		p, ok := r.place(env)
		if !ok {
			continue
		}
		if s, err := treeOf(ctx, r, p, declared); err != nil {
			gaps = append(gaps, gap{p.mountpoint, err})
		} else if s != nil {
			trees = append(trees, mountedTree{p, s})
			fmt.Fprintf(&key, "%s\x00%s\x00%s\x00", s.ID, p.root, p.mountpoint)
		}
	}
	l, ok := g.listings.Get(key.String())
	if !ok {
		l = &Listing{Links: map[string]string{}}
		for _, t := range slices.Backward(trees) {
			t.addTo(l)
		}
		g.listings.Put(key.String(), l, key.Len()+l.finish())
	}
	if gaps != nil {
		partial := *l
		partial.gaps, l = gaps, &partial
	}
	return l, nil
}

func (t mountedTree) addTo(l *Listing) {
	entries := t.tree.Entries(t.root)
	if t.mountpoint != "" && len(entries) > 0 {
		l.Dirs = append(l.Dirs, t.mountpoint)
	}
	for _, e := range entries {
		// A copy does not keep the snapshot's memory alive.
		name := strings.Clone(path.Join(t.mountpoint, strings.TrimPrefix(e.Path[len(t.root):], "/")))
		if e.IsDir() {
			l.Dirs = append(l.Dirs, name)
			continue
		}
		l.Files = append(l.Files, name)
		delete(l.Links, name)
		if e.IsLink() {
			l.Links[name] = e.Target
		}
	}
}
