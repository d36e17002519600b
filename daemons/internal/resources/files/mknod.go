package files

import (
	"cmp"
	"context"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

func planMknod(_ context.Context, c *state.Call, a struct {
	Name  string `salt:"name,required" doc:"The path."`
	Type  string `salt:"ntype,required" doc:"c for a character device, b for a block device, or p for a named pipe."`
	Major int    `salt:"major" default:"0" doc:"A device's major number."`
	Minor int    `salt:"minor" default:"0" doc:"Its minor number."`
	ownerArgs
	Mode hostfile.Mode `salt:"mode" default:"600" doc:"The permission bits."`
}) (state.Plan, error) {
	kind, known := map[string]uint32{"c": sys.S_IFCHR, "b": sys.S_IFBLK, "p": sys.S_IFIFO}[a.Type]
	if !known {
		return state.Plan{}, module.Failf("Node type unavailable: '%s'. Available node types are character ('c'), block ('b'), and pipe ('p')", a.Type)
	}
	name, badName := destination("mknod", a.Name)
	want, badOwner := a.perms(c, a.Mode)
	if err := cmp.Or(badName, badOwner); err != nil {
		return state.Plan{}, err
	}
	what := map[string]string{"c": "Character device", "b": "Block device", "p": "Fifo pipe"}[a.Type] + " " + name
	device := sys.Mkdev(uint32(a.Major), uint32(a.Minor))
	old := lstat(name)
	switch drift := want.drift(old); {
	case !old.exists():
	case old.kind() != kind:
		return state.Plan{}, module.Failf("File %s exists and is not of the type '%s'. Refusing to continue", name, a.Type)
	case kind != sys.S_IFIFO && old.Rdev != device:
		return state.Plan{}, module.Failf("%s exists and has a different major/minor %d/%d. Refusing to continue", what, sys.Major(old.Rdev), sys.Minor(old.Rdev))
	case drift.Len() == 0:
		return state.Done(what + " is in the correct state")
	default:
		return state.Change(what+" is set to be changed", drift, did("", drift, func(context.Context) error { return setPathAttrs(name, want.Attrs) }))
	}
	changes := value.NewMap("new", what+" created.")
	return state.Change(what+" is set to be created", nil, did("", changes, func(context.Context) error {
		if err := sys.Mknod(name, kind|0o600, int(device)); err != nil {
			return pathError("mknod", name, err)
		}
		return setPathAttrs(name, want.Attrs)
	}))
}
