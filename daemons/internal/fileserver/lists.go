package fileserver

import (
	"context"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/brine/brine/framing/value"
)

func (s *Server) fileEnvs(_ context.Context, load *value.Map) (any, error) {
	backends := s.pick(load.Get("back"))
	if !load.Bool("sources") {
		envs, err := envsOf(backends)
		return value.Of(envs), err
	}
	reply := value.NewMap()
	for _, b := range backends {
		envs, err := b.Envs()
		if err != nil {
			return nil, err
		}
		reply.Set(b.name, envs)
	}
	return reply, nil
}

func envsOf(backends []namedBackend) (all []string, err error) {
	for _, b := range backends {
		envs, err := b.Envs()
		if err != nil {
			return nil, err
		}
		all = append(all, envs...)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

// listings returns what each backend holds for a request, and its prefix.
func (s *Server) listings(ctx context.Context, load *value.Map) (listings []*Listing, prefix string, err error) {
	env, ok := saltenv(load)
	if !ok {
		return nil, "", nil
	}
	prefix = strings.Trim(string(load.Bytes("prefix")), "/")
	for _, b := range s.pick(load.Get("fsbackend")) {
		l, err := b.List(ctx, env)
		if err != nil {
			return nil, "", err
		}
		for _, g := range l.gaps {
			if strings.HasPrefix(g.folder, prefix) || within(prefix, g.folder) {
				s.log.Error("A list of files is incomplete", "saltenv", env, "error", g.err)
			}
		}
		listings = append(listings, l)
	}
	return listings, prefix, nil
}

func saltenv(load *value.Map) (string, bool) {
	v, ok := load.Lookup("saltenv")
	env := value.Str(v)
	return env, ok && len(env) <= maxPathBytes
}

// merge returns the names that begin with prefix, sorted. They may be shared.
func merge(listings []*Listing, prefix string, part func(*Listing) []string) (names []string) {
	for _, l := range listings {
		more := part(l)
		from, _ := slices.BinarySearch(more, prefix)
		more = more[from:]
		more = more[:sort.Search(len(more), func(i int) bool { return !strings.HasPrefix(more[i], prefix) })]
		if len(names) == 0 {
			names = more
		} else if len(more) > 0 {
			names = slices.Concat(names, more)
			slices.Sort(names)
			names = slices.Compact(names)
		}
	}
	return names
}

func (s *Server) fileList(ctx context.Context, load *value.Map) (any, error) {
	listings, prefix, err := s.listings(ctx, load)
	return value.Of(merge(listings, prefix, func(l *Listing) []string { return l.Files })), err
}

func (s *Server) emptyDirList(ctx context.Context, load *value.Map) (any, error) {
	listings, prefix, err := s.listings(ctx, load)
	return value.Of(merge(listings, prefix, func(l *Listing) []string { return l.EmptyDirs })), err
}

// dirList leaves out the folders whose content is not all known. The state
// file.recurse then fails, where with clean it would delete what is not listed.
func (s *Server) dirList(ctx context.Context, load *value.Map) (any, error) {
	listings, prefix, err := s.listings(ctx, load)
	dirs := merge(listings, prefix, func(l *Listing) []string { return l.Dirs })
	for _, l := range listings {
		for _, g := range l.gaps {
			dirs = slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return within(dir, g.folder) || within(g.folder, dir) })
		}
	}
	return value.Of(dirs), err
}

// symlinkList gives a link only if it is the file that would be served.
func (s *Server) symlinkList(ctx context.Context, load *value.Map) (any, error) {
	listings, prefix, err := s.listings(ctx, load)
	reply := value.NewMap()
	for i, l := range listings {
		for _, name := range slices.Sorted(maps.Keys(l.Links)) {
			shadowed := slices.ContainsFunc(listings[:i], func(earlier *Listing) bool {
				_, ok := slices.BinarySearch(earlier.Files, name)
				return ok
			})
			if strings.HasPrefix(name, prefix) && !shadowed && !reply.Has(name) {
				reply.Set(name, l.Links[name])
			}
		}
	}
	return reply, err
}
