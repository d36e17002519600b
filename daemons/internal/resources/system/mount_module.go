package system

import (
	"context"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

type checkOrder struct {
	Dump int `salt:"dump" default:"0" doc:"The fstab's fifth field."`
	Pass int `salt:"pass_num" default:"0" doc:"The order in which it is checked at boot."`
}

type swapArg struct {
	Name string `salt:"name,required" doc:"The device or file."`
}

func (h host) mountModule() module.Module[*modules.Env] {
	return module.New("mount",
		module.Func("active", "Describe what is mounted, by mount point.", h.describeMounts),
		module.Func("is_mounted", "Say whether something is mounted on a folder.", func(_ context.Context, _ *modules.Env, a pointArg) (bool, error) {
			m, err := h.mountOn(a.Name)
			return m != nil, err
		}),
		module.Func("fstab", "Describe the fstab's entries, by mount point.", h.describeFstab),
		module.Func("set_fstab", "Add or update an entry of the fstab, and return new, change or present.", h.setFstab),
		module.Func("rm_fstab", "Remove an entry from the fstab.", func(ctx context.Context, env *modules.Env, a struct {
			pointArg
			Device string `salt:"device,required" doc:"The entry's device, or None for any."`
			fstabArg
		}) (bool, error) {
			return true, h.removeEntry(ctx, env, a.Config, a.Name, a.Device)
		}),
		module.Func("mount", "Mount a file system, and return True or why not.", func(ctx context.Context, env *modules.Env, a struct {
			mountSpec
			_ string `salt:"util,unsupported" default:"mount"`
		}) (any, error) {
			return orRefusal(true, a.mount(ctx, env))
		}),
		module.Func("remount", "Remount a file system, and return True or why not.", func(ctx context.Context, env *modules.Env, s mountSpec) (any, error) {
			return orRefusal(true, h.remount(ctx, env, s))
		}),
		module.Func("umount", "Unmount a file system, and return True or why not.", func(ctx context.Context, env *modules.Env, a struct {
			pointArg
			Device string `salt:"device" doc:"Has no effect: it is always the mount point that is unmounted."`
			runasArg
			_    string `salt:"util,unsupported" default:"mount"`
			Lazy bool   `salt:"lazy" default:"false" doc:"Detach it even if it is in use."`
		}) (any, error) {
			return orRefusal(true, h.unmount(ctx, env, a.Name, a.User, a.Lazy))
		}),
		module.Func("swaps", "Describe the swap in use, by device.", h.swaps),
		module.Func("swapon", "Start to use a device or file as swap.", func(ctx context.Context, env *modules.Env, a struct {
			swapArg
			Priority string `salt:"priority" doc:"Swap of a higher priority is used first."`
		}) (*value.Map, error) {
			stats, err := h.swapStats(ctx, env, a.Name)
			isNew := stats == nil
			if isNew && err == nil {
				stats, err = h.swapOn(ctx, env, a.Name, a.Priority)
			}
			return value.NewMap("stats", stats, "new", isNew), err
		}),
		module.Func("swapoff", "Stop using swap; None if it was not in use.", func(ctx context.Context, env *modules.Env, a swapArg) (any, error) {
			if stats, err := h.swapStats(ctx, env, a.Name); stats == nil {
				return nil, err
			}
			return true, attempt(ctx, env, "", "swapoff", "--", a.Name)
		}),
	)
}

func (h host) setFstab(ctx context.Context, env *modules.Env, a struct {
	pointArg
	Device string  `salt:"device,required" doc:"What to mount."`
	Fstype string  `salt:"fstype,required" doc:"The type of the file system."`
	Opts   options `salt:"opts" default:"defaults" doc:"The options."`
	checkOrder
	fstabArg
	Test bool `salt:"test" default:"false" doc:"Change nothing."`
	matchArg
	NotChange bool `salt:"not_change" default:"false" doc:"Leave an entry that is there as it is."`
}) (string, error) {
	e, err := newEntry(a.Device, a.Name, a.Fstype, a.Opts, a.Dump, a.Pass)
	if err != nil {
		return "", err
	}
	return h.place(ctx, env, placement{e, a.fstabArg, a.matchArg, a.NotChange}, a.Test)
}

// swapStats returns nil for swap that is not in use.
func (h host) swapStats(ctx context.Context, env *modules.Env, name string) (*value.Map, error) {
	devices, err := devicesOf(ctx, env, name)
	if err != nil {
		return nil, err
	}
	table, err := h.swaps(ctx, env, module.None{})
	for _, device := range devices {
		if stats := table.Map(escape(realPath(device))); stats != nil {
			return stats, nil
		}
	}
	return nil, err
}

func (h host) swapOn(ctx context.Context, env *modules.Env, name, priority string) (*value.Map, error) {
	argv := []string{"swapon"}
	if priority != "" {
		argv = append(argv, "-p", priority)
	}
	if err := attempt(ctx, env, "", append(argv, "--", name)...); err != nil {
		return nil, err
	}
	stats, err := h.swapStats(ctx, env, name)
	if stats == nil && err == nil {
		err = module.Failf("%s is not in /proc/swaps", name)
	}
	return stats, err
}
