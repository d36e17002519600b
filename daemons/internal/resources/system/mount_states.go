package system

import (
	"context"
	"fmt"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

func (h host) planRemount(_ context.Context, c *state.Call, a struct {
	mountSpec
	Sfun string     `salt:"sfun" doc:"The function of the state that watches."`
	Rest *value.Map `salt:"kwargs,kwargs"`
}) (state.Plan, error) {
	if a.Sfun != "mounted" {
		return state.Done(fmt.Sprintf("Watch not supported in %s at this time", a.Sfun))
	}
	if now, given := a.Rest.Lookup("mount"); given && !value.Truthy(now) {
		return state.Done(a.Name + " is not to be mounted")
	}
	return state.Change(a.Name+" would be remounted", nil, func(ctx context.Context) (state.Result, error) {
		if err := h.remount(ctx, c.Env, a.mountSpec); err != nil {
			return state.Result{}, module.Failf("%s failed to remount: %w", a.Name, err)
		}
		return state.Result{Comment: a.Name + " remounted"}, nil
	})
}

type unmountedArgs struct {
	pointArg
	Device string `salt:"device" doc:"Remove the entry only if it is for this device."`
	fstabArg
	Persist bool `salt:"persist" default:"false" doc:"Remove its entry from the fstab too."`
	runasArg
	state.Lenient
}

// purge says whether there is an entry to remove, and what a real run adds to its comment.
func (h host) purge(a unmountedArgs) (bool, string, error) {
	if !a.Persist {
		return false, "", nil
	}
	if listed, err := h.hasEntry(a.Config, a.Name, ""); !listed {
		return false, ". fstab entry not found", err
	}
	if listed, err := h.hasEntry(a.Config, a.Name, a.Device); !listed {
		return false, fmt.Sprintf(". fstab entry for device %s not found", a.Device), err
	}
	return true, ". Removed target from fstab", nil
}

func (h host) planUnmounted(_ context.Context, c *state.Call, a unmountedArgs) (state.Plan, error) {
	a.Name = trimSlash(a.Name)
	m, err := h.mountOn(a.Name)
	if err != nil {
		return state.Plan{}, err
	}
	purge, suffix, err := h.purge(a)
	if err != nil {
		return state.Plan{}, err
	}
	foreseen, done := fmt.Sprintf("Mount point %s is mounted but should not be", a.Name), "Target was successfully unmounted"
	if m == nil {
		foreseen = fmt.Sprintf("Mount point %s is unmounted but needs to be purged from %s to be made persistent", a.Name, a.Config)
		if done = "Target was already unmounted"; !purge {
			return state.Done(done + suffix)
		}
	}
	return state.Change(foreseen, nil, func(ctx context.Context) (state.Result, error) {
		result := state.Result{Comment: done + suffix, Changes: value.NewMap()}
		if m != nil {
			if err := h.unmount(ctx, c.Env, a.Name, a.User, false); err != nil {
				return result, err
			}
			result.Changes.Set("umount", true)
			rememberMount(ctx, c.Env, unescape(m.point), nil)
		}
		if purge {
			if err := h.removeEntry(ctx, c.Env, a.Config, a.Name, a.Device); err != nil {
				return result, err
			}
			result.Changes.Set("persist", "purged")
		}
		return result, nil
	})
}

func (h host) planSwap(ctx context.Context, c *state.Call, a struct {
	swapArg
	Persist bool `salt:"persist" default:"true" doc:"Keep an entry for it in the fstab."`
	fstabArg
}) (state.Plan, error) {
	e, err := newEntry(a.Name, "none", "swap", nil, 0, 0)
	if err != nil {
		return state.Plan{}, err
	}
	stats, err := h.swapStats(ctx, c.Env, a.Name)
	if err != nil {
		return state.Plan{}, err
	}
	s := idle(fmt.Sprintf("Swap %s already active", a.Name))
	if stats == nil {
		s = step{foreseen: fmt.Sprintf("Swap %s is set to be activated", a.Name), done: fmt.Sprintf("Swap %s activated", a.Name)}
		s.apply = func(ctx context.Context, changes *value.Map) error {
			stats, err := h.swapOn(ctx, c.Env, a.Name, "")
			if err != nil {
				return module.Failf("Swap %s failed to activate: %w", a.Name, err)
			}
			changes.Update(stats)
			return nil
		}
	}
	var p *placement
	if a.Persist {
		p = &placement{entry: e, fstabArg: a.fstabArg}
	}
	return h.persisted(ctx, c, s, p, func(status string, test bool) string {
		switch {
		case test && stats != nil && (status == entryNew || status == entryChanged):
			return fmt.Sprintf("Swap %s is set to be added to the fstab and to be activated", a.Name)
		case test:
			return s.foreseen
		case status == entryPresent:
			return s.done
		}
		return s.done + entryOutcome(status)
	})
}

type entryArgs struct {
	Name    string `salt:"name,required" doc:"The device."`
	File    string `salt:"fs_file,required" doc:"The mount point."`
	MountBy string `salt:"mount_by" doc:"Name the device by its uuid, label, partuuid, partlabel or device."`
	fstabArg
}

// device returns the device as the entry is to name it.
func (a entryArgs) device(ctx context.Context, env *modules.Env) (string, error) {
	tag := strings.ToUpper(a.MountBy)
	if tag == "" || strings.HasPrefix(a.Name, tag+"=") {
		return a.Name, nil
	}
	found, err := devicesOf(ctx, env, a.Name)
	prefix := ""
	if len(found) == 1 && tag != "DEVICE" {
		prefix = tag + "="
		found, err = blkid(ctx, env, "-o", "value", "-s", tag, "--", found[0])
	}
	if err != nil {
		return "", err
	}
	if len(found) != 1 {
		return "", module.Failf("Device %s cannot be converted to %s", a.Name, a.MountBy)
	}
	return prefix + found[0], nil
}

// listed returns a result whose comment is a list, as Salt has it for entries.
func listed(changes *value.Map, lines ...string) state.Result {
	return state.Result{Comment: strings.Join(lines, "\n"), Changes: changes, Extra: value.NewMap("comment", lines)}
}

func (a entryArgs) says(what string) string {
	return fmt.Sprintf("%s entry %s %s.", a.File, what, a.Config)
}

type wantedEntry struct {
	entryArgs
	Type   string  `salt:"fs_vfstype,required" doc:"The type of the file system."`
	Opts   options `salt:"fs_mntops" default:"defaults" doc:"The options."`
	Freq   int     `salt:"fs_freq" default:"0" doc:"The fstab's fifth field."`
	Passno int     `salt:"fs_passno" default:"0" doc:"The order in which it is checked at boot."`
	Mount  bool    `salt:"mount" default:"true" doc:"Mount a new entry."`
	matchArg
	NotChange bool `salt:"not_change" default:"false" doc:"Leave an entry that is there as it is."`
	_         bool `salt:"fs_mount,unsupported" default:"true"`
}

func (h host) planEntry(ctx context.Context, c *state.Call, a wantedEntry) (state.Plan, error) {
	a.File = trimSlash(a.File)
	device, err := a.device(ctx, c.Env)
	if err != nil {
		return state.Plan{}, err
	}
	p := placement{fstabArg: a.fstabArg, matchArg: a.matchArg, keep: a.NotChange}
	if p.entry, err = newEntry(device, a.File, a.Type, a.Opts, a.Freq, a.Passno); err != nil {
		return state.Plan{}, err
	}
	status, err := h.place(ctx, c.Env, p, true)
	foreseen := []string{a.says("will be written in")}
	switch {
	case err != nil:
		return state.Plan{}, err
	case status == entryPresent && c.Test:
		return state.Plan{Result: listed(nil, a.says("is already in"))}, nil
	case status == entryPresent:
		return state.Plan{Result: listed(nil, a.says("was already in"))}, nil
	case status == entryChanged:
		foreseen = []string{a.says("will be updated in")}
	case a.Mount:
		foreseen = append(foreseen, fmt.Sprintf("Will mount %s on %s", a.Name, a.File))
	}
	return state.Plan{Result: listed(nil, foreseen...), Apply: func(ctx context.Context) (state.Result, error) {
		if _, err := h.place(ctx, c.Env, p, false); err != nil {
			return state.Result{}, err
		}
		changes := value.NewMap("persist", status)
		switch {
		case status == entryChanged:
			return listed(changes, a.says("updated in")), nil
		case !a.Mount:
			return listed(changes, a.says("added in")), nil
		}
		if err := (mountSpec{pointArg: pointArg{a.File}}).mount(ctx, c.Env); err != nil {
			result := listed(changes, a.says("added in"), "Error while mounting "+strings.TrimPrefix(err.Error(), "mount:"))
			result.Outcome = state.Failed
			return result, nil
		}
		return listed(changes, a.says("added in"), fmt.Sprintf("Mounted %s on %s", a.Name, a.File)), nil
	}}, nil
}

func (h host) planNoEntry(ctx context.Context, c *state.Call, a entryArgs) (state.Plan, error) {
	a.File = trimSlash(a.File)
	present, err := h.hasEntry(a.Config, a.File, "")
	var device string
	if present {
		if device, err = a.device(ctx, c.Env); err == nil {
			present, err = h.hasEntry(a.Config, a.File, device)
		}
	}
	if err != nil {
		return state.Plan{}, err
	}
	if !present {
		return state.Plan{Result: listed(nil, a.says("is already missing in"))}, nil
	}
	return state.Plan{Result: listed(nil, a.says("will be removed from")), Apply: func(ctx context.Context) (state.Result, error) {
		if err := h.removeEntry(ctx, c.Env, a.Config, a.File, device); err != nil {
			return state.Result{}, err
		}
		return listed(value.NewMap("persist", "removed"), a.says("removed from")), nil
	}}, nil
}
