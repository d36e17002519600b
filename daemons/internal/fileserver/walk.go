package fileserver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/stamp"
)

// maxEntries ends a walk that links have made all but endless.
const maxEntries = 2_000_000

// A walk is a listing, with the stamps of all that it depends on: each folder,
// which changes when a name in it does, and the target of each link.
type walk struct {
	listing *Listing
	stamps  []pathStamp
}

type pathStamp struct {
	path  string
	stamp stamp.Stamp
}

func (w *walk) current() bool {
	return !slices.ContainsFunc(w.stamps, func(p pathStamp) bool { return stamp.At(p.path) != p.stamp })
}

// List implements Backend. While nothing changes it costs a stat of each folder
// and link, which unlike notifications also works on network file systems.
func (r *Roots) List(ctx context.Context, env string) (*Listing, error) {
	roots := r.Folders(env)
	if len(roots) == 0 {
		return emptyListing, nil
	}
	key := strings.Join(roots, "\x00")
	if w, ok := r.walks.Get(key); ok && w.current() {
		return w.listing, nil
	}
	start := time.Now()
	w := walker{Roots: r, walk: walk{listing: &Listing{Links: map[string]string{}}}}
	for _, w.root = range roots {
		if s := w.note(w.root); s.Mode().IsDir() {
			if _, err := w.folder(ctx, "", []stamp.Stamp{s}); err != nil {
				return nil, err
			}
		}
	}
	if w.failure != nil {
		return nil, w.failure
	}
	cost, settled := len(key)+w.listing.finish(), true
	for _, p := range w.stamps {
		cost += len(p.path) + 80
		settled = settled && p.stamp.Settled(start)
	}
	if settled {
		r.walks.Put(key, &w.walk, cost)
	}
	return w.listing, nil
}

type walker struct {
	*Roots
	walk
	root    string
	entries int
	failure error // a failing disk must not look like an empty one
}

// note takes a stamp, before what it stands for is read.
func (w *walker) note(path string) stamp.Stamp {
	var s stamp.Stamp
	if info, err := os.Stat(path); err == nil {
		s = stamp.Of(info)
	} else if !absent(err) && !errors.Is(err, fs.ErrPermission) {
		w.failure = err
	}
	w.stamps = append(w.stamps, pathStamp{path, s})
	return s
}

// folder lists rel, whose stamp is the last of above, and reports whether it is empty.
func (w *walker) folder(ctx context.Context, rel string, above []stamp.Stamp) (empty bool, err error) {
	entries, err := os.ReadDir(filepath.Join(w.root, rel))
	if absent(err) || errors.Is(err, fs.ErrPermission) {
		return false, nil // such as lost+found
	} else if err != nil {
		return false, err
	}
	if w.entries += len(entries); w.entries > maxEntries {
		return false, fmt.Errorf("%s holds more than %d entries", w.root, maxEntries)
	}
	for _, entry := range entries {
		if err := w.entry(ctx, path.Join(rel, entry.Name()), entry.Type(), above); err != nil {
			return false, err
		}
	}
	return len(entries) == 0, ctx.Err()
}

func (w *walker) entry(ctx context.Context, rel string, kind fs.FileMode, above []stamp.Stamp) (err error) {
	full, isLink, l := filepath.Join(w.root, rel), kind == fs.ModeSymlink, w.listing
	var s stamp.Stamp
	if isLink || kind.IsDir() {
		s = w.note(full)
	}
	empty := false
	switch {
	case !s.Mode().IsDir(), slices.ContainsFunc(above, s.SameFile):
	case isLink && w.rules.ConfineLinks:
		names, err := os.ReadDir(full)
		empty = err == nil && len(names) == 0
	default: // a hidden folder is entered too: each path is judged by itself
		if empty, err = w.folder(ctx, rel, append(above, s)); err != nil {
			return err
		}
	}
	if isLink && w.rules.HideLinks || w.ignored(rel) {
		return nil
	}
	if !s.Mode().IsDir() {
		l.Files = append(l.Files, rel)
	} else if l.Dirs = append(l.Dirs, rel); empty {
		l.EmptyDirs = append(l.EmptyDirs, rel)
	}
	if isLink {
		if target, err := os.Readlink(full); err == nil && (w.rules.ConfineLinks || w.staysInside(full, target)) {
			l.Links[rel] = target
		}
	}
	return nil
}

// staysInside decides whether a link is listed as one, for minions to recreate,
// or only as what it leads to. As in Salt, a target that begins with ".." is
// judged from the link itself, one level below its folder.
func (w *walker) staysInside(link, target string) bool {
	switch {
	case strings.HasPrefix(target, ".."):
		target = filepath.Join(link, target)
	case !filepath.IsAbs(target):
		target = filepath.Join(filepath.Dir(link), target)
	}
	for ; !stamp.At(target).Exists(); target = filepath.Dir(target) {
		if target == filepath.Dir(target) {
			return false
		}
	}
	_, inside := resolveWithin(w.root, target)
	return inside
}
