package certs

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// fileArgs are passed to file.managed.
type fileArgs struct {
	User           any  `salt:"user,keyword" doc:"The file's owner."`
	Group          any  `salt:"group,keyword" doc:"The file's group."`
	Mode           any  `salt:"mode,keyword" doc:"The file's permission bits."`
	MakeDirs       any  `salt:"makedirs,keyword" doc:"Make missing folders above it."`
	DirMode        any  `salt:"dir_mode,keyword" doc:"The mode of those folders."`
	Backup         any  `salt:"backup,keyword" doc:"minion keeps the old content under cachedir/file_backup."`
	Attrs          any  `salt:"attrs,keyword" doc:"The file's flags, in chattr's letters."`
	CheckCmd       any  `salt:"check_cmd,keyword" doc:"A command that vets the new content, as for file.managed."`
	TmpDir         any  `salt:"tmp_dir,keyword" doc:"The folder of the file that check_cmd gets."`
	TmpExt         any  `salt:"tmp_ext,keyword" doc:"The end of that file's name."`
	Create         bool `salt:"create,keyword" default:"true" doc:"False does nothing if the file is missing."`
	FollowSymlinks bool `salt:"follow_symlinks,keyword" default:"true" doc:"False replaces a link instead of its target."`
	_              any  `salt:"selinux,keyword,unsupported"`
	_              any  `salt:"file_encoding,keyword,unsupported"`
}

// managed returns the arguments of file.managed. Nil content leaves the file's own.
func (a fileArgs) managed(name string, content []byte) *value.Map {
	args := value.NewMap("name", name, "show_changes", false, "replace", content != nil, "user", a.User, "group", a.Group, "mode", a.Mode,
		"makedirs", a.MakeDirs, "dir_mode", a.DirMode, "backup", a.Backup, "attrs", a.Attrs, "check_cmd", a.CheckCmd,
		"tmp_dir", a.TmpDir, "tmp_ext", a.TmpExt, "create", a.Create, "follow_symlinks", a.FollowSymlinks)
	if content != nil {
		args.Set("contents", content)
	}
	return args
}

// A finding is how a file's content differs from what a state asks.
type finding struct {
	changes *value.Map
	again   bool // it will be "recreated"
	content func(context.Context) ([]byte, error)
}

// only reports whether nothing changes but what keys name.
func (f finding) only(keys ...any) bool {
	return !slices.ContainsFunc(f.changes.Keys(), func(key any) bool { return !slices.Contains(keys, key) })
}

// managedFile is the file of a key, certificate or signing request. What
// file.managed does to it is reported as a state of its own, as in Salt.
type managedFile struct {
	fileArgs
	name, noun string
}

// read returns nil if there is no content to keep.
func (f managedFile) read() ([]byte, error) {
	path := hostfile.ExpandHome(f.name)
	if info, err := os.Lstat(path); !isFile(path) || err == nil && info.Mode()&fs.ModeSymlink != 0 && !f.FollowSymlinks {
		return nil, nil
	}
	data, err := hostfile.Read(path, maxSource)
	return append([]byte{}, data...), err
}

// plan calls inspect with what read returns.
func (f managedFile) plan(ctx context.Context, c *state.Call, inspect func(old []byte) (finding, error)) (state.Plan, error) {
	rehearsal := *c
	rehearsal.Test = true
	foreseen := rehearsal.Run(ctx, "file.managed", f.managed(f.name, nil))
	result := state.Result{Comment: fmt.Sprintf("The %s is in the correct state", f.noun), Extra: f.report(c, foreseen)}
	if foreseen.Outcome == state.Failed {
		result.Outcome, result.Comment = state.Failed, "Problem while testing file.managed changes, see its output"
		return state.Plan{Result: result}, nil
	}
	old, err := f.read()
	if err != nil || old == nil && !f.Create {
		return state.Plan{Result: result}, err
	}
	found, err := inspect(old)
	if err != nil {
		return state.Plan{}, err
	}
	plan := state.Plan{Result: result}
	switch {
	case found.changes.Len() > 0:
		plan.Changes, plan.Comment = found.changes, fmt.Sprintf("The %s would have been %sd", f.noun, found.verb())
		plan.Apply = func(ctx context.Context) (state.Result, error) { return f.rewrite(ctx, c, found) }
	case foreseen.Changes.Len() > 0 && !c.Test:
		plan.Apply = func(ctx context.Context) (state.Result, error) { return f.write(ctx, c, result, nil, true), nil }
	}
	return plan, nil
}

func (f finding) verb() string {
	if f.again {
		return "recreate"
	}
	return "create"
}

func (f managedFile) rewrite(ctx context.Context, c *state.Call, found finding) (state.Result, error) {
	content, err := found.content(ctx)
	if err != nil {
		return state.Result{}, err
	}
	result := state.Result{Changes: found.changes, Comment: fmt.Sprintf("The %s has been %sd", f.noun, found.verb())}
	return f.write(ctx, c, result, content, found.again), nil
}

// write returns success, unless file.managed fails.
func (f managedFile) write(ctx context.Context, c *state.Call, success state.Result, content []byte, existed bool) state.Result {
	written := c.Run(ctx, "file.managed", f.managed(f.name, content))
	result := success
	if written.Outcome == state.Failed {
		result = state.Result{Outcome: state.Failed, Comment: "Could not create file, see file.managed output"}
		if existed {
			result.Comment = "Could not update file, see file.managed output"
		}
	}
	result.Extra = f.report(c, written)
	return result
}

func (f managedFile) report(c *state.Call, r state.Result) *value.Map {
	fields := r.Fields(f.name)
	fields.Set("low", value.NewMap("name", f.name, "state", "file", "__id__", c.Low.Get("__id__"), "fun", "managed"))
	return value.NewMap("sub_state_run", value.NewList(fields))
}

// warnOf adds a warning of keywords that had no effect.
func warnOf(unread *value.Map, plan state.Plan) state.Plan {
	var names []string
	for _, key := range unread.Keys() {
		names = append(names, value.Repr(key))
	}
	if names != nil {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("This state has no use for %s, which had no effect.", strings.Join(names, ", ")))
	}
	return plan
}
