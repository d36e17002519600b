package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

// writeArgs say how a file's content is replaced.
type writeArgs struct {
	MakeDirs    bool `salt:"makedirs" default:"false" doc:"Make missing folders above it."`
	Create      bool `salt:"create" default:"true" doc:"False does nothing if the file is missing."`
	Backup      any  `salt:"backup" doc:"minion keeps the old content under cachedir/file_backup."`
	ShowChanges bool `salt:"show_changes" default:"true" doc:"False keeps the diff out of the result."`
	ShowDiff    bool `salt:"show_diff" default:"true" doc:"An older name for show_changes."`
}

// checkArgs say how new content is vetted.
type checkArgs struct {
	CheckCmd []string `salt:"check_cmd" doc:"A command that is given the path of the new content, and refuses it by failing."`
	TmpDir   string   `salt:"tmp_dir" doc:"The folder of the file that check_cmd gets."`
	TmpExt   string   `salt:"tmp_ext" doc:"The end of that file's name."`
}

// target is a file as it should be.
type target struct {
	writeArgs
	checkArgs
	name        string
	content     *content // nil for a file that need only exist
	fromSource  bool
	inPlace     bool // the file is known to have the content
	perms       perms
	dirMode     hostfile.Mode
	flags       module.Opt[string]
	follow      bool
	newFileDiff bool

	path string // name, or what it links to
	old  node   // what is at path
}

// locate finds the file to change.
func (t *target) locate() (err error) {
	if _, err := destination("managed", t.name); err != nil {
		return err
	}
	if stat(t.name).isDir() {
		return module.Failf("Specified target %s is a directory", t.name)
	}
	if t.path, t.old = t.name, lstat(t.name); !t.old.isLink() || !t.follow {
		return nil
	}
	t.path, err = hostfile.Follow(t.name)
	t.old = lstat(t.path)
	return err
}

// drift returns the changes to the file's owner, mode and flags.
func (t target) drift() (*value.Map, error) {
	changes := t.perms.drift(t.old)
	if !t.flags.Set || !t.old.isFile() {
		return changes, nil
	}
	flags, err := syncFlags(t.path, t.flags.Value, false)
	if flags.needed() {
		changes.Set("attrs", flags.report(t.flags.Value))
	}
	return changes, err
}

// planPerms is the plan for a file whose content stays.
func (t target) planPerms(c *state.Call) (state.Plan, error) {
	changes, err := t.drift()
	comment := fmt.Sprintf("File %s not updated", t.name)
	switch {
	case err != nil:
		return state.Plan{}, err
	case changes.Len() == 0 && c.Test:
		return state.Done(comment)
	case changes.Len() == 0:
		return state.Done(fmt.Sprintf("File %s exists with proper permissions. No changes made.", t.name))
	case changes.Has("mode"):
		comment = fmt.Sprintf("File %s will be updated with permissions %s from its current state of %s",
			t.name, changes.Get("mode"), hostfile.ModeOf(t.old.attrs().Mode))
	}
	return state.Change(comment, changes, func(context.Context) (state.Result, error) { return t.fixPerms() })
}

func (t target) fixPerms() (state.Result, error) {
	changes := t.perms.drift(t.old)
	if changes.Len() > 0 {
		if err := setPathAttrs(t.path, t.perms.Over(t.old.attrs())); err != nil {
			return state.Result{}, err
		}
	}
	return state.Result{Changes: changes}, t.fixFlags(changes)
}

func (t target) fixFlags(changes *value.Map) error {
	if !t.flags.Set || !lstat(t.path).isFile() {
		return nil
	}
	flags, err := syncFlags(t.path, t.flags.Value, true)
	if err == nil && flags.needed() {
		changes.Set("attrs", flags.report(t.flags.Value))
	}
	return err
}

func (t target) plan(ctx context.Context, c *state.Call) (state.Plan, error) {
	stale := !t.inPlace && (t.content == nil || !t.old.isFile() || !holds(ctx, t.path, t.content.sum))
	foreseen, err := t.foresee(ctx, c, stale)
	switch {
	case err != nil:
		return state.Plan{}, err
	case foreseen.Len() == 0 && c.Test:
		return state.Done(fmt.Sprintf("The file %s is in the correct state", t.name))
	case foreseen.Len() == 0:
		return state.Done(fmt.Sprintf("File %s is in the correct state", t.name))
	}
	comment := fmt.Sprintf("The file %s is set to be changed\nNote: No changes made, actual changes may\nbe different due to other states.", t.name)
	return state.Change(comment, foreseen, func(ctx context.Context) (result state.Result, err error) {
		if !stale {
			result, err = t.fixPerms()
		} else if result, err = t.check(ctx, c); err == nil {
			result, err = t.write(ctx, c, cmp.Or(foreseen.Text("diff"), "New file"))
		}
		result.Comment = cmp.Or(result.Comment, fmt.Sprintf("File %s updated", t.name))
		return result, err
	})
}

// foresee returns the changes as a test run reports them.
func (t target) foresee(ctx context.Context, c *state.Call, stale bool) (*value.Map, error) {
	changes := value.NewMap()
	if !t.old.exists() && (!t.newFileDiff || t.content == nil) {
		changes.Set("newfile", t.name)
		return changes, nil
	}
	if stale {
		text, err := t.describe(ctx, c)
		if err != nil {
			return nil, err
		}
		changes.Set("diff", text)
	}
	if !t.old.exists() {
		return changes, nil
	}
	drift, err := t.drift()
	if drift.Has("attrs") {
		drift.Set("attrs", t.flags.Value)
	}
	changes.Update(drift)
	return changes, err
}

const hiddenDiff = "<show_changes=False>"

func (t target) hidesDiff(c *state.Call) bool {
	return !t.ShowChanges || !t.ShowDiff || c.Opts.Bool("obfuscate_templates")
}

func (t target) describe(ctx context.Context, c *state.Call) (string, error) {
	switch {
	case t.old.isLink() && !t.linksToOther(ctx):
		return "Replace symbolic link with regular file", nil
	case t.old.exists() && !stat(t.path).isFile():
		return "", module.Failf("Specified target %s is not a regular file", t.name)
	case c.Opts.Bool("obfuscate_templates"):
		return "<Obfuscated Template>", nil
	case t.hidesDiff(c):
		return hiddenDiff, nil
	case !t.old.exists():
		return diff(ctx, &content{}, t.content, "", "")
	}
	return diff(ctx, &content{path: t.path}, t.content, "", "")
}

// linksToOther reports whether the link that will be replaced leads to other
// content, which may be shown.
func (t target) linksToOther(ctx context.Context) bool {
	return stat(t.path).isFile() && hostfile.CheckLinks(t.path) == nil && !holds(ctx, t.path, t.content.sum)
}

func (t target) fill(ctx context.Context, w io.Writer) error {
	if t.content == nil {
		return nil
	}
	return t.content.writeTo(ctx, w)
}

// write replaces the file, or makes it.
func (t target) write(ctx context.Context, c *state.Call, description string) (state.Result, error) {
	if dir := filepath.Dir(t.path); !stat(dir).isDir() {
		if !t.MakeDirs {
			return state.Result{}, module.Failf("Parent directory not present")
		}
		if err := hostfile.MakeDirs(ctx, dir, t.perms.parents(t.dirMode)); err != nil {
			return state.Result{}, err
		}
	}
	if t.old.isFile() && t.wantsBackup(c) {
		if err := hostfile.Backup(ctx, t.path, c.Opts.Text("cachedir")); err != nil {
			return state.Result{}, fmt.Errorf("backing up %s: %w", t.name, err)
		}
	}
	result := state.Result{Changes: value.NewMap("diff", description)}
	if t.content == nil {
		result = state.Result{Comment: "Empty file", Changes: value.NewMap("new", fmt.Sprintf("file %s created", t.name))}
	}
	want, before := t.perms, t.old.attrs()
	if !t.old.isFile() {
		want, before = t.newborn(ctx)
	}
	if err := hostfile.Replace(ctx, t.path, want.Attrs, func(w io.Writer) error { return t.fill(ctx, w) }); err != nil {
		return state.Result{}, module.Failf("Failed to commit change: %w", err)
	}
	result.Changes.Update(want.driftFrom(before))
	return result, t.fixFlags(result.Changes)
}

func (t target) wantsBackup(c *state.Call) bool {
	mode := t.Backup
	if !value.Truthy(mode) {
		mode = c.Opts.Get("backup_mode")
	}
	return mode == "minion" || mode == "both"
}

// newborn returns the attributes of a new file, and those against which they
// count as changes. Salt reports how they differ from its own temporary file's.
func (t target) newborn(ctx context.Context) (want perms, before hostfile.Attrs) {
	want, before = t.perms, hostfile.Attrs{UID: os.Geteuid(), GID: os.Getegid(), Mode: 0o600}
	if linked := stat(t.path); linked.isFile() { // its readers stay the same
		before = linked.attrs()
		before.Mode &= 0o777
		want.Attrs = want.Over(before)
		return want, before
	}
	if dir := stat(filepath.Dir(t.path)); dir.Mode&sys.S_ISGID != 0 {
		before.GID = int(dir.Gid)
	}
	if t.fromSource && want.Mode == hostfile.Keep {
		want.Mode = 0o666 &^ hostfile.Umask(ctx)
	}
	return want, before
}

// check shows the new content to check_cmd.
func (t target) check(ctx context.Context, c *state.Call) (state.Result, error) {
	if len(t.CheckCmd) == 0 {
		return state.Result{}, nil
	}
	f, err := os.CreateTemp(t.TmpDir, "brine-check-*"+t.TmpExt)
	if err != nil {
		return state.Result{}, module.Failf("Unable to check_cmd file: %w", err)
	}
	defer os.Remove(f.Name())
	if err := errors.Join(t.fill(ctx, f), f.Close(), setPathAttrs(f.Name(), t.perms.Attrs)); err != nil {
		return state.Result{}, module.Failf("Unable to check_cmd file: %w", err)
	}
	quoted := "'" + strings.ReplaceAll(f.Name(), "'", `'\''`) + "'"
	for _, command := range t.CheckCmd {
		if command == "" {
			continue
		}
		reply, err := c.Funcs.Call(module.Inner(ctx), c.Env, "cmd.run_all", []any{command + " " + quoted}, value.NewMap("python_shell", false))
		if err != nil {
			return state.Result{}, module.Failf("check_cmd execution failed\n%w", err)
		}
		if out, _ := reply.(*value.Map); out.Int("retcode") != 0 {
			lines := slices.DeleteFunc([]string{"check_cmd execution failed", out.Text("stdout"), out.Text("stderr")}, func(s string) bool { return s == "" })
			return state.Result{Extra: value.NewMap("skip_watch", true)}, errors.New(strings.Join(lines, "\n"))
		}
	}
	return state.Result{}, nil
}
