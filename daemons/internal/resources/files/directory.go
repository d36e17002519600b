package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type directoryArgs struct {
	Name string `salt:"name,required" doc:"The folder's path."`
	ownerArgs
	Recurse        any             `salt:"recurse" doc:"What to enforce below it: user, group and mode, with ignore_files, ignore_dirs or silent."`
	MaxDepth       module.Opt[int] `salt:"max_depth" doc:"How many levels recurse reaches."`
	DirMode        hostfile.Mode   `salt:"dir_mode" doc:"The permission bits of folders."`
	Mode           hostfile.Mode   `salt:"mode" doc:"Another name for dir_mode."`
	FileMode       hostfile.Mode   `salt:"file_mode" doc:"Those of files, for recurse; by default dir_mode."`
	MakeDirs       bool            `salt:"makedirs" default:"false" doc:"Make missing folders above it."`
	Clean          bool            `salt:"clean" default:"false" doc:"Remove all that no required file state manages."`
	ExcludePat     []string        `salt:"exclude_pat" doc:"Globs, or regular expressions after E@, of what clean leaves."`
	FollowSymlinks bool            `salt:"follow_symlinks" default:"false" doc:"If name is a link, change its target. Links below it are then left alone."`
	Force          bool            `salt:"force" default:"false" doc:"Replace a file or link of that name."`
	BackupName     string          `salt:"backupname" doc:"Where to move such a file or link instead."`
	AllowSymlink   bool            `salt:"allow_symlink" default:"true" doc:"Accept a link to a folder."`
	ChildrenOnly   bool            `salt:"children_only" default:"false" doc:"Leave the owner and mode of the folder itself."`
	windowsArgs
	state.Lenient
}

// folder is a folder as it should be.
type folder struct {
	directoryArgs
	perms   perms
	recurse []string
}

func planDirectory(ctx context.Context, c *state.Call, a directoryArgs) (_ state.Plan, err error) {
	if a.MaxDepth.Set && a.Clean {
		return state.Plan{}, module.Failf("Cannot specify both max_depth and clean")
	}
	f := folder{directoryArgs: a}
	if f.perms, err = a.perms(c, cmp.Or(a.DirMode, a.Mode)); err != nil {
		return state.Plan{}, err
	}
	if f.Name, err = destination("directory", trimSlash(a.Name)); err != nil {
		return state.Plan{}, err
	}
	if f.recurse, err = recurseOptions(a.Recurse); err != nil {
		return state.Plan{}, err
	}
	return f.plan(ctx, c)
}

func recurseOptions(v any) ([]string, error) {
	items, isList := value.Items(v)
	if !isList && value.Truthy(v) {
		return nil, errors.New(`"recurse" must be formed as a list of strings`)
	}
	known := []string{"user", "group", "mode", "ignore_files", "ignore_dirs", "silent"}
	var options []string
	for _, item := range items {
		if options = append(options, value.Str(item)); !slices.Contains(known, value.Str(item)) {
			return nil, module.Failf(`Types for "recurse" limited to "%s".`, strings.Join(known, `", "`))
		}
	}
	if slices.Contains(options, "ignore_files") && slices.Contains(options, "ignore_dirs") {
		return nil, module.Failf(`Must not specify "recurse" options "ignore_files" and "ignore_dirs" at the same time.`)
	}
	return options, nil
}

func (f folder) has(option string) bool { return slices.Contains(f.recurse, option) }

func (f folder) plan(ctx context.Context, c *state.Call) (state.Plan, error) {
	here, there := lstat(f.Name), stat(f.Name)
	switch {
	case there.exists() && !there.isDir(), here.isLink() && (f.Force || !f.AllowSymlink || !there.exists()):
		return f.planOver(there)
	case !there.exists():
		return f.planNew(value.NewMap(), value.NewMap(), nil)
	case f.FollowSymlinks || f.Clean || len(f.recurse) > 0:
		if err := hostfile.CheckLinks(f.Name); err != nil {
			return state.Plan{}, err
		}
	}
	return f.planExisting(ctx, c)
}

func newFolder(name string) *value.Map { return value.NewMap(name, value.NewMap("directory", "new")) }

// forecast is the comment of a test run.
func forecast(changes *value.Map) string {
	var b strings.Builder
	b.WriteString("The following files will be changed:\n")
	for path, change := range changes.All() {
		details, _ := change.(*value.Map)
		for key, v := range details.All() {
			fmt.Fprintf(&b, "%s: %s - %s\n", path, key, value.Str(v))
		}
	}
	return b.String()
}

// planNew makes the folder, after makeWay unless that is nil. foreseen and done
// tell of makeWay's change.
func (f folder) planNew(foreseen, done *value.Map, makeWay func() error) (state.Plan, error) {
	foreseen.Update(newFolder(f.Name))
	return state.Change(forecast(foreseen), foreseen, func(ctx context.Context) (state.Result, error) {
		if makeWay != nil {
			if err := makeWay(); err != nil {
				return state.Result{}, err
			}
		}
		if !f.MakeDirs && !stat(filepath.Dir(f.Name)).isDir() {
			return state.Result{}, module.Failf("No directory to create %s in", f.Name)
		}
		err := hostfile.MakeDirs(ctx, f.Name, f.perms.Attrs)
		if err == nil {
			done.Update(newFolder(f.Name))
		}
		return state.Result{Changes: done}, err
	})
}

// planOver is the plan when a file or link has the folder's name.
func (f folder) planOver(there node) (state.Plan, error) {
	what := "Symlink"
	if there.exists() && !there.isDir() {
		what = "File"
	}
	if f.BackupName != "" {
		return f.planBackup()
	}
	if !f.Force {
		return state.Plan{}, module.Failf("Specified location %s exists and is a %s", f.Name, strings.ToLower(what))
	}
	return f.planNew(value.NewMap("forced", what+" would be forcibly replaced"), value.NewMap("forced", what+" was forcibly replaced"),
		func() error { return os.Remove(f.Name) })
}

func (f folder) planBackup() (state.Plan, error) {
	backup, err := backupPath(f.Name, f.BackupName)
	if err != nil {
		return state.Plan{}, err
	}
	foreseen := value.NewMap()
	if lstat(backup).exists() {
		if !f.Force {
			return state.Plan{}, module.Failf("File exists where the backup target %s should go", backup)
		}
		foreseen.Set("forced", fmt.Sprintf("Existing file at backup path %s would be removed", backup))
	}
	foreseen.Set("backup", fmt.Sprintf("%s would be renamed to %s", f.Name, backup))
	plan, err := f.planNew(foreseen, value.NewMap(), func() error { return renameOver(f.Name, backup) })
	plan.Comment = f.Name + " would be backed up and replaced with a new directory"
	return plan, err
}

// backupPath takes a bare file name to lie beside name.
func backupPath(name, backup string) (string, error) {
	if !strings.Contains(backup, "/") {
		backup = filepath.Join(filepath.Dir(name), backup)
	}
	switch {
	case !filepath.IsAbs(backup):
		return "", module.Failf("Backupname must be an absolute path or a file name: %s", backup)
	case within(filepath.Clean(name), filepath.Clean(backup)):
		return "", module.Failf("Backupname %s is %s itself, or holds it", backup, name)
	}
	return backup, hostfile.CheckLinks(filepath.Dir(backup))
}

func renameOver(from, to string) error {
	if err := removeAll(to); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// inherited returns the part of the folder's attributes that recurse enforces.
func (f folder) inherited(mode int) perms {
	p := f.perms.withMode(mode)
	if !f.has("user") {
		p.UID = hostfile.Keep
	}
	if !f.has("group") {
		p.GID = hostfile.Keep
	}
	if !f.has("mode") {
		p.Mode = hostfile.Keep
	}
	return p
}

// eachDrifted visits what recurse would change.
func (f folder) eachDrifted(ctx context.Context, visit func(e entry, want perms, drift *value.Map) error) error {
	if len(f.recurse) == 0 || f.MaxDepth.Or(1) < 1 {
		return nil
	}
	forDirs, forFiles := f.inherited(f.perms.Mode), f.inherited(f.FileMode.Or(f.perms.Mode))
	return walker{pinned: true, visit: func(e entry) error {
		want, ignored := forFiles, f.has("ignore_files")
		if e.listsAsDir() {
			want, ignored = forDirs, f.has("ignore_dirs")
		}
		// A link's target is either met in the walk, or none of this state's business.
		if drift := want.drift(e.node); drift.Len() > 0 && !ignored && (!e.isLink() || !f.FollowSymlinks) {
			if err := visit(e, want, drift); err != nil {
				return err
			}
		}
		if f.MaxDepth.Set && e.depth >= f.MaxDepth.Value {
			return fs.SkipDir
		}
		return nil
	}}.walk(ctx, f.Name)
}

// maxListed bounds the paths that one state's changes name.
const maxListed = 100_000

func listChange(changes *value.Map, path string, change *value.Map) {
	if changes.Len() < maxListed {
		changes.Set(path, change)
	} else {
		changes.Set("unlisted", changes.Int("unlisted")+1)
	}
}

func (f folder) planExisting(ctx context.Context, c *state.Call) (state.Plan, error) {
	foreseen := value.NewMap()
	note := func(path string, change *value.Map) { listChange(foreseen, path, change) }
	err := f.eachDrifted(ctx, func(e entry, _ perms, drift *value.Map) error {
		note(e.path, drift)
		return nil
	})
	if err != nil {
		return state.Plan{}, err
	}
	if own := f.ownDrift(); own.Len() > 0 {
		note(f.Name, own)
	}
	var doomed []string
	if f.Clean {
		k, err := newCleaner(ctx, c, f.Name, f.ExcludePat)
		if err == nil {
			doomed, err = k.find(ctx, func(path string) { note(path, value.NewMap("removed", "Removed due to clean")) })
		}
		if err != nil {
			return state.Plan{}, err
		}
	}
	if foreseen.Len() == 0 {
		return state.Done(fmt.Sprintf("The directory %s is in the correct state", f.Name))
	}
	return state.Change(forecast(foreseen), foreseen, func(ctx context.Context) (state.Result, error) {
		return f.apply(ctx, foreseen.Copy(), doomed)
	})
}

func (f folder) ownDrift() *value.Map {
	if f.ChildrenOnly {
		return value.NewMap()
	}
	return f.perms.drift(statIf(f.Name, f.FollowSymlinks))
}

func (f folder) fixOwn() (err error) {
	path := f.Name
	if f.FollowSymlinks {
		if path, err = hostfile.Follow(path); err != nil {
			return err
		}
	}
	return setPathAttrs(path, f.perms.Attrs)
}

// apply reports changes, and beside them each kind of change that it made.
func (f folder) apply(ctx context.Context, changes *value.Map, doomed []string) (state.Result, error) {
	if own := f.ownDrift(); own.Len() > 0 {
		if err := f.fixOwn(); err != nil {
			return state.Result{}, err
		}
		changes.Update(own)
	}
	if f.has("silent") {
		changes = value.NewMap("recursion", "Changes silenced")
	}
	result := state.Result{Comment: fmt.Sprintf("Directory %s updated", f.Name), Changes: changes}
	if f.ChildrenOnly {
		result.Comment = fmt.Sprintf("Directory %s/* updated", f.Name)
	}
	err := f.eachDrifted(ctx, func(e entry, want perms, drift *value.Map) error {
		changes.Update(drift)
		return e.setAttrs(want.Attrs)
	})
	if err != nil {
		return result, err
	}
	removed, err := removeBelow(ctx, f.Name, doomed)
	if len(removed) > 0 {
		changes.Set("removed", removed)
		result.Comment = "Files cleaned from directory " + f.Name
	}
	return result, err
}
