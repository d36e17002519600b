//go:build linux

package beacon

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

type maskBit struct {
	name string
	bit  uint32
}

var maskBits = [...]maskBit{
	{"access", unix.IN_ACCESS}, {"attrib", unix.IN_ATTRIB}, {"close_nowrite", unix.IN_CLOSE_NOWRITE}, {"close_write", unix.IN_CLOSE_WRITE},
	{"create", unix.IN_CREATE}, {"delete", unix.IN_DELETE}, {"delete_self", unix.IN_DELETE_SELF}, {"excl_unlink", unix.IN_EXCL_UNLINK},
	{"ignored", unix.IN_IGNORED}, {"modify", unix.IN_MODIFY}, {"moved_from", unix.IN_MOVED_FROM}, {"moved_to", unix.IN_MOVED_TO},
	{"move_self", unix.IN_MOVE_SELF}, {"oneshot", unix.IN_ONESHOT}, {"onlydir", unix.IN_ONLYDIR}, {"open", unix.IN_OPEN},
	{"unmount", unix.IN_UNMOUNT}, {"isdir", unix.IN_ISDIR},
}

// maskName names an event, as IN_CREATE|IN_ISDIR.
func maskName(mask uint32) string {
	var names []string
	for _, m := range maskBits {
		if mask&m.bit != 0 {
			names = append(names, "IN_"+strings.ToUpper(m.name))
		}
	}
	return strings.Join(names, "|")
}

// A rule is one entry of an inotify beacon's files.
type rule struct {
	path             string
	mask             uint32
	recurse, autoAdd bool

	// These exclude.
	prefixes, globs []string
	patterns        []*pyre.Regexp

	lastError string // each has its own, or two that fail would take turns to be news
}

func newInotify(options *value.Map) (watcher, error) {
	if !options.Has("files") {
		return nil, invalid("inotify", "must include files")
	}
	if options.Map("files") == nil {
		return nil, invalid("inotify", "invalid, files must be a dict")
	}
	rules := map[string]*rule{}
	for path, v := range options.Map("files").All() {
		r, err := parseRule(value.Str(path), v)
		if err != nil {
			return nil, err
		}
		rules[r.path] = r
	}
	return func(ctx context.Context, b *beacon) { watchFiles(ctx, b, rules, options.Bool("coalesce")) }, nil
}

func parseRule(path string, v any) (*rule, error) {
	options, ok := v.(*value.Map)
	switch {
	case !ok:
		return nil, invalid("inotify", "must be a list of dictionaries")
	case !filepath.IsAbs(path):
		return nil, invalid("inotify", fmt.Sprintf("must have absolute paths, not %q", path))
	case !options.Has("mask") && !options.Has("recurse") && !options.Has("auto_add"):
		return nil, invalid("inotify", "must contain mask, recurse or auto_add items")
	}
	for _, name := range []string{"auto_add", "recurse"} {
		if _, ok := options.Get(name).(bool); !ok && options.Has(name) {
			return nil, invalid("inotify", name+" must be boolean")
		}
	}
	r := &rule{path: filepath.Clean(path), recurse: options.Bool("recurse"), autoAdd: options.Bool("auto_add")}
	if err := r.readMask(options); err != nil {
		return nil, err
	}
	return r, r.readExcludes(options.Get("exclude"))
}

func (r *rule) readMask(options *value.Map) error {
	if !options.Has("mask") {
		r.mask = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MODIFY
		return nil
	}
	names, ok := value.Items(options.Get("mask"))
	if !ok {
		return invalid("inotify", "mask must be list")
	}
	for _, name := range names {
		i := slices.IndexFunc(maskBits[:], func(m maskBit) bool { return name == m.name && m.bit != unix.IN_ISDIR })
		if i < 0 {
			return invalid("inotify", "invalid mask option "+value.Str(name))
		}
		r.mask |= maskBits[i].bit
	}
	return nil
}

func (r *rule) readExcludes(v any) error {
	items, ok := value.Items(v)
	if !ok && value.Truthy(v) {
		return invalid("inotify", "exclude must be a list")
	}
	for _, item := range items {
		entries, ok := item.(*value.Map)
		if !ok {
			entries = value.NewMap(value.Str(item), nil)
		}
		for key, how := range entries.All() {
			text := value.Str(key)
			switch how, _ := how.(*value.Map); {
			case how.Bool("regex"):
				re, err := pyre.Compile(text, 0)
				if err != nil {
					return invalid("inotify", fmt.Sprintf("cannot exclude %q: %v", text, err))
				}
				r.patterns = append(r.patterns, re)
			case strings.Contains(text, "*"):
				r.globs = append(r.globs, text)
			default:
				r.prefixes = append(r.prefixes, text)
			}
		}
	}
	return nil
}

// prunes reports whether a path is excluded with all that may be below it.
func (r *rule) prunes(path string) bool {
	return slices.ContainsFunc(r.prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

func (r *rule) excludes(path string) bool {
	return r.prunes(path) ||
		slices.ContainsFunc(r.globs, func(glob string) bool { return pyre.Glob(glob, path) }) ||
		slices.ContainsFunc(r.patterns, func(re *pyre.Regexp) bool {
			match, _ := re.Search(path) // a search that gives up excludes nothing
			return match != nil
		})
}
