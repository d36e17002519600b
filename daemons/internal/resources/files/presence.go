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
	"time"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

type nameArgs struct {
	Name string `salt:"name,required" doc:"The path."`
	state.Lenient
}

// did is the Apply of a change whose result is known beforehand.
func did(comment string, changes *value.Map, work func(context.Context) error) func(context.Context) (state.Result, error) {
	return func(ctx context.Context) (state.Result, error) {
		if err := work(ctx); err != nil {
			return state.Result{}, err
		}
		return state.Result{Comment: comment, Changes: changes}, nil
	}
}

func planAbsent(_ context.Context, _ *state.Call, a nameArgs) (state.Plan, error) {
	name, err := destination("absent", a.Name)
	if err != nil {
		return state.Plan{}, err
	}
	var n node
	switch err := sys.Lstat(trimSlash(name), &n.Stat_t); {
	case isGone(err):
		return state.Done(fmt.Sprintf("File %s is not present", name))
	case err != nil:
		return state.Plan{}, pathError("stat", name, err)
	case n.sameAs(stat("/")):
		return state.Plan{}, module.Failf(`Refusing to make "/" absent`)
	}
	what := "File"
	if n.isDir() {
		what = "Directory"
	}
	changes := value.NewMap("removed", name)
	return state.Change(fmt.Sprintf("%s %s is set for removal", what, name), changes,
		did(fmt.Sprintf("Removed %s %s", strings.ToLower(what), name), changes, func(context.Context) error { return removeAll(name) }))
}

func planExists(_ context.Context, _ *state.Call, a nameArgs) (state.Plan, error) {
	name := hostfile.ExpandHome(a.Name)
	if !stat(name).exists() {
		return state.Plan{}, module.Failf("Specified path %s does not exist", name)
	}
	return state.Done(fmt.Sprintf("Path %s exists", name))
}

func planMissing(_ context.Context, _ *state.Call, a nameArgs) (state.Plan, error) {
	name := hostfile.ExpandHome(a.Name)
	if name == "" {
		return state.Plan{}, module.Failf("Must provide name to file.missing")
	}
	if stat(name).exists() {
		return state.Plan{}, module.Failf("Specified path %s exists", name)
	}
	return state.Done(fmt.Sprintf("Path %s is missing", name))
}

type touchArgs struct {
	Name  string            `salt:"name,required" doc:"The path."`
	Atime module.Opt[int64] `salt:"atime" doc:"The time of access, in seconds since 1970; by default now."`
	Mtime module.Opt[int64] `salt:"mtime" doc:"The time of change, likewise."`
}

func planTouch(_ context.Context, _ *state.Call, a struct {
	touchArgs
	MakeDirs bool `salt:"makedirs" default:"false" doc:"Make missing folders above it."`
}) (_ state.Plan, err error) {
	if a.Name, err = destination("touch", a.Name); err != nil {
		return state.Plan{}, err
	}
	if err := hostfile.CheckLinks(a.Name); err != nil {
		return state.Plan{}, err
	}
	work := func(ctx context.Context) error {
		if err := needParent(ctx, a.Name, a.MakeDirs, hostfile.Same, "Directory not present to touch file "+a.Name); err != nil {
			return err
		}
		return a.touch(ctx)
	}
	n, what := stat(a.Name), "file"
	if !n.exists() {
		changes := value.NewMap("new", a.Name)
		return state.Change(fmt.Sprintf("File %s is set to be created", a.Name), changes, did("Created empty file "+a.Name, changes, work))
	}
	if n.isDir() {
		what = "directory"
	}
	changes := value.NewMap("touched", a.Name)
	return state.Change("Times set to be updated on file "+a.Name, changes, did(fmt.Sprintf("Updated times on %s %s", what, a.Name), changes, work))
}

// needParent makes sure of the folder that holds path, or fails with complaint.
func needParent(ctx context.Context, path string, makeDirs bool, attrs hostfile.Attrs, complaint string) error {
	dir := filepath.Dir(trimSlash(path))
	if !makeDirs && !stat(dir).isDir() {
		return errors.New(complaint)
	}
	return hostfile.MakeDirs(ctx, dir, attrs)
}

func (a touchArgs) touch(ctx context.Context) error {
	if !stat(a.Name).exists() {
		f, err := os.OpenFile(a.Name, os.O_WRONLY|os.O_CREATE|syscall.O_NONBLOCK, fs.FileMode(0o666&^hostfile.Umask(ctx)))
		if err != nil {
			return err
		}
		if err := f.Close(); err != nil {
			return err
		}
	}
	at := func(given module.Opt[int64]) time.Time {
		if given.Set {
			return time.Unix(given.Value, 0)
		}
		return time.Now()
	}
	return os.Chtimes(a.Name, at(a.Atime), at(a.Mtime))
}
