package archives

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
	"syscall"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// A survey is how the target differs from the archive.
type survey struct {
	missing  bool
	mistyped listing
}

func (x *extraction) survey(ctx context.Context) (s survey, err error) {
	root, err := hostfile.OpenRoot(x.Name)
	if errors.Is(err, fs.ErrNotExist) {
		return survey{missing: true}, nil
	} else if err != nil {
		return s, err
	}
	defer root.Close()
	var blocked error
	for i := 0; i < len(x.wanted) && ctx.Err() == nil; i++ {
		e := x.wanted[i]
		switch info, err := root.Lstat(path.Clean(e.Name)); {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
			s.missing = true
		case err != nil:
			blocked = err
		case info.IsDir() != (e.Kind == folder) || (info.Mode()&fs.ModeSymlink != 0) != (e.Kind == symlink):
			s.mistyped = append(s.mistyped, e)
		}
	}
	s.missing, s.mistyped = s.missing || blocked != nil, s.mistyped.sorted()
	// A link that leads out of the target is no obstacle if it is to be removed.
	if blocked != nil && s.mistyped == nil && !x.Clean && !x.CleanParent {
		return s, fmt.Errorf("cannot extract to %s: %w", x.target(), blocked)
	}
	return s, ctx.Err()
}

// compare plans what the target needs.
func (x *extraction) compare(ctx context.Context) (state.Plan, error) {
	if err := x.list(ctx); err != nil {
		return state.Plan{}, err
	}
	s, err := x.survey(ctx)
	if err != nil {
		return state.Plan{}, err
	}
	if s.mistyped != nil && !x.Force && !x.Clean && !x.CleanParent {
		return state.Plan{}, module.Failf("The below paths (relative to %s) exist, but are the incorrect type (file instead of directory, "+
			"symlink instead of file, etc.). To proceed with extraction, set 'force' to True. Note that this will remove these paths "+
			"before extracting.\n\n- %s", x.target(), strings.Join(s.mistyped.names(entry.shown), "\n- "))
	}
	var why string
	switch last, known := x.lastSum(); {
	case s.missing:
		why = ", due to absence of one or more files/dirs"
	case x.Overwrite || s.mistyped != nil:
	case x.HashUpdate && known && last != x.sum:
		why = ", due to source_hash update"
	default:
		return x.planOwnership(ctx)
	}
	if err := x.verify(ctx); err != nil {
		return state.Plan{}, err
	}
	foreseen := "Archive " + x.shownSource() + " would be extracted to " + x.target()
	if x.Clean {
		foreseen += ", after cleaning destination path(s)"
	}
	return state.Change(foreseen+why, nil, func(ctx context.Context) (state.Result, error) {
		defer x.dropSource()
		r := state.Result{Comment: x.shownSource() + " extracted to " + x.target() + why, Changes: value.NewMap()}
		if x.Trim > 0 {
			r.Comment += fmt.Sprintf(". Output was trimmed to %d number of lines", x.Trim)
		}
		if err := x.extract(ctx, s.mistyped, r.Changes); err != nil {
			return r, err
		}
		return r, x.finish(ctx, r.Changes)
	})
}

func (x *extraction) planOwnership(ctx context.Context) (state.Plan, error) {
	const present = "All files in archive are already present"
	differs, err := x.own(ctx, false)
	if err != nil {
		return state.Plan{}, err
	}
	if !differs {
		return state.Plan{Result: state.Result{Comment: present}}, x.remember(ctx)
	}
	foreseen := present + ". Ownership would be updated on one or more files/directories."
	return state.Change(foreseen, value.NewMap("updated ownership", true), func(ctx context.Context) (state.Result, error) {
		defer x.dropSource()
		r := state.Result{Comment: present, Changes: value.NewMap()}
		return r, x.finish(ctx, r.Changes)
	})
}

func (x *extraction) finish(ctx context.Context, changes *value.Map) error {
	changed, err := x.own(ctx, true)
	if changed {
		changes.Set("updated ownership", true)
	}
	if err != nil {
		return err
	}
	return x.remember(ctx)
}

// own reports whether anything lacks user or group, and if fix is set gives it them.
func (x *extraction) own(ctx context.Context, fix bool) (bool, error) {
	if x.owner == hostfile.Same {
		return false, nil
	}
	names := x.wanted.tops().names(func(e entry) string { return e.Name })
	if x.OwnershipOn != "" {
		names = []string{x.OwnershipOn}
	} else if slices.ContainsFunc(x.wanted, func(e entry) bool { return e.Name == "." }) {
		names = []string{"."}
	}
	root, err := hostfile.OpenRoot(x.Name)
	if err != nil {
		return false, err
	}
	defer root.Close()
	differs, err := enforce(ctx, root, names, x.owner, fix)
	if err != nil {
		err = fmt.Errorf("cannot enforce user and group in %s: %w", x.target(), err)
	}
	return differs, err
}

// extract clears the way and writes the members, noting both in changes.
func (x *extraction) extract(ctx context.Context, mistyped listing, changes *value.Map) error {
	f, err := hostfile.Open(x.path) // first, as it may lie in what is removed
	if err != nil {
		return err
	}
	defer f.Close()
	root, err := x.openTarget(ctx, changes)
	if err != nil {
		return err
	}
	defer root.Close()
	if x.Clean {
		mistyped = x.wanted.tops()
	}
	if err := x.remove(root, mistyped, changes); err != nil {
		return err
	}
	if err := extract(ctx, f, x.format, root, x.options); err != nil {
		return fmt.Errorf("%s was only partly extracted to %s: %w", x.shownSource(), x.target(), err)
	}
	changes.Set("extracted_files", x.report())
	return nil
}

func (x *extraction) openTarget(ctx context.Context, changes *value.Map) (*os.Root, error) {
	dir := filepath.Clean(x.Name)
	if _, err := os.Lstat(dir); err == nil && x.CleanParent {
		if err := hostfile.Pinned(dir, os.RemoveAll); err != nil {
			return nil, err
		}
		changes.Set("removed", "Directory "+x.target()+" was removed prior to the extraction")
	}
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := hostfile.MakeDirs(ctx, dir, hostfile.Attrs{UID: x.owner.UID, GID: hostfile.Keep, Mode: hostfile.Keep}); err != nil {
			return nil, err
		}
		changes.Set("directories_created", []string{x.target()})
	}
	return hostfile.OpenRoot(dir)
}

func (x *extraction) remove(root *os.Root, doomed listing, changes *value.Map) error {
	removed := value.NewList()
	for _, e := range doomed {
		name := path.Clean(e.Name)
		if _, err := root.Lstat(name); err != nil {
			continue // it was never there, or has gone with its folder
		}
		if err := root.RemoveAll(name); err != nil {
			return err
		}
		removed.Append(x.target() + e.shown())
		changes.Set("removed", removed)
	}
	return nil
}

// report names the members as the tool that Salt would have used does.
func (x *extraction) report() []string {
	if x.format == "zip" {
		return x.members.reportZip(x.options, x.Trim)
	}
	name := func(e entry) string { return e.Name }
	if x.Options.Set {
		name = entry.shown
	}
	names := x.members.chosen(x.options).names(name)
	if x.Trim > 0 {
		return names[:min(len(names), int(x.Trim))]
	}
	return names
}
