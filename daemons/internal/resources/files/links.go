package files

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

type linkArgs struct {
	Name     string `salt:"name,required" doc:"The link's path."`
	Target   string `salt:"target,required" doc:"What it leads to."`
	Force    bool   `salt:"force" default:"false" doc:"Replace a file that has that name."`
	MakeDirs bool   `salt:"makedirs" default:"false" doc:"Make missing folders above it."`
	ownerArgs
}

// settle returns the owner of a link, who must exist even in a test run.
func (a *linkArgs) settle(c *state.Call, fun string) (owner perms, err error) {
	a.ownerArgs = a.orMinion(c)
	var faults []string
	uid, found := hostfile.UID(a.User)
	if !found {
		faults = append(faults, fmt.Sprintf("User %s does not exist", value.Str(a.User)))
	}
	gid, found := hostfile.GID(a.Group)
	if !found {
		faults = append(faults, fmt.Sprintf("Group %s does not exist", value.Str(a.Group)))
	}
	if a.Name, err = destination(fun, trimSlash(a.Name)); err != nil {
		faults = append(faults, err.Error())
	}
	switch len(faults) {
	case 0:
		return perms{hostfile.Attrs{UID: uid, GID: gid, Mode: hostfile.Keep}, a.User, a.Group}, nil
	case 1:
		return perms{}, errors.New(faults[0])
	}
	return perms{}, errors.New(strings.Join(faults, ". ") + ".")
}

// swapIn has create make a file beside path, and then gives it that name. Only
// where a folder had the name is there a moment when nothing has it.
func swapIn(path string, create func(temp string) error) error {
	return hostfile.Pinned(trimSlash(path), func(path string) error {
		temp := filepath.Join(filepath.Dir(path), ".brine-"+rand.Text())
		defer os.RemoveAll(temp)
		if err := create(temp); err != nil {
			return err
		}
		if lstat(path).isDir() || lstat(temp).isDir() {
			return renameOver(temp, path)
		}
		return os.Rename(temp, path)
	})
}

func placeSymlink(path, target string, owner hostfile.Attrs) error {
	return swapIn(path, func(temp string) error {
		if err := sys.Symlink(target, temp); err != nil {
			return pathError("symlink", path, err)
		}
		return setAttrs(sys.AT_FDCWD, temp, path, owner.WithMode(hostfile.Keep))
	})
}

type symlinkArgs struct {
	linkArgs
	BackupName     string        `salt:"backupname" doc:"Where to move a file or folder that has the name."`
	Mode           hostfile.Mode `salt:"mode" doc:"Of the folders that makedirs makes."`
	Atomic         bool          `salt:"atomic" default:"false" doc:"Replace a file that has the name. A link is always replaced in one step."`
	NoCopy         bool          `salt:"disallow_copy_and_unlink" default:"false" doc:"Fail if backupname is on another file system."`
	Inherit        bool          `salt:"inherit_user_and_group" default:"false" doc:"Default to the owner that the link has."`
	FollowSymlinks bool          `salt:"follow_symlinks" default:"true" doc:"Has no effect: a link counts as present wherever it leads."`
	windowsArgs
	state.Lenient
}

func planSymlink(_ context.Context, c *state.Call, a symlinkArgs) (state.Plan, error) {
	old := lstat(trimSlash(hostfile.ExpandHome(a.Name)))
	if a.Inherit && old.isLink() {
		a.User = cmp.Or(a.user(), hostfile.UserName(int(old.Uid)))
		a.Group = cmp.Or(a.Group, hostfile.GroupName(int(old.Gid)))
	}
	owner, err := a.settle(c, "symlink")
	if err != nil {
		return state.Plan{}, err
	}
	comment, foreseen := fmt.Sprintf("Symlink %s to %s is set for creation", a.Name, a.Target), value.NewMap("new", a.Name)
	backup := ""
	switch {
	case old.isLink():
		if now, _ := os.Readlink(a.Name); filepath.Clean(now) == filepath.Clean(a.Target) {
			return a.planOwner(c, old, owner)
		}
		comment, foreseen = fmt.Sprintf("Link %s target is set to be changed to %s", a.Name, a.Target), value.NewMap("change", a.Name)
	case old.exists():
		if backup, err = a.makeWay(c, old); err != nil {
			return state.Plan{}, err
		}
		comment, foreseen = fmt.Sprintf("The file or directory %s is set for removal to make way for a new symlink targeting %s", a.Name, a.Target), nil
	}
	dir := filepath.Dir(a.Name)
	noParent := fmt.Sprintf("Directory %s for symlink is not present", dir)
	if missing := !stat(dir).isDir(); missing && a.MakeDirs {
		comment += "\n" + dir + " will be created"
	} else if missing {
		comment += "\n" + noParent
	}
	done := fmt.Sprintf("Created new symlink %s -> %s", a.Name, a.Target)
	return state.Change(comment, foreseen, did(done, value.NewMap("new", a.Name), func(ctx context.Context) error {
		if err := needParent(ctx, a.Name, a.MakeDirs, owner.WithMode(a.Mode.Bits()), noParent); err != nil {
			return err
		}
		if backup != "" {
			if err := move(ctx, a.Name, backup, !a.NoCopy); err != nil {
				return module.Failf("Unable to rename %s to backup %s: %w", a.Name, backup, err)
			}
		}
		if lstat(a.Name).isDir() { // Salt's force removes none either
			return module.Failf("Unable to create new symlink %s -> %s: it is a directory, which backupname can move away", a.Name, a.Target)
		}
		return placeSymlink(a.Name, a.Target, owner.Attrs)
	}))
}

// makeWay says where the file or folder that has the link's name goes, which
// is "" if it may be removed.
func (a symlinkArgs) makeWay(c *state.Call, old node) (backup string, err error) {
	what := "File system entry"
	switch {
	case a.BackupName != "":
		if backup, err = backupPath(a.Name, a.BackupName); err == nil && !a.Force && lstat(backup).exists() {
			err = module.Failf("Symlink & backup dest exists and Force not set. %s -> %s - backup: %s", a.Name, a.Target, backup)
		}
		return backup, err
	case a.Force, a.Atomic && !old.isDir():
		return "", nil
	case c.Test:
		return "", module.Failf("File or directory exists where the symlink %s should be. Did you mean to use force?", a.Name)
	case old.isFile():
		what = "File"
	case old.isDir():
		what = "Directory"
	}
	return "", module.Failf("%s exists where the symlink %s should be", what, a.Name)
}

func (a symlinkArgs) planOwner(c *state.Call, old node, owner perms) (state.Plan, error) {
	want := value.Str(a.User) + ":" + value.Str(a.Group)
	present := fmt.Sprintf("The symlink %s is present", a.Name)
	if owner.drift(old).Len() == 0 {
		if c.Test {
			return state.Done(present)
		}
		return state.Done(fmt.Sprintf("Symlink %s is present and owned by %s", a.Name, want))
	}
	have := fmt.Sprintf("%v:%v", hostfile.UserName(int(old.Uid)), hostfile.GroupName(int(old.Gid)))
	return state.Change(fmt.Sprintf("%s, but the ownership of the symlink would be changed from %s to %s", present, have, want), value.NewMap("ownership", have),
		did(fmt.Sprintf("Set ownership of symlink %s to %s", a.Name, want), value.NewMap("ownership", want),
			func(context.Context) error { return setPathAttrs(a.Name, owner.Attrs) }))
}

func planHardlink(_ context.Context, c *state.Call, a struct {
	linkArgs
	DirMode hostfile.Mode `salt:"dir_mode" doc:"Of the folders that makedirs makes, which alone get user and group."`
	state.Lenient
}) (state.Plan, error) {
	owner, err := a.settle(c, "hardlink")
	if err == nil {
		err = a.checkHardlink(c)
	}
	if err != nil {
		return state.Plan{}, err
	}
	comment, foreseen := fmt.Sprintf("Hard link %s to %s is set for creation", a.Name, a.Target), value.NewMap("new", a.Name)
	done, changes := fmt.Sprintf("Created new hard link %s -> %s", a.Name, a.Target), value.NewMap("new", a.Name)
	switch old := lstat(a.Name); {
	case old.sameAs(lstat(a.Target)) && c.Test:
		return state.Done(fmt.Sprintf("The hard link %s is presently targeting %s", a.Name, a.Target))
	case old.sameAs(lstat(a.Target)):
		return state.Done(fmt.Sprintf("Target of hard link %s is already pointing to %s", a.Name, a.Target))
	case old.Nlink > 1:
		comment, foreseen = fmt.Sprintf("Link %s target is set to be changed to %s", a.Name, a.Target), value.NewMap("change", a.Name)
		done = fmt.Sprintf("Set target of hard link %s -> %s", a.Name, a.Target)
	case old.exists():
		comment, foreseen = fmt.Sprintf("The file or directory %s is set for removal to make way for a new hard link targeting %s", a.Name, a.Target), nil
		changes.Set("forced", "File for hard link was forcibly replaced")
	}
	return state.Change(comment, foreseen, did(done, changes, func(ctx context.Context) error {
		noParent := fmt.Sprintf("Directory %s for hard link is not present", filepath.Dir(a.Name))
		if err := needParent(ctx, a.Name, a.MakeDirs, owner.WithMode(a.DirMode.Bits()), noParent); err != nil {
			return err
		}
		return swapIn(a.Name, func(temp string) error { return pathError("link", a.Name, sys.Link(a.Target, temp)) })
	}))
}

func (a linkArgs) checkHardlink(c *state.Call) error {
	switch old, target := lstat(a.Name), stat(a.Target); {
	case !filepath.IsAbs(a.Target):
		return module.Failf("Specified target %s is not an absolute path", a.Target)
	case !target.exists():
		return module.Failf("Target %s for hard link does not exist", a.Target)
	case target.isDir():
		return module.Failf("Unable to hard link from directory %s", a.Target)
	case stat(a.Name).isDir():
		return module.Failf("Unable to hard link to directory %s", a.Name)
	case old.Nlink != 1 || a.Force:
		return nil
	case c.Test:
		return module.Failf("File or directory exists where the hard link %s should be. Did you mean to use force?", a.Name)
	}
	return module.Failf("File exists where the hard link %s should be", a.Name)
}
