package files

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

// copier copies files and whole folders. Links inside a folder stay links.
type copier struct {
	// attrs returns those of a copy, given its original.
	attrs func(original node) hostfile.Attrs
	times bool // keep the times of a lone file too
}

func exactCopier() copier { return copier{attrs: node.attrs, times: true} }

// place copies from, of which n tells, beside to and then gives it that name.
func (k copier) place(ctx context.Context, from string, n node, to string, top hostfile.Attrs) error {
	if n.isDir() && within(hostfile.Resolve(filepath.Dir(trimSlash(to))), hostfile.Resolve(trimSlash(from))) {
		return fmt.Errorf("%s cannot be copied into itself", from)
	}
	return swapIn(to, func(temp string) error {
		if err := k.one(ctx, entry{node: n, dir: sys.AT_FDCWD, name: from, path: from}, temp, top); err != nil {
			return err
		}
		if !n.isDir() {
			return nil
		}
		return k.below(ctx, from, n, temp, top)
	})
}

// below fills the new folder to. That is closed to others until all is copied.
func (k copier) below(ctx context.Context, from string, n node, to string, top hostfile.Attrs) error {
	k.times = true
	var folders []entry
	err := walker{visit: func(e entry) error {
		if e.isDir() {
			folders = append(folders, e)
		}
		return k.one(ctx, e, filepath.Join(to, e.rel), k.attrs(e.node))
	}}.walk(ctx, from)
	if err != nil {
		return err
	}
	for _, e := range slices.Backward(folders) {
		if err := k.finish(filepath.Join(to, e.rel), e.node, k.attrs(e.node)); err != nil {
			return err
		}
	}
	return k.finish(to, n, top)
}

// into copies what the folder from holds into the folder to, which keeps the rest.
func (k copier) into(ctx context.Context, from, to string) error {
	return walker{visit: func(e entry) error {
		dest := filepath.Join(to, e.rel)
		switch old := lstat(dest); {
		case old.isDir() && e.isDir():
			return nil
		case old.exists() && old.isDir() != e.isDir():
			return fmt.Errorf("only one of %s and %s is a directory", e.path, dest)
		}
		return cmp.Or(k.place(ctx, e.path, e.node, dest, k.attrs(e.node)), fs.SkipDir)
	}}.walk(ctx, from)
}

func (k copier) finish(path string, original node, attrs hostfile.Attrs) error {
	if k.times {
		err := sys.UtimesNanoAt(sys.AT_FDCWD, path, []sys.Timespec{original.Atim, original.Mtim}, sys.AT_SYMLINK_NOFOLLOW)
		if err != nil {
			return pathError("touch", path, err)
		}
	}
	return setPathAttrs(path, attrs)
}

// one copies a file or a link, or makes an empty folder.
func (k copier) one(ctx context.Context, e entry, to string, attrs hostfile.Attrs) (err error) {
	switch {
	case e.isDir():
		return os.Mkdir(to, 0o700)
	case e.isLink():
		var target string
		if target, err = os.Readlink(e.path); err == nil {
			err = os.Symlink(target, to)
		}
	case e.isFile():
		err = copyFile(ctx, e, to)
	default:
		err = fmt.Errorf("%s is not a file, a folder or a link", e.path)
	}
	if err != nil {
		return err
	}
	return k.finish(to, e.node, attrs)
}

func copyFile(ctx context.Context, e entry, to string) error {
	in, err := hostfile.Open(e.path)
	if err != nil {
		return err
	}
	defer in.Close()
	var opened node
	if err := sys.Fstat(int(in.Fd()), &opened.Stat_t); err != nil || !opened.sameAs(e.node) {
		return fmt.Errorf("%s was replaced while it was being copied", e.path)
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(hostfile.Copy(ctx, out, in), out.Sync(), out.Close())
}

// move gives from the name to, in place of what has it. Between file systems
// it copies, if that is allowed.
func move(ctx context.Context, from, to string, mayCopy bool) error {
	from, to = trimSlash(from), trimSlash(to)
	n, old := lstat(from), lstat(to)
	if old.isDir() && within(hostfile.Resolve(filepath.Dir(from)), hostfile.Resolve(to)) || n.sameAs(old) {
		return fmt.Errorf("%s is %s itself, or holds it", to, from)
	}
	// What is in the way is set aside, and comes back if the move fails.
	aside := filepath.Join(filepath.Dir(to), ".brine-"+rand.Text())
	inTheWay := old.isDir() || old.exists() && n.isDir()
	if inTheWay {
		if err := os.Rename(to, aside); err != nil {
			return err
		}
	}
	err := os.Rename(from, to)
	copied := errors.Is(err, syscall.EXDEV) && mayCopy
	if copied {
		err = exactCopier().place(ctx, from, n, to, n.attrs())
	}
	switch {
	case err != nil && inTheWay:
		return errors.Join(err, os.Rename(aside, to))
	case err == nil && copied:
		err = removeAll(from)
	}
	return cmp.Or(err, os.RemoveAll(aside))
}

type renameArgs struct {
	Name     string `salt:"name,required" doc:"The new path."`
	Source   string `salt:"source,required" doc:"The path of a file or folder on the minion."`
	Force    bool   `salt:"force" default:"false" doc:"Replace what has the new path."`
	MakeDirs bool   `salt:"makedirs" default:"false" doc:"Make missing folders above it."`
}

func (a renameArgs) notOverwritten() (state.Plan, error) {
	return state.Done(fmt.Sprintf(`The target file "%s" exists and will not be overwritten`, a.Name))
}

func (a renameArgs) needParent(ctx context.Context, attrs hostfile.Attrs) error {
	return needParent(ctx, a.Name, a.MakeDirs, attrs, fmt.Sprintf("The target directory %s is not present", filepath.Dir(a.Name)))
}

func planRename(_ context.Context, _ *state.Call, a struct {
	renameArgs
	state.Lenient
}) (_ state.Plan, err error) {
	a.Source = hostfile.ExpandHome(a.Source)
	if a.Name, err = destination("rename", a.Name); err == nil {
		err = hostfile.CheckLinks(filepath.Dir(trimSlash(a.Source)))
	}
	switch {
	case err != nil:
		return state.Plan{}, err
	case !lstat(a.Source).exists():
		return state.Done(fmt.Sprintf(`Source file "%s" has already been moved out of place`, a.Source))
	case lstat(a.Name).exists() && !a.Force:
		return a.notOverwritten()
	}
	done := fmt.Sprintf(`Moved "%s" to "%s"`, a.Source, a.Name)
	return state.Change(fmt.Sprintf(`File "%s" is set to be moved to "%s"`, a.Source, a.Name), nil,
		did(done, value.NewMap(a.Name, a.Source), func(ctx context.Context) error {
			if err := a.needParent(ctx, hostfile.Same); err != nil {
				return err
			}
			return move(ctx, a.Source, a.Name, true)
		}))
}

type copyArgs struct {
	renameArgs
	Preserve bool `salt:"preserve" default:"false" doc:"Give the copy the source's owner and mode."`
	ownerArgs
	Mode    hostfile.Mode `salt:"mode" doc:"The copy's permission bits; by default the source's."`
	DirMode hostfile.Mode `salt:"dir_mode" doc:"Of the folders that makedirs makes; by default it follows mode."`
	Subdir  bool          `salt:"subdir" default:"false" doc:"If name is a folder, copy into it."`
	state.Lenient
}

func planCopy(ctx context.Context, c *state.Call, a copyArgs) (_ state.Plan, err error) {
	a.Source = hostfile.ExpandHome(a.Source)
	done := fmt.Sprintf(`Copied "%s" to "%s"`, a.Source, hostfile.ExpandHome(a.Name))
	if a.Subdir && stat(hostfile.ExpandHome(a.Name)).isDir() {
		a.Name = filepath.Join(a.Name, filepath.Base(a.Source))
	}
	if a.Name, err = destination("copy", a.Name); err != nil {
		return state.Plan{}, err
	}
	original := stat(a.Source)
	if !original.exists() {
		return state.Plan{}, module.Failf(`Source file "%s" is not present`, a.Source)
	}
	want := perms{Attrs: original.attrs()}
	if !a.Preserve {
		want, err = a.orMinion(c).perms(c, a.Mode)
		want.Mode = a.Mode.Or(modeUnder(want.Attrs, original))
	}
	if err = cmp.Or(err, hostfile.CheckLinks(a.Source)); err != nil {
		return state.Plan{}, err
	}
	switch old := lstat(a.Name); {
	case old.exists() && !a.Force:
		return a.notOverwritten()
	case old.isDir() && within(hostfile.Resolve(trimSlash(a.Source)), hostfile.Resolve(trimSlash(a.Name))):
		return state.Plan{}, module.Failf(`Refusing to replace "%s", which holds the source`, a.Name)
	}
	if sum, err := hostfile.Hash(ctx, a.Name, "sha256"); err == nil && holds(ctx, a.Source, sum) {
		done += " - files are identical but force flag is set"
	}
	changes := value.NewMap(a.Name, a.Source)
	if !a.Preserve {
		changes.Update(want.driftFrom(hostfile.Attrs{UID: os.Geteuid(), GID: os.Getegid(), Mode: original.attrs().Mode}))
	}
	k := copier{attrs: func(n node) hostfile.Attrs { return want.WithMode(modeUnder(want.Attrs, n)) }}
	return state.Change(fmt.Sprintf(`File "%s" is set to be copied to "%s"`, a.Source, a.Name), nil, did(done, changes, func(ctx context.Context) error {
		if err := a.needParent(ctx, want.parents(a.DirMode)); err != nil {
			return err
		}
		return k.place(ctx, a.Source, original, a.Name, want.Attrs)
	}))
}

// modeUnder returns a file's mode for a copy with another owner, whose rights
// a program must not gain by being copied.
func modeUnder(owner hostfile.Attrs, n node) int {
	have := n.attrs()
	if n.isDir() || have.UID == owner.UID && have.GID == owner.GID {
		return have.Mode
	}
	return have.Mode &^ (sys.S_ISUID | sys.S_ISGID)
}
