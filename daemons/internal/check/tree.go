package check

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/fileserver"
	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

// maxFileBytes is the size of the largest file that is read.
const maxFileBytes = 16 << 20

// A tree is one environment of file_roots or pillar_roots.
type tree struct {
	paths map[string]string // of the files on this host, by their names in the tree
	names []string
}

// trees lists the environments of a setting, as the file server would.
func (r *reader) trees(ctx context.Context, roots *value.Map, rules fileserver.Rules, at Place) ([]*tree, error) {
	roots, err := everyEnvironment(roots)
	if err != nil {
		return nil, err
	}
	server, err := fileserver.NewRoots(roots, rules)
	if err != nil {
		return nil, err
	}
	var all []*tree
	for _, key := range roots.Keys() {
		env := value.Str(key)
		for _, folder := range server.Folders(env) {
			r.noteUnlisted(folder, at)
		}
		listing, err := server.List(ctx, env)
		if err != nil {
			return nil, fmt.Errorf("listing the environment %s: %w", env, err)
		}
		t := &tree{paths: map[string]string{}}
		for _, name := range listing.Files {
			if r.excluded(name) {
				continue
			}
			if f, err := server.Find(ctx, env, name); err == nil {
				t.paths[name] = f.Path
			} else if !errors.Is(err, fs.ErrNotExist) {
				r.add(Unread, "file", name, err.Error(), at)
			}
		}
		t.names = slices.Sorted(maps.Keys(t.paths))
		all = append(all, t)
	}
	return all, nil
}

// everyEnvironment spells out the environments that __env__ stands for on this host.
func everyEnvironment(roots *value.Map) (*value.Map, error) {
	const wildcard = "__env__"
	all := roots.Copy()
	for _, folder := range roots.Strings(wildcard) {
		before, after, ok := strings.Cut(folder, wildcard)
		if !ok {
			continue
		}
		matches, err := filepath.Glob(before + "*" + strings.ReplaceAll(after, wildcard, "*"))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", folder, err)
		}
		for _, match := range matches {
			env, _, _ := strings.Cut(strings.TrimPrefix(match, before), "/")
			env = strings.TrimSuffix(env, strings.Split(after, "/")[0])
			if !all.Has(env) {
				var folders []string
				for _, f := range roots.Strings(wildcard) {
					folders = append(folders, strings.ReplaceAll(f, wildcard, env))
				}
				all.Set(env, folders)
			}
		}
		all.Delete(wildcard)
	}
	return all, nil
}

// noteUnlisted tells of each folder in a root that cannot be listed, which the file server passes over.
func (r *reader) noteUnlisted(root string, at Place) {
	_ = filepath.WalkDir(root+string(filepath.Separator), func(file string, entry fs.DirEntry, err error) error { // which returns no error
		name, _ := filepath.Rel(root, file)
		switch {
		case name != "." && entry.IsDir() && r.excluded(filepath.ToSlash(name)):
			return fs.SkipDir
		case at.File == "" && name == "." && errors.Is(err, fs.ErrNotExist): // Salt's default roots need not exist
			if !strings.HasPrefix(filepath.Base(filepath.Dir(root)), "spm") {
				r.add(Note, "folder", root, "is a default root, and does not exist", at)
			}
		case err != nil:
			r.add(Unread, "folder", filepath.Clean(file), cause(err), at)
		}
		return nil
	})
}

func cause(err error) string {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err.Error()
	}
	return err.Error()
}

// excluded reports whether a file, or a folder above it, is hidden or is to be left out.
func (c *checker) excluded(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if path.Base(name) == ".git" || slices.ContainsFunc(c.Exclude, func(glob string) bool { return pyre.Glob(strings.TrimSuffix(glob, "/"), name) }) {
			return true
		}
	}
	return false
}

// matching returns the names that a pattern may stand for, and those below them.
func (t *tree) matching(pattern string) (names []string) {
	glob := globOf(strings.TrimSuffix(pattern, "/"))
	prefix := glob[:strings.IndexAny(glob+"*", "*[")]
	first, _ := slices.BinarySearch(t.names, prefix)
	for _, name := range t.names[first:] {
		if !strings.HasPrefix(name, prefix) {
			break
		}
		if pyre.Glob(glob, name) || pyre.Glob(glob+"/*", name) {
			names = append(names, name)
		}
	}
	return names
}

func (c *checker) readFile(file string) (string, error) {
	text, err := hostfile.Read(file, maxFileBytes)
	if err == nil {
		c.filesRead[file] = true
	}
	return strings.TrimPrefix(string(text), "\ufeff"), err
}
