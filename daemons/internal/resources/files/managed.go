package files

import (
	"context"
	"fmt"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type managedArgs struct {
	Name       string `salt:"name,required" doc:"The file's path."`
	Source     any    `salt:"source" doc:"A salt://, http(s):// or local file, or a list of which the first that exists is taken."`
	KeepSource bool   `salt:"keep_source" default:"true" doc:"False removes the cached copy of the source."`
	VerifySSL  bool   `salt:"verify_ssl" default:"true" doc:"False accepts any certificate."`
	hashArgs
	inlineArgs
	encodingArgs
	ownerArgs
	writeArgs
	checkArgs
	Mode           fileMode           `salt:"mode" doc:"The permission bits, or keep for those of the source."`
	DirMode        hostfile.Mode      `salt:"dir_mode" doc:"Of the folders that makedirs makes; by default it follows mode."`
	Attrs          module.Opt[string] `salt:"attrs" doc:"The file's flags, in chattr's letters."`
	Replace        bool               `salt:"replace" default:"true" doc:"False leaves the content of an existing file."`
	FollowSymlinks bool               `salt:"follow_symlinks" default:"true" doc:"False replaces a link instead of its target."`
	NewFileDiff    bool               `salt:"new_file_diff" default:"false" doc:"Report a new file's content as a diff."`
	windowsArgs
	_ any `salt:"selinux,unsupported"`
	_ any `salt:"signature,unsupported"`
	_ any `salt:"ignore_ordering,unsupported"`
	_ any `salt:"ignore_whitespace,unsupported"`
	_ any `salt:"ignore_comment_characters,unsupported"`
	templateArgs
}

func (a managedArgs) validate() error {
	const inline = "'contents', 'contents_pillar', or 'contents_grains'"
	switch n := a.count(); {
	case a.Name == "":
		return module.Failf("Destination file name is required")
	case n > 0 && value.Truthy(a.Source):
		return module.Failf("'source' cannot be used in combination with %s", inline)
	case n > 0 && a.Mode.keep:
		return module.Failf("Mode preservation cannot be used in combination with %s", inline)
	case n > 1:
		return module.Failf("Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted")
	}
	_, err := parseFlags(a.Attrs.Value)
	return err
}

func planManaged(ctx context.Context, c *state.Call, a managedArgs) (_ state.Plan, err error) {
	a.Name = hostfile.ExpandHome(a.Name)
	if err := a.validate(); err != nil {
		return state.Plan{}, err
	}
	if a.templateArgs, err = a.settle(); err != nil {
		return state.Plan{}, err
	}
	t := target{
		writeArgs: a.writeArgs, checkArgs: a.checkArgs, name: a.Name, dirMode: a.DirMode, flags: a.Attrs,
		follow: a.FollowSymlinks, newFileDiff: a.NewFileDiff,
	}
	if t.content, err = a.inline(ctx, c); err != nil {
		return state.Plan{}, err
	}
	if !a.Create && !stat(a.Name).isFile() {
		return notCreated(a.Name)
	}
	if t.perms, err = a.perms(c, a.Mode.Mode); err != nil {
		return state.Plan{}, err
	}
	if err := t.locate(); err != nil {
		return state.Plan{}, err
	}
	_, isList := value.Items(a.Source)
	hasSource := value.Truthy(a.Source)
	switch {
	case stat(a.Name).exists() && (!a.Replace || !hasSource && t.content == nil):
		return t.planPerms(c)
	case hasSource, isList && t.content == nil: // of an empty list, no source is found
		return a.planFromSource(ctx, c, t)
	}
	return t.plan(ctx, c)
}

func notCreated(name string) (state.Plan, error) {
	return state.Done(fmt.Sprintf("File %s is not present and is not set for creation", name))
}

func (a managedArgs) planFromSource(ctx context.Context, c *state.Call, t target) (state.Plan, error) {
	from, err := a.fetch(ctx, c)
	if err != nil {
		return state.Plan{}, err
	}
	if from.inPlace && !from.isSalt() {
		return t.planPerms(c)
	}
	t.content, t.fromSource, t.inPlace = from.content, true, from.inPlace
	if a.Mode.keep {
		t.perms.Mode = from.mode
	}
	plan, err := t.plan(ctx, c)
	switch apply := plan.Apply; {
	case a.KeepSource:
	case apply == nil || c.Test:
		from.discard(c)
	default:
		plan.Apply = func(ctx context.Context) (state.Result, error) {
			defer from.discard(c)
			return apply(ctx)
		}
	}
	return plan, err
}
