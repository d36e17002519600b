package fileserver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/brine/brine/daemons/internal/lru"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/stamp"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

const (
	anyEnv          = "__env__"
	maxListings     = 256
	maxListingBytes = 128 << 20
)

// Rules says which of the files under a root are served. The zero value is
// Salt's default.
type Rules struct {
	// IgnoreRegex and IgnoreGlob hide the files whose paths they match.
	IgnoreRegex, IgnoreGlob []string
	// ConfineLinks refuses links that lead out of a root, and lists nothing below
	// a link. It is the opposite of fileserver_followsymlinks.
	ConfineLinks bool
	// HideLinks leaves links out of lists.
	HideLinks bool
}

// Roots is the Backend of folders on this machine.
type Roots struct {
	roots   map[string][]string
	rules   Rules
	regexps []*pyre.Regexp
	walks   *lru.Cache[string, *walk]
}

// NewRoots returns the backend for a setting such as file_roots, as the config
// package leaves it: a list of folders for each environment. Those under
// __env__ serve every other environment, whose name replaces __env__ in them.
func NewRoots(roots *value.Map, rules Rules) (*Roots, error) {
	r := &Roots{roots: map[string][]string{}, rules: rules, walks: lru.New[string, *walk](maxListings, maxListingBytes)}
	for env, v := range roots.All() {
		items, ok := value.Items(v)
		if !ok {
			return nil, fmt.Errorf("the roots of %s are not a list", value.Repr(env))
		}
		folders := make([]string, len(items))
		for i, item := range items {
			if folders[i], _ = item.(string); folders[i] == "" {
				return nil, fmt.Errorf("a root of %s is %s, not a folder", value.Repr(env), value.Repr(item))
			}
		}
		r.roots[value.Str(env)] = folders
	}
	for _, pattern := range rules.IgnoreRegex {
		re, err := pyre.Compile(pattern, 0)
		if err != nil {
			return nil, fmt.Errorf("file_ignore_regex: %w", err)
		}
		r.regexps = append(r.regexps, re)
	}
	return r, nil
}

// Envs implements Backend.
func (r *Roots) Envs() ([]string, error) { return slices.Sorted(maps.Keys(r.roots)), nil }

// Folders returns the roots of an environment, in order. A name that is not a
// single element of a path, or is hidden like .git, is never put into one.
func (r *Roots) Folders(env string) []string {
	folders, ok := r.roots[env]
	if ok {
		return folders
	}
	_, plain := confine(env)
	plain = plain && !strings.Contains(env, "/") && env[0] != '.'
	for _, folder := range r.roots[anyEnv] {
		if plain || !strings.Contains(folder, anyEnv) {
			folders = append(folders, strings.ReplaceAll(folder, anyEnv, env))
		}
	}
	return folders
}

// Find implements Backend.
func (r *Roots) Find(_ context.Context, env, name string) (*File, error) {
	name, ok := confine(name)
	if !ok {
		return nil, fs.ErrNotExist
	}
	now := time.Now()
	for _, root := range r.Folders(env) {
		full := filepath.Join(root, name)
		info, err := os.Stat(full)
		if err != nil && !absent(err) {
			return nil, err // a later root's file must not stand in for this one
		}
		if err != nil || !info.Mode().IsRegular() || r.ignored(full) {
			continue
		}
		f := &File{Path: full, Rel: name, Stat: statList(info)}
		f.open = func(context.Context) (*os.File, error) { return regular(os.OpenFile(full, readFlags, 0)) }
		if r.rules.ConfineLinks {
			inner, ok := resolveWithin(root, full)
			if !ok {
				continue
			}
			f.open = func(context.Context) (*os.File, error) { return regular(openWithin(root, inner)) }
		}
		if s := stamp.Of(info); s.Settled(now) {
			f.content.stamp = s
		}
		return f, nil
	}
	return nil, fs.ErrNotExist
}

// ignored also holds for a path that could not be checked.
func (r *Roots) ignored(path string) bool {
	for _, re := range r.regexps {
		if m, err := re.Search(path); m != nil || err != nil {
			return true
		}
	}
	return slices.ContainsFunc(r.rules.IgnoreGlob, func(glob string) bool { return pyre.Glob(glob, path) })
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) ||
		errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.ENAMETOOLONG)
}

// readFlags keep an open from waiting, should a file be swapped for a FIFO or a device.
const readFlags = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY

// regular passes on the result of an open, if that is a regular file.
func regular(f *os.File, err error) (*os.File, error) {
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%s is not a regular file", f.Name()), f.Close())
	}
	return f, nil
}

// resolveWithin returns where path leads, relative to root, if that is below root.
func resolveWithin(root, path string) (string, bool) {
	root, rootErr := filepath.EvalSymlinks(root)
	path, pathErr := filepath.EvalSymlinks(path)
	inner, err := filepath.Rel(root, path)
	return inner, errors.Join(rootErr, pathErr, err) == nil && filepath.IsLocal(inner)
}

// openWithin cannot leave root, even by a link made since name was resolved.
func openWithin(root, name string) (*os.File, error) {
	dir, err := os.OpenRoot(root)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.OpenFile(name, readFlags, 0)
}

func statList(info fs.FileInfo) []int64 {
	st := sys.StatOf(info)
	return []int64{
		int64(st.Mode), int64(st.Ino), int64(st.Dev), int64(st.Nlink), int64(st.Uid), int64(st.Gid),
		st.Size, st.Atim.Sec, st.Mtim.Sec, st.Ctim.Sec,
	}
}
