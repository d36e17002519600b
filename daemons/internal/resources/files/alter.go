package files

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

func alterers() []function {
	return []function{
		module.Func("set_mode", "Set a file's permission bits, and return them.", fileSetMode),
		module.Func("chown", "Set a file's owner and group. It returns None, or what was wrong.", func(_ context.Context, _ env, a chownArgs) (any, error) {
			return a.chown(stat(a.path()).exists())
		}),
		module.Func("lchown", "Be chown without following a link.", func(_ context.Context, _ env, a chownArgs) (any, error) {
			return a.chown(false)
		}),
		module.Func("chgrp", "Set a file's group. It returns None, or what was wrong.", func(_ context.Context, _ env, a struct {
			pathArg
			Group any `salt:"group,required"`
		}) (any, error) {
			return chownArgs{pathArg: a.pathArg, Group: a.Group}.chown(stat(a.path()).exists())
		}),
		module.Func("mkdir", "Make a folder and those above it.", func(ctx context.Context, _ env, a struct {
			Path homePath `salt:"dir_path,required"`
			newDirArgs
		}) (bool, error) {
			return true, a.makeDirs(ctx, a.Path)
		}),
		module.Func("makedirs", "Make the folders above a path. End it with a slash to have it made too.", fileMakeDirs),
		module.Func("remove", "Remove a file or a whole folder, and report whether there was one.", fileRemove),
		module.Func("rmdir", "Remove an empty folder.", fileRmdir),
		module.Func("copy", "Copy a file with its owner and mode, or a folder.", fileCopy),
		module.Func("move", "Move a file or folder, even to another file system.", fileMove),
		module.Func("rename", "Rename a file or folder.", func(_ context.Context, _ env, a fromTo) (bool, error) {
			if err := needAbsolute(a.Src, a.Dst); err != nil {
				return false, err
			}
			return true, os.Rename(string(a.Src), string(a.Dst))
		}),
		module.Func("symlink", "Make a symbolic link.", fileSymlink),
		module.Func("link", "Make a hard link.", func(_ context.Context, _ env, a struct {
			Src homePath `salt:"src,required"`
			pathArg
		}) (bool, error) {
			if err := needAbsolute(a.Src, a.Path); err != nil {
				return false, err
			}
			return true, os.Link(string(a.Src), a.path())
		}),
		module.Func("touch", "Make an empty file, or set a file's times.", func(ctx context.Context, _ env, a touchArgs) (bool, error) {
			a.Name = hostfile.ExpandHome(a.Name)
			return true, a.touch(ctx)
		}),
		module.Func("write", "Replace a file's content with lines.", fileWrite),
	}
}

func fileSetMode(_ context.Context, _ env, a struct {
	pathArg
	Mode hostfile.Mode `salt:"mode,required"`
}) (any, error) {
	if !a.Mode.IsSet() {
		return nil, module.Invalidf("A mode is required")
	}
	if !stat(a.path()).exists() {
		return nil, module.Failf("%s: File not found", a.Path)
	}
	err := pathError("chmod", a.path(), sys.Chmod(a.path(), uint32(a.Mode.Bits())))
	return stat(a.path()).modeText(), err
}

type chownArgs struct {
	pathArg
	User  any `salt:"user,required"`
	Group any `salt:"group,required"`
}

func (a chownArgs) chown(follow bool) (any, error) {
	complaint := ""
	uid, found := hostfile.UID(a.User)
	if !found {
		complaint = "User does not exist\n"
	}
	gid, found := hostfile.GID(a.Group)
	if !found {
		complaint += "Group does not exist\n"
	}
	if !lstat(a.path()).exists() {
		complaint += "File not found"
	}
	switch {
	case complaint != "":
		return complaint, nil
	case follow:
		return nil, os.Chown(a.path(), uid, gid)
	}
	return nil, os.Lchown(a.path(), uid, gid)
}

type newDirArgs struct {
	User  any           `salt:"user" doc:"The owner of each new folder."`
	Group any           `salt:"group" doc:"Its group."`
	Mode  hostfile.Mode `salt:"mode" doc:"Its permission bits."`
}

func (a newDirArgs) makeDirs(ctx context.Context, dir homePath) error {
	attrs, err := hostfile.Owner(a.User, a.Group)
	if err = cmp.Or(needAbsolute(dir), err); err != nil {
		return err
	}
	return hostfile.MakeDirs(ctx, string(dir), attrs.WithMode(a.Mode.Bits()))
}

func fileMakeDirs(ctx context.Context, _ env, a struct {
	pathArg
	newDirArgs
}) (any, error) {
	dir := filepath.Dir(a.path())
	switch n := stat(dir); {
	case n.isDir():
		return fmt.Sprintf("Directory '%s' already exists", dir), nil
	case n.exists():
		return fmt.Sprintf("The path '%s' already exists and is not a directory", dir), nil
	}
	return nil, a.makeDirs(ctx, homePath(dir))
}

func fileRemove(_ context.Context, _ env, a struct {
	pathArg
	Force any `salt:"force,keyword" doc:"Has no effect outside Windows."`
}) (bool, error) {
	if err := needAbsolute(a.Path); err != nil || !lstat(trimSlash(a.path())).exists() {
		return false, err
	}
	return true, removeAll(a.path())
}

func fileRmdir(ctx context.Context, _ env, a struct {
	pathArg
	Recurse   bool `salt:"recurse" default:"false" doc:"First remove the empty folders below it."`
	Verbose   bool `salt:"verbose" default:"false" doc:"Return what was deleted, and the errors."`
	OlderThan int  `salt:"older_than" doc:"Leave folders that changed within this many days."`
}) (any, error) {
	if err := needAbsolute(a.Path); err != nil {
		return nil, err
	}
	if !stat(a.path()).isDir() {
		return nil, module.Invalidf("A valid directory was not specified: %s", a.Path)
	}
	deleted, failures := value.NewList(), value.NewList()
	limit := time.Now().AddDate(0, 0, -a.OlderThan)
	rmdir := func(e entry) error {
		if !e.isDir() || a.OlderThan != 0 && !time.Unix(stat(e.path).mtime(), 0).Before(limit) {
			return nil
		}
		if err := sys.Unlinkat(e.dir, e.name, sys.AT_REMOVEDIR); err != nil {
			failures.Append(value.NewList(e.path, err.Error()))
		} else {
			deleted.Append(e.path)
		}
		return nil
	}
	if a.Recurse {
		if err := (walker{visit: rmdir, bottomUp: true}).walk(ctx, a.path()); err != nil {
			return nil, err
		}
	}
	err := rmdir(entry{node: stat(a.path()), dir: sys.AT_FDCWD, name: a.path(), path: a.path()})
	succeeded := len(failures.Items) == 0 && (a.Recurse || len(deleted.Items) > 0)
	if a.Verbose {
		return value.NewMap("deleted", deleted, "errors", failures, "result", succeeded), err
	}
	return succeeded, err
}

type fromTo struct {
	Src homePath `salt:"src,required"`
	Dst homePath `salt:"dst,required"`
}

func fileCopy(ctx context.Context, _ env, a struct {
	fromTo
	Recurse        bool `salt:"recurse" default:"false" doc:"Copy a folder, into dst if that exists."`
	RemoveExisting bool `salt:"remove_existing" default:"false" doc:"Replace dst instead."`
}) (bool, error) {
	from, to := string(a.Src), hostfile.Resolve(trimSlash(string(a.Dst)))
	original, old := stat(from), stat(to)
	k := copier{attrs: func(n node) hostfile.Attrs {
		return hostfile.Same.WithMode(modeUnder(hostfile.Attrs{UID: os.Geteuid(), GID: os.Getegid()}, n))
	}}
	switch err := cmp.Or(needAbsolute(a.Src, a.Dst), hostfile.CheckLinks(string(a.Dst))); {
	case err != nil:
		return false, err
	case !original.exists():
		return false, module.Failf("No such file or directory '%s'", from)
	case !a.Recurse && (original.isDir() || old.isDir()):
		return false, module.Invalidf("Cannot copy overwriting a directory without recurse flag set to true!")
	case old.exists() && old.isDir() != original.isDir():
		return false, module.Failf("Could not copy '%s' to '%s': only one of them is a directory", from, a.Dst)
	case old.isDir() && (within(hostfile.Resolve(trimSlash(from)), to) || within(to, hostfile.Resolve(trimSlash(from)))):
		return false, module.Failf("Could not copy '%s' to '%s': one holds the other", from, a.Dst)
	case old.isDir() && !a.RemoveExisting:
		return true, k.into(ctx, from, to)
	}
	return true, k.place(ctx, from, original, to, original.attrs())
}

func fileMove(ctx context.Context, _ env, a struct {
	fromTo
	NoCopy bool `salt:"disallow_copy_and_unlink" default:"false" doc:"Fail instead of copying to another file system."`
}) (any, error) {
	if err := needAbsolute(a.Src, a.Dst); err != nil {
		return nil, err
	}
	from, to := string(a.Src), string(a.Dst)
	if a.NoCopy {
		return true, os.Rename(from, to)
	}
	var err error
	if stat(to).isDir() {
		if to = filepath.Join(to, filepath.Base(from)); lstat(to).exists() {
			err = fmt.Errorf("%s already exists", to)
		}
	} else if lstat(to).exists() && lstat(from).isDir() {
		err = syscall.ENOTDIR
	}
	if err == nil {
		err = move(ctx, from, to, true)
	}
	if err != nil {
		return nil, module.Failf("Unable to move '%s' to '%s': %w", a.Src, a.Dst, err)
	}
	return value.NewMap("result", true, "comment", fmt.Sprintf("'%s' moved to '%s'", a.Src, a.Dst)), nil
}

func fileSymlink(_ context.Context, _ env, a struct {
	Src string `salt:"src,required" doc:"What the link leads to."`
	pathArg
	Force  bool `salt:"force" default:"false" doc:"Replace a file or link of that name, in one step."`
	Atomic bool `salt:"atomic" default:"false" doc:"The same as force."`
	Follow bool `salt:"follow_symlinks" default:"true" doc:"Has no effect: a link counts as present wherever it leads."`
}) (bool, error) {
	old, replace := lstat(trimSlash(a.path())), a.Force || a.Atomic
	now, _ := os.Readlink(a.path())
	switch err := needAbsolute(a.Path); {
	case err != nil:
		return false, err
	case old.isLink() && filepath.Clean(now) == filepath.Clean(a.Src):
		return true, nil
	case old.isLink() && !replace:
		return false, module.Failf("Found existing symlink: %s", a.Path)
	case old.isDir(), old.exists() && !replace:
		return false, module.Failf("Existing path is not a symlink: %s", a.Path)
	}
	return true, placeSymlink(trimSlash(a.path()), a.Src, hostfile.Same)
}

func fileWrite(ctx context.Context, _ env, a struct {
	pathArg
	Lines []any `salt:"lines,varargs"`
	Args  any   `salt:"args" doc:"The lines, for those that look like keyword arguments."`
}) (string, error) {
	if a.Args != nil {
		a.Lines = asList(a.Args)
	}
	var text []byte
	for _, line := range a.Lines {
		text = append(text, value.Str(line)+"\n"...)
	}
	err := hostfile.CheckLinks(a.path())
	if err == nil && isKernelFile(a.path()) {
		err = writeInPlace(a.path(), text)
	} else if err == nil {
		err = hostfile.Write(ctx, a.path(), hostfile.Same, text)
	}
	return fmt.Sprintf(`Wrote %d lines to "%s"`, len(a.Lines), a.Path), err
}

// isKernelFile is true of devices, pipes and what /proc and /sys hold, none of
// which another file can replace.
func isKernelFile(path string) bool {
	n := stat(path)
	path = hostfile.Resolve(path)
	return n.exists() && (!n.isFile() || within(path, "/proc") || within(path, "/sys"))
}

func writeInPlace(path string, text []byte) error {
	fd, err := sys.Open(path, syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return pathError("open", path, err)
	}
	defer sys.Close(fd)
	n, err := sys.Write(fd, text)
	if err == nil && n < len(text) {
		err = io.ErrShortWrite
	}
	return pathError("write", path, err)
}
