package system

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

type mountedArgs struct {
	pointArg
	Device string  `salt:"device,required" doc:"What to mount: a device, a tag such as UUID=..., a share or a folder to bind."`
	Fstype string  `salt:"fstype,required" doc:"The type of the file system."`
	Mkmnt  bool    `salt:"mkmnt" default:"false" doc:"Make the mount point if it is missing."`
	Opts   options `salt:"opts" default:"defaults" doc:"The options."`
	checkOrder
	fstabArg
	Persist bool `salt:"persist" default:"true" doc:"Keep an entry for it in the fstab."`
	Mount   bool `salt:"mount" default:"true" doc:"Mount it now."`
	runasArg
	matchArg
	DeviceRegex []string `salt:"device_name_regex" doc:"Leave another device mounted if its name matches one of these."`
	optionRules
	CopyOpts bool `salt:"bind_mount_copy_active_opts" default:"true" doc:"Has no effect: a bind mount's entry has only the options given."`
	state.Lenient
}

func (a mountedArgs) spec() mountSpec {
	return mountSpec{a.pointArg, a.Device, a.Mkmnt, a.Fstype, a.Opts, a.runasArg}
}

// step is the part of a state that concerns the running system.
type step struct {
	foreseen, done string // the comments of a test run and of a real one
	// apply is nil if there is nothing to do. It adds to changes what it did.
	apply func(ctx context.Context, changes *value.Map) error
	// alone says that a test run leaves the fstab out of its comment.
	alone bool
}

func idle(comment string) step { return step{foreseen: comment, done: comment} }

// persisted plans s and then, unless p is nil, an entry of the fstab. comment
// words the whole, for each status of the entry.
func (h host) persisted(ctx context.Context, c *state.Call, s step, p *placement, comment func(status string, test bool) string) (state.Plan, error) {
	var status string
	if p != nil {
		var err error
		if status, err = h.place(ctx, c.Env, *p, true); err != nil {
			return state.Plan{}, err
		}
	}
	if s.apply == nil && status != entryNew && status != entryChanged {
		return state.Done(comment(status, c.Test))
	}
	return state.Change(comment(status, true), nil, func(ctx context.Context) (result state.Result, err error) {
		result.Changes = value.NewMap()
		if s.apply != nil {
			err = s.apply(ctx, result.Changes)
		}
		if err == nil && p != nil { // an entry that cannot be mounted could stop the next boot
			status, err = h.place(ctx, c.Env, *p, false)
		}
		if word := map[string]string{entryNew: "new", entryChanged: "update"}[status]; err == nil && word != "" {
			result.Changes.Set("persist", word)
		}
		result.Comment = comment(status, false)
		return result, err
	})
}

// entryOutcome is what a real run adds to its comment.
func entryOutcome(status string) string {
	return map[string]string{
		entryPresent: ". Entry already exists in the fstab.",
		entryNew:     ". Added new entry to the fstab.",
		entryChanged: ". Updated the entry in the fstab.",
	}[status]
}

func (h host) planMounted(ctx context.Context, c *state.Call, a mountedArgs) (state.Plan, error) {
	a.Name = trimSlash(a.Name)
	e, err := newEntry(a.Device, a.Name, a.Fstype, a.Opts, a.Dump, a.Pass)
	if err != nil {
		return state.Plan{}, err
	}
	s, err := h.mountStep(ctx, c, a)
	if err != nil {
		return state.Plan{}, err
	}
	var p *placement
	if a.Persist {
		p = &placement{entry: e, fstabArg: a.fstabArg, matchArg: a.matchArg}
	}
	return h.persisted(ctx, c, s, p, func(status string, test bool) string {
		switch {
		case !test:
			return s.done + entryOutcome(status)
		case s.alone || status != entryNew && status != entryChanged:
			return s.foreseen
		case status == entryNew && a.Mount:
			return fmt.Sprintf("%s. %s is mounted, but needs to be written to the fstab in order to be made persistent.", s.foreseen, a.Name)
		case status == entryNew:
			return fmt.Sprintf("%s. %s needs to be written to the fstab in order to be made persistent.", s.foreseen, a.Name)
		case a.Mount:
			return fmt.Sprintf("%s. %s is mounted, but its fstab entry must be updated.", s.foreseen, a.Name)
		}
		return fmt.Sprintf("%s. The %s fstab entry must be updated.", s.foreseen, a.Name)
	})
}

func trimSlash(name string) string {
	if trimmed := strings.TrimRight(name, "/"); trimmed != "" {
		return trimmed
	}
	return name
}

func (h host) mountStep(ctx context.Context, c *state.Call, a mountedArgs) (step, error) {
	m, err := h.mountOn(a.Name)
	switch {
	case err != nil:
		return step{}, err
	case m == nil && a.Mount:
		return freshMount(c.Env, a.spec()), nil
	case m == nil:
		return bareMountPoint(a.spec()), nil
	case !a.Mount:
		return idle(""), nil
	}
	s, err := h.deviceStep(ctx, c.Env, a, m)
	if err != nil || s.apply != nil {
		return s, err
	}
	point, spec := unescape(m.point), a.spec()
	if unmet := a.unmet(m, a.Fstype, a.Opts, lastOptions(c.Env, point)); len(unmet) > 0 {
		reason := fmt.Sprintf("options (%s) changed", strings.Join(unmet, ","))
		s.foreseen, s.alone = "Remount would be forced because "+reason, true
		s.apply = func(ctx context.Context, changes *value.Map) error {
			return h.changeOptions(ctx, c.Env, spec, reason, changes)
		}
	} else if !c.Test {
		rememberMount(ctx, c.Env, point, &spec)
	}
	return s, nil
}

func freshMount(env *modules.Env, spec mountSpec) step {
	s := step{foreseen: spec.Name + " would be mounted", done: "Target was successfully mounted", alone: true}
	if !exists(spec.Name) {
		if s.foreseen = spec.Name + " does not exist and would not be created"; spec.Mkmnt {
			s.foreseen = spec.Name + " would be created and mounted"
		}
	}
	s.apply = func(ctx context.Context, changes *value.Map) error {
		if !spec.Mkmnt && !exists(spec.Name) {
			return module.Failf("Mount directory is not present")
		}
		if err := spec.mount(ctx, env); err != nil {
			return err
		}
		changes.Set("mount", true)
		rememberMount(ctx, env, realPath(spec.Name), &spec)
		return nil
	}
	return s
}

// bareMountPoint is the step for what is not to be mounted now.
func bareMountPoint(spec mountSpec) step {
	switch name := spec.Name; {
	case exists(name):
		return step{foreseen: name + " would not be mounted", done: name + " not mounted"}
	case !spec.Mkmnt:
		return step{foreseen: name + " does not exist and would neither be created nor mounted", done: name + " not present and not mounted"}
	default:
		return step{foreseen: name + " would be created, but not mounted", done: name + " was created, not mounted",
			apply: func(ctx context.Context, _ *value.Map) error { return spec.makePoint(ctx) }}
	}
}

// deviceStep replaces what is mounted if it is another device.
func (h host) deviceStep(ctx context.Context, env *modules.Env, a mountedArgs, m *mounted) (step, error) {
	current := unescape(m.device)
	if same, err := h.isDevice(ctx, env, a, current); same || err != nil {
		return idle("Target was already mounted"), err
	}
	for _, pattern := range a.DeviceRegex {
		re, err := pyre.Compile(pattern, 0)
		if err != nil {
			return step{}, err
		}
		if match, err := re.Match(current); match != nil || err != nil {
			return idle("An umount will not be forced because device matched device_name_regex: " + current), err
		}
	}
	if strings.HasPrefix(a.Device, "/dev/") && !exists(h.at(a.Device)) {
		return step{}, module.Failf("Unable to find device %s", a.Device)
	}
	fresh := freshMount(env, a.spec())
	return step{
		foreseen: "An umount would have been forced because devices do not match.  Watched: " + a.Device, done: fresh.done,
		apply: func(ctx context.Context, changes *value.Map) error {
			if err := h.unmount(ctx, env, a.Name, a.User, false); err != nil {
				return module.Failf("Unable to unmount: %w", err)
			}
			changes.Set("umount", fmt.Sprintf("Forced unmount because devices don't match. Wanted: %s, current: %s", a.Device, current))
			return fresh.apply(ctx, changes)
		},
	}, nil
}

// isDevice reports whether current is the device asked for, under any of its names.
func (h host) isDevice(ctx context.Context, env *modules.Env, a mountedArgs, current string) (bool, error) {
	if slices.Contains(a.Opts, "bind") || slices.Contains(a.Opts, "rbind") {
		source, err1 := os.Stat(a.Device)
		target, err2 := os.Stat(a.Name)
		return os.SameFile(source, target), errors.Join(err1, err2)
	}
	devices, err := devicesOf(ctx, env, a.Device)
	if err == nil && len(devices) == 0 { // what is mounted must not make way for nothing
		err = module.Failf("Unable to find device %s", a.Device)
	}
	return slices.ContainsFunc(devices, func(device string) bool {
		if _, source, isFuse := strings.Cut(device, "#"); isFuse && device != current {
			device = source
		}
		return trimSlash(device) == trimSlash(current) ||
			filepath.IsAbs(device) && (realPath(device) == realPath(h.backing(current)) || realPath(device) == realPath(current) || holdsFilesOf(device, a.Name))
	}), err
}

// holdsFilesOf sees through names that lead nowhere, such as /dev/root.
func holdsFilesOf(device, point string) bool {
	var d, p sys.Stat_t
	return sys.Stat(device, &d) == nil && d.Mode&sys.S_IFMT == sys.S_IFBLK && sys.Stat(point, &p) == nil && d.Rdev == p.Dev
}

func (h host) changeOptions(ctx context.Context, env *modules.Env, spec mountSpec, reason string, changes *value.Map) error {
	if spec.Fstype != "nfs" && spec.Fstype != "cvfs" && !strings.HasPrefix(spec.Fstype, "fuse") {
		if err := h.remount(ctx, env, spec); err != nil {
			return err
		}
		changes.Set("umount", "Forced remount because "+reason)
	} else { // these take no new options while mounted
		what := "Forced unmount and mount because "
		if h.unmount(ctx, env, spec.Name, spec.User, false) != nil {
			what = "Forced a lazy unmount and mount because the previous unmount failed and because the "
			if err := h.unmount(ctx, env, spec.Name, spec.User, true); err != nil {
				return module.Failf("Unable to unmount %s: %w", spec.Name, err)
			}
		}
		changes.Set("umount", what+reason)
		if err := spec.mount(ctx, env); err != nil {
			return err
		}
	}
	rememberMount(ctx, env, realPath(spec.Name), &spec)
	return nil
}
