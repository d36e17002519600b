package files

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// patterns are globs, or regular expressions after E@.
type patterns []string

func (p patterns) match(path string) (bool, error) {
	for _, pattern := range p {
		expr, isRegexp := strings.CutPrefix(pattern, "E@")
		if !isRegexp {
			if pyre.Glob(pattern, path) {
				return true, nil
			}
			continue
		}
		re, err := pyre.Compile(expr, 0)
		if err != nil {
			return false, err
		}
		if m, err := re.Search(path); m != nil || err != nil {
			return m != nil, err
		}
	}
	return false, nil
}

// cleaner finds what the argument clean removes from a folder.
type cleaner struct {
	top     string
	exclude patterns
	paths   map[string]bool // to keep, with the folders above them
	trees   []string        // to keep with all that they hold
}

// newCleaner keeps what the file states that this one requires manage.
func newCleaner(ctx context.Context, c *state.Call, top string, exclude patterns) (*cleaner, error) {
	k := &cleaner{top: filepath.Clean(top), exclude: exclude, paths: map[string]bool{}}
	for _, low := range requiredFiles(c) {
		name := filepath.Clean(hostfile.ExpandHome(value.Str(low.Get("name"))))
		if !within(name, k.top) {
			continue
		}
		k.keep(name)
		if low.Text("fun") != "recurse" {
			k.trees = append(k.trees, name)
			continue
		}
		other, err := listingOf(ctx, &state.Call{Env: c.Env, Low: low}, name)
		if err != nil {
			return nil, fmt.Errorf("finding the files to keep in %s: %w", name, err)
		}
		k.keepListed(other)
	}
	return k, nil
}

// requiredFiles returns the chunks of the file states that c's requires.
func requiredFiles(c *state.Call) (found []*value.Map) {
	var wanted []string
	for _, requisite := range c.Low.List("require") {
		if m, ok := requisite.(*value.Map); ok {
			requisite = cmp.Or(m.Get("file"), m.Get("id"))
		}
		if requisite != nil {
			wanted = append(wanted, value.Str(requisite))
		}
	}
	for _, low := range c.Chunks {
		name, id := value.Str(low.Get("name")), value.Str(low.Get("__id__"))
		if low.Text("state") == "file" && slices.ContainsFunc(wanted, func(w string) bool {
			return w == name || w == id || pyre.Glob(w, name) || pyre.Glob(w, id)
		}) {
			found = append(found, low)
		}
	}
	return found
}

func (k *cleaner) keep(path string) {
	for ; !k.paths[path]; path = filepath.Dir(path) {
		k.paths[path] = true
	}
}

func (k *cleaner) keepListed(l *listing) {
	for _, group := range []map[string]string{l.files, l.links, l.dirs} {
		for path := range group {
			k.keep(path)
		}
	}
}

// find returns, sorted and from the top, the outermost paths to remove. each,
// unless nil, is told of them and of all that they hold.
func (k *cleaner) find(ctx context.Context, each func(path string)) (doomed []string, err error) {
	inside := map[string]bool{}
	err = walker{visit: func(e entry) error {
		if slices.ContainsFunc(k.trees, func(tree string) bool { return within(e.path, tree) }) {
			return fs.SkipDir
		}
		if !inside[filepath.Dir(e.rel)] {
			if excluded, err := k.exclude.match(e.rel); k.paths[e.path] || excluded || err != nil {
				return err
			}
			doomed = append(doomed, e.rel)
		}
		if each == nil {
			return fs.SkipDir
		}
		if e.isDir() {
			inside[e.rel] = true
		}
		each(e.path)
		return nil
	}}.walk(ctx, k.top)
	slices.Sort(doomed)
	return doomed, err
}
