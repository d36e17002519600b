package system

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

// mounted is a line of /proc/self/mountinfo. Its paths are escaped.
type mounted struct {
	id, parent, number, root, point string
	fstype, device                  string
	opts, superopts                 []string
}

func (h host) mounts() ([]mounted, error) {
	text, err := hostfile.Read(h.at("/proc/self/mountinfo"), hostfile.MaxText)
	var all []mounted
	for line := range strings.Lines(string(text)) {
		head, tail, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " - ")
		if a, b := strings.Split(head, " "), strings.Split(tail, " "); len(a) >= 6 && len(b) >= 3 {
			all = append(all, mounted{a[0], a[1], a[2], a[3], a[4], b[0], b[1], strings.Split(a[5], ","), strings.Split(b[2], ",")})
		}
	}
	return all, err
}

// realPath follows links where it can.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Clean(path)
}

// mountOn returns what is on top at a folder, or nil.
func (h host) mountOn(name string) (*mounted, error) {
	all, err := h.mounts()
	on := func(point string) *mounted {
		for _, m := range slices.Backward(all) {
			if unescape(m.point) == point {
				return &m
			}
		}
		return nil
	}
	if m := on(filepath.Clean(name)); m != nil { // without touching it, as its server may be gone
		return m, nil
	}
	return on(realPath(name)), err
}

// backing returns the file behind a loop device, and any other device as it is.
func (h host) backing(device string) string {
	if number, ok := strings.CutPrefix(device, "/dev/loop"); ok {
		if file, _ := h.read("/sys/block/loop" + number + "/loop/backing_file"); file != "" {
			return strings.TrimSuffix(file, "\n")
		}
	}
	return device
}

// blkid returns the lines that blkid prints, which are none if it finds nothing.
func blkid(ctx context.Context, env *modules.Env, args ...string) ([]string, error) {
	out, err := env.Exec(ctx, modules.Program{Args: append([]string{"blkid"}, args...)})
	return strings.FieldsFunc(out.Stdout, func(r rune) bool { return r == '\n' }), err
}

func isTag(device string) bool {
	key, _, ok := strings.Cut(strings.ToUpper(device), "=")
	return ok && slices.Contains([]string{"UUID", "LABEL", "PARTUUID", "PARTLABEL"}, key)
}

// devicesOf returns the devices that a tag such as UUID=... stands for, or else device itself.
func devicesOf(ctx context.Context, env *modules.Env, device string) ([]string, error) {
	if !isTag(device) {
		return []string{device}, nil
	}
	key, text, _ := strings.Cut(device, "=")
	return blkid(ctx, env, "-o", "device", "-t", strings.ToUpper(key)+"="+text)
}

func (h host) describeMounts(ctx context.Context, env *modules.Env, a struct {
	Extended bool `salt:"extended" default:"false" doc:"Give all that /proc/self/mountinfo has, with UUIDs and labels."`
}) (*value.Map, error) {
	all, err := h.mounts()
	var tags map[string]string
	if a.Extended {
		tags = deviceTags(ctx, env)
	}
	table := value.NewMap()
	for _, m := range all {
		info := value.NewMap("device", m.device, "alt_device", h.backing(m.device), "fstype", m.fstype,
			"opts", slices.Concat(m.opts, without(m.superopts, []string{"rw", "ro"})))
		if a.Extended {
			major, minor, _ := strings.Cut(m.number, ":")
			info.Update(value.NewMap("mountid", m.id, "parentid", m.parent, "major", major, "minor", minor, "root", m.root,
				"opts", m.opts, "superopts", m.superopts, "device_uuid", nil, "device_label", nil))
			if uuid, ok := tags[m.device+" UUID"]; ok {
				info.Set("device_uuid", strings.ToLower(uuid))
			}
			if label, ok := tags[m.device+" LABEL"]; ok {
				info.Set("device_label", label)
			}
		}
		table.Set(m.point, info)
	}
	return table, err
}

// deviceTags returns what blkid knows, under keys such as "/dev/sda1 UUID".
func deviceTags(ctx context.Context, env *modules.Env) map[string]string {
	lines, _ := blkid(ctx, env, "-o", "export") // without it there are no tags to tell
	tags := map[string]string{}
	var device string
	for _, line := range lines {
		key, text, _ := strings.Cut(line, "=")
		if key == "DEVNAME" {
			device = text
		}
		tags[device+" "+key] = strings.ReplaceAll(text, `\ `, " ")
	}
	return tags
}

type pointArg struct {
	Name string `salt:"name,required" doc:"The mount point."`
}

type runasArg struct {
	User string `salt:"user" doc:"The user to do it as."`
}

// mountSpec is all that mount needs.
type mountSpec struct {
	pointArg
	Device string  `salt:"device" doc:"What to mount; by default the fstab says."`
	Mkmnt  bool    `salt:"mkmnt" default:"false" doc:"Make the mount point if it is missing."`
	Fstype string  `salt:"fstype" default:"" doc:"The type of the file system."`
	Opts   options `salt:"opts" default:"defaults" doc:"The options."`
	runasArg
}

func (s mountSpec) makePoint(ctx context.Context) error {
	attrs, err := hostfile.Owner(s.User, nil)
	if _, missing := os.Stat(s.Name); err != nil || missing == nil || !s.Mkmnt {
		return err
	}
	return hostfile.MakeDirs(ctx, s.Name, attrs)
}

func (s mountSpec) mount(ctx context.Context, env *modules.Env) error {
	if err := errors.Join(checkLine("mount point", s.Name), s.Opts.check()); err != nil {
		return err
	}
	if err := s.makePoint(ctx); err != nil {
		return err
	}
	argv := []string{"mount", "-o", s.Opts.String()}
	if s.Fstype != "" {
		argv = append(argv, "-t", s.Fstype)
	}
	if s.Device != "" {
		return attempt(ctx, env, s.User, append(argv, "--", s.Device, s.Name)...)
	}
	if s.Fstype == "" && s.Opts.String() == "defaults" {
		argv = argv[:1] // only root may add to what the fstab says
	}
	return attempt(ctx, env, s.User, append(argv, "--", s.Name)...)
}

// remount mounts what is not mounted yet.
func (h host) remount(ctx context.Context, env *modules.Env, s mountSpec) error {
	m, err := h.mountOn(s.Name)
	if err != nil {
		return err
	}
	if m != nil {
		s.Opts = append(without(s.Opts, []string{"remount"}), "remount")
	}
	return s.mount(ctx, env)
}

func (h host) unmount(ctx context.Context, env *modules.Env, name, user string, lazy bool) error {
	switch m, err := h.mountOn(name); {
	case err != nil:
		return err
	case m == nil:
		return refusal(name + " does not have anything mounted")
	case lazy:
		return attempt(ctx, env, user, "umount", "-l", "--", name)
	}
	return attempt(ctx, env, user, "umount", "--", name)
}

func (h host) swaps(context.Context, *modules.Env, module.None) (*value.Map, error) {
	text, err := h.read("/proc/swaps")
	table := value.NewMap()
	for line := range strings.Lines(text) {
		if f := strings.Fields(line); len(f) == 5 && f[0] != "Filename" {
			table.Set(f[0], value.NewMap("type", f[1], "size", f[2], "used", f[3], "priority", f[4]))
		}
	}
	return table, err
}
