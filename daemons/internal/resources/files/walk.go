package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/sys"
)

// entry is something inside a folder that is being walked. It is reached
// through its open parent, so a link swapped in above it leads nowhere.
type entry struct {
	node
	dir        int // valid only during the visit
	name, path string
	rel        string // from the top
	depth      int    // 1 for what the top holds
}

// listsAsDir is true of folders, and of links to them.
func (e entry) listsAsDir() bool { return e.isDir() || e.isLink() && stat(e.path).isDir() }

func (e entry) setAttrs(attrs hostfile.Attrs) error { return setAttrs(e.dir, e.name, e.path, attrs) }

// remove removes e with all that it holds.
func (e entry) remove(ctx context.Context) error {
	if e.depth == 0 {
		return removeAll(e.path)
	}
	if !e.isDir() {
		return pathError("remove", e.path, sys.Unlinkat(e.dir, e.name, 0))
	}
	_, err := removeBelow(ctx, strings.TrimSuffix(e.path, e.rel), []string{e.rel})
	return err
}

// maxWalkDepth bounds the folders that a walk holds open.
const maxWalkDepth = 512

// walker visits all that lies below a folder, and follows no link there.
type walker struct {
	// visit may return fs.SkipDir to keep the walk out of a folder. Of each
	// folder it gets the files first, then the folders, then what those hold.
	visit func(entry) error
	// bottomUp has what a folder holds visited before the folder's siblings.
	bottomUp bool
	// skipClosed passes over a folder that may not be read.
	skipClosed bool
	// pinned, for a walk that makes changes, refuses a user's link on the way to the top.
	pinned bool
}

// walk does nothing if top is not a folder.
func (w walker) walk(ctx context.Context, top string) error {
	from := func(name string) error { return w.descend(ctx, entry{dir: sys.AT_FDCWD, name: name, path: top}, 0) }
	if w.pinned {
		return hostfile.Pinned(top+"/.", from)
	}
	return from(top)
}

func (w walker) descend(ctx context.Context, parent entry, flags int) error {
	if parent.depth == maxWalkDepth {
		return fmt.Errorf("%s is more than %d folders deep", parent.path, maxWalkDepth)
	}
	fd, err := sys.Openat(parent.dir, parent.name, syscall.O_RDONLY|sys.O_DIRECTORY|syscall.O_CLOEXEC|flags, 0)
	if isGone(err) || w.skipClosed && errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return pathError("open", parent.path, err)
	}
	dir := os.NewFile(uintptr(fd), parent.path)
	defer dir.Close()
	files, folders, err := list(dir, fd, parent)
	if err != nil {
		return err
	}
	into := func(folders []entry) error {
		for _, e := range folders {
			if err := w.descend(ctx, e, sys.O_NOFOLLOW); err != nil {
				return err
			}
		}
		return nil
	}
	if w.bottomUp {
		if err := into(folders); err != nil {
			return err
		}
	}
	var next []entry
	for _, e := range append(files, folders...) {
		if err := ctx.Err(); err != nil {
			return err
		}
		switch err := w.visit(e); {
		case err == nil && e.isDir() && !w.bottomUp:
			next = append(next, e)
		case err != nil && !errors.Is(err, fs.SkipDir) && !isGone(err):
			return err
		}
	}
	return into(next)
}

// isGone reports that a path was removed, or is no longer a folder.
func isGone(err error) bool { return errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOTDIR) }

func list(dir *os.File, fd int, parent entry) (files, folders []entry, err error) {
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		e := entry{
			dir: fd, name: name, depth: parent.depth + 1,
			path: strings.TrimSuffix(parent.path, "/") + "/" + name, rel: filepath.Join(parent.rel, name),
		}
		switch err := sys.Fstatat(fd, name, &e.Stat_t, sys.AT_SYMLINK_NOFOLLOW); {
		case isGone(err):
		case err != nil:
			return nil, nil, pathError("stat", e.path, err)
		case e.listsAsDir():
			folders = append(folders, e)
		default:
			files = append(files, e)
		}
	}
	return files, folders, err
}

// removeBelow removes paths, each given from top, without leaving top through
// a link. It returns the full paths of those that it removed.
func removeBelow(ctx context.Context, top string, paths []string) (removed []string, err error) {
	if len(paths) == 0 {
		return nil, nil
	}
	root, err := hostfile.OpenRoot(top)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, rel := range paths {
		if err := ctx.Err(); err != nil {
			return removed, err
		}
		if err := root.RemoveAll(rel); err != nil {
			return removed, err
		}
		removed = append(removed, filepath.Join(top, rel))
	}
	return removed, nil
}
