package files

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

// listArgs choose the files of the file server that file.recurse copies.
type listArgs struct {
	Source       []string        `salt:"source,required" doc:"A salt:// folder, or a list of which the first that exists is taken."`
	Merge        bool            `salt:"merge" default:"false" doc:"Take every source that exists; the earlier wins."`
	IncludePat   []string        `salt:"include_pat" doc:"Globs, or regular expressions after E@, of what to copy."`
	ExcludePat   []string        `salt:"exclude_pat" doc:"Likewise, of what neither to copy nor to clean."`
	MaxDepth     module.Opt[int] `salt:"maxdepth" doc:"How many levels of folders to enter."`
	IncludeEmpty bool            `salt:"include_empty" default:"false" doc:"Copy empty folders too."`
	KeepSymlinks bool            `salt:"keep_symlinks" default:"false" doc:"Copy links as links."`
}

// listing is what file.recurse manages, by path on the minion.
type listing struct {
	top     string
	files   map[string]string // to the source
	links   map[string]string // to the target
	dirs    map[string]string // those that hold a file, or are wanted though empty
	parents map[string]bool   // every folder that something lies in
}

// listingOf returns the listing of the file.recurse whose chunk c has.
func listingOf(ctx context.Context, c *state.Call, top string) (*listing, error) {
	args := value.NewMap()
	for _, key := range []string{"source", "merge", "include_pat", "exclude_pat", "maxdepth", "include_empty", "keep_symlinks"} {
		args.Set(key, c.Low.Get(key))
	}
	var l *listing
	list := module.Func("recurse", "", func(ctx context.Context, c *state.Call, a listArgs) (_ any, err error) {
		l, err = a.list(ctx, c, top)
		return nil, err
	})
	_, err := module.NewTable(module.New("file", list)).Call(ctx, c, "file.recurse", nil, args)
	return l, err
}

func (a listArgs) list(ctx context.Context, c *state.Call, top string) (*listing, error) {
	l := &listing{top: top, files: map[string]string{}, links: map[string]string{}, dirs: map[string]string{}, parents: map[string]bool{}}
	if c.Files == nil {
		return nil, errors.New("there is no file server here")
	}
	for _, url := range a.Source {
		if !strings.HasPrefix(url, "salt://") {
			return nil, module.Failf("Invalid source '%s' (must be a salt:// URI)", web.Redact(trimSlash(url)))
		}
	}
	found := false
	for _, url := range a.Source {
		ref, _ := fileclient.Parse(url, c.Saltenv())
		ref.Path = strings.Trim(ref.Path, "/")
		dirs, err := c.Files.Dirs(ctx, ref.Saltenv, ref.Path)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(dirs, ref.Path) {
			continue
		}
		if err := a.add(ctx, c, l, ref, dirs); err != nil {
			return nil, err
		}
		if found = true; !a.Merge {
			break
		}
	}
	if !found {
		return nil, errors.New("none of the specified sources were found")
	}
	if _, listed := l.dirs[top]; listed || !a.IncludeEmpty || lstat(top).isLink() {
		return l, nil
	}
	// The top is a folder of the source too, and so gets the owner and mode.
	chosen, err := a.chooses(".")
	if chosen {
		l.dirs[top+"/."] = "" // as Salt's results spell it
	}
	return l, err
}

// add lists one source, of whose folders dirs has the names.
func (a listArgs) add(ctx context.Context, c *state.Call, l *listing, ref fileclient.Ref, dirs []string) error {
	prefix := ref.Path + "/"
	files, err := c.Files.Files(ctx, ref.Saltenv, prefix)
	if err != nil {
		return err
	}
	each := func(names []string, take func(name, dest string)) {
		for _, name := range names {
			rel, below := strings.CutPrefix(name, prefix)
			if dest := filepath.Join(l.top, rel); below && err == nil && l.isFree(dest) {
				var chosen bool
				if chosen, err = a.chooses(rel); chosen {
					take(name, dest)
					l.occupy(dest)
				}
			}
		}
	}
	if a.KeepSymlinks {
		links, err := c.Files.Links(ctx, ref.Saltenv, prefix)
		if err != nil {
			return err
		}
		names := value.NewMap("names", links.Keys()).Strings("names")
		slices.Sort(names)
		each(names, func(name, dest string) { l.links[dest] = links.Text(name) })
		throughLink := func(name string) bool {
			return slices.ContainsFunc(names, func(link string) bool { return within(name, link) })
		}
		files, dirs = slices.DeleteFunc(files, throughLink), slices.DeleteFunc(dirs, throughLink)
	}
	each(files, func(name, dest string) {
		l.files[dest] = "salt://" + name + "?saltenv=" + ref.Saltenv
		l.dirs[filepath.Dir(dest)] = ""
	})
	if a.IncludeEmpty {
		each(dirs, func(_, dest string) { l.dirs[dest] = "" })
	}
	return err
}

// chooses also refuses a name with which a server would lead out of the folder.
func (a listArgs) chooses(rel string) (bool, error) {
	if !filepath.IsLocal(rel) || a.MaxDepth.Set && strings.Count(rel, "/") > a.MaxDepth.Value {
		return false, nil
	}
	if excluded, err := patterns(a.ExcludePat).match(rel); excluded || err != nil {
		return false, err
	}
	if strings.Join(a.IncludePat, "") == "" {
		return true, nil
	}
	return patterns(a.IncludePat).match(rel)
}

// isFree reports that nothing listed has this path or lies in it, and that no
// file or link is listed above it.
func (l *listing) isFree(path string) bool {
	if _, isDir := l.dirs[path]; isDir || l.parents[path] {
		return false
	}
	for ; len(path) > len(l.top); path = filepath.Dir(path) {
		if l.files[path] != "" || l.links[path] != "" {
			return false
		}
	}
	return true
}

func (l *listing) occupy(path string) {
	for path = filepath.Dir(path); !l.parents[path]; path = filepath.Dir(path) {
		l.parents[path] = true
	}
}
