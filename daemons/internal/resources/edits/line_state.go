package edits

import (
	"context"
	"os"
	"time"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

func (e lineEdit) backup() suffix {
	if !e.Backup {
		return ""
	}
	return suffix(time.Now().Format(".2006-01-02-15-04-05"))
}

type lineArgs struct {
	fileName
	lineEdit
	Create   bool          `salt:"create" default:"false" doc:"Make the file if there is none."`
	User     any           `salt:"user" doc:"The file's owner."`
	Group    any           `salt:"group" doc:"The file's group."`
	FileMode hostfile.Mode `salt:"file_mode" doc:"The file's mode."`
}

func planLine(_ context.Context, c *state.Call, a lineArgs) (state.Plan, error) {
	d, err := readNamed(a.Name, a.Create)
	if err != nil {
		return state.Plan{}, err
	}
	text, err := a.apply(d.text)
	if err != nil {
		return state.Plan{}, err
	}
	owner, err := hostfile.Owner(a.User, a.Group)
	if err != nil && !c.Test { // an earlier state may make the user
		return state.Plan{}, err
	}
	changes := a.differences(d, owner)
	if changes.Len() > 0 {
		d.attrs = owner.WithMode(a.FileMode.Bits())
	}
	if text != d.text || changes.Len() == 0 {
		return d.planDiff(text, a.backup(), a.ShowChanges, "Changes would be made")
	}
	return d.plan(text, "", said("Changes would be made", changes), said("Changes were made", changes))
}

// differences returns what must change besides the text.
func (a lineArgs) differences(d *document, owner hostfile.Attrs) *value.Map {
	info, err := os.Stat(d.path)
	if err != nil {
		return value.NewMap("new", a.Name)
	}
	changes, held := value.NewMap(), hostfile.AttrsOf(info)
	if owner.UID != hostfile.Keep && owner.UID != held.UID {
		changes.Set("user", a.User)
	}
	if owner.GID != hostfile.Keep && owner.GID != held.GID {
		changes.Set("group", a.Group)
	}
	if a.FileMode.Or(held.Mode) != held.Mode {
		changes.Set("mode", a.FileMode.String())
	}
	return changes
}

func fileLine(ctx context.Context, env *modules.Env, a struct {
	filePath
	lineEdit
}) (any, error) {
	d, err := readText(a.Path)
	switch {
	case err != nil || !d.exists && a.Quiet:
		return false, err
	case !d.exists:
		return nil, module.Failf(`File "%s" does not exist or is not a file.`, d.path)
	}
	text, err := a.apply(d.text)
	if err != nil || text == d.text {
		return false, err
	}
	return d.finish(ctx, text, a.backup(), a.ShowChanges, env.Opts.Bool("test"))
}
