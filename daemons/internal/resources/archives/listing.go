package archives

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// The bounds of a listing, which is held in memory.
const (
	maxMembers   = 1 << 20
	maxNameBytes = 128 << 20
)

// A listing is an archive's members in their order.
type listing []entry

func list(ctx context.Context, f *os.File, format string) (listing, error) {
	var l lister
	err := walk(ctx, f, format, l.add)
	return l.all, err
}

type lister struct {
	all       listing
	nameBytes int
}

func (l *lister) add(m member) error {
	if l.nameBytes += len(m.Name) + len(m.Link); l.nameBytes > maxNameBytes || len(l.all) == maxMembers {
		return fmt.Errorf("it has more than %d members or %d bytes of names", maxMembers, maxNameBytes)
	}
	// The names may be parts of a much larger header.
	l.all = append(l.all, entry{m.Kind, strings.Clone(m.Name), strings.Clone(m.Link), m.Size})
	return nil
}

// shown returns the name with a slash after a folder's.
func (e entry) shown() string {
	if e.Kind == folder {
		return e.Name + "/"
	}
	return e.Name
}

// placed returns the entries that options want, with their names in the target.
func (l listing) placed(o options) listing {
	var all listing
	for _, e := range l {
		if e, wanted := o.place(e); wanted {
			all = append(all, e)
		}
	}
	return all
}

// A screen refuses members that are not safe to extract. It sees them in order.
type screen struct {
	format string
	files  map[string]bool // the names whose latest member is a regular file

	bytes, maxBytes uint64
}

func newScreen(format string, o options) screen {
	return screen{format: format, maxBytes: uint64(o.maxBytes)}
}

func (s *screen) admit(e entry) error {
	name := path.Clean(e.Name)
	var why string
	switch {
	case slices.Contains(strings.Split(e.Name, "/"), ".."):
		why = "its path holds '..'"
	case name == "." && e.Kind != folder:
		why = "it would replace the target folder"
	case s.maxBytes > 0 && e.Size > s.maxBytes-s.bytes:
		why = fmt.Sprintf("with it the archive unpacks to more than archive_max_size, %d bytes", s.maxBytes)
	case e.Kind == special:
		why = "it is a device or a pipe"
	case e.Kind == hardLink && !s.files[path.Clean(e.Link)]:
		why = "it is a hard link to something other than an earlier file of the archive"
	case e.Kind == symlink && s.format == "zip" && (path.IsAbs(e.Link) || !filepath.IsLocal(path.Join(path.Dir(name), e.Link))):
		why = "it is a link that leads out of the target folder"
	}
	if why != "" {
		return fmt.Errorf("refusing to extract %q: %s", e.Name, why)
	}
	if s.bytes += e.Size; s.files == nil {
		s.files = map[string]bool{}
	}
	if s.files[name] = e.Kind == regular || e.Kind == hardLink; len(s.files) > maxMembers {
		return errors.New("the archive has too many members")
	}
	return nil
}

// check screens every entry, so that a bad archive is refused before any of it is written.
func (l listing) check(format string, o options) error {
	s := newScreen(format, o)
	for _, e := range l {
		if err := s.admit(e); err != nil {
			return err
		}
	}
	return nil
}

// tops returns what the entries put directly in the target, folders first.
func (l listing) tops() listing {
	kinds := map[string]kind{}
	for _, e := range l {
		if first, _, below := strings.Cut(path.Clean(e.Name), "/"); below {
			kinds[first] = folder
		} else if first != "." {
			kinds[first] = e.Kind
		}
	}
	var all listing
	for name, k := range kinds {
		all = append(all, entry{Kind: k, Name: name})
	}
	return all.sorted()
}

// sorted returns the folders, the files and the symbolic links, each by name.
func (l listing) sorted() listing {
	rank := map[kind]int{folder: -1, symlink: 1}
	return slices.SortedFunc(slices.Values(l), func(a, b entry) int {
		if d := rank[a.Kind] - rank[b.Kind]; d != 0 {
			return d
		}
		return strings.Compare(a.shown(), b.shown())
	})
}

// withParents adds the folder of each file where that is no member, as is usual in a zip.
func (l listing) withParents() listing {
	all, seen := slices.Clone(l), map[string]bool{"": true}
	for _, e := range l {
		seen[e.shown()] = true
	}
	for _, e := range l {
		if dir, _ := path.Split(e.Name); e.Kind == regular && !seen[dir] {
			all, seen[dir] = append(all, entry{Kind: folder, Name: strings.TrimRight(dir, "/")}), true
		}
	}
	return all
}

// describe returns what archive.list gives with verbose. To it, as to Salt,
// the . of ./name is a folder like any other.
func (l listing) describe() *value.Map {
	lists := map[string][]string{}
	sharedTop := ""
	for i, e := range l.sorted() {
		key := "files"
		switch e.Kind {
		case folder:
			key = "dirs"
		case symlink:
			key = "links"
		}
		lists[key] = append(lists[key], e.shown())
		if !strings.Contains(e.Name, "/") {
			lists["top_level_"+key] = append(lists["top_level_"+key], e.shown())
		}
		if top := e.shown()[:strings.Index(e.shown(), "/")+1]; i == 0 {
			sharedTop = top
		} else if top != sharedTop {
			sharedTop = ""
		}
	}
	if sharedTop != "" {
		lists["top_level_dirs"] = []string{sharedTop}
	}
	m := value.NewMap()
	for key := range strings.FieldsSeq("dirs files links top_level_dirs top_level_files top_level_links") {
		m.Set(key, lists[key])
	}
	return m
}

// chosen returns the entries that options want, with their names in the archive.
func (l listing) chosen(o options) listing {
	return slices.DeleteFunc(slices.Clone(l), func(e entry) bool {
		_, wanted := o.place(e)
		return !wanted
	})
}

func (l listing) names(name func(entry) string) []string {
	all := make([]string, len(l))
	for i, e := range l {
		all[i] = name(e)
	}
	return all
}

func (l listing) reportZip(o options, limit trim) []string {
	names := l.chosen(o).names(entry.shown)
	if limit > 0 && len(names) > int(limit) {
		return append(names[:limit], fmt.Sprintf("List trimmed after %d files.", limit))
	}
	return names
}
