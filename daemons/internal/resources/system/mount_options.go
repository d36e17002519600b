package system

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

// Options that the kernel does not show again, and keys of which it shows no value or another.
const (
	invisibleOptions = `_netdev auto bg bind defaults delay_connect group intr loop noauto nobootwait nofail nointr nonempty nouser
		owner rbind reconnect remount soft transform_symlinks user users`
	invisibleKeys = "actimeo backup-volfile-servers comment credentials direct-io-mode pass password port retry secretfile"
)

// optionRules say how options that were asked for show in /proc/self/mountinfo.
type optionRules struct {
	Invisible     options    `salt:"extra_mount_invisible_options" doc:"Further options that the kernel does not show."`
	InvisibleKeys options    `salt:"extra_mount_invisible_keys" doc:"Further keys of options that the kernel does not show."`
	IgnoredKeys   *value.Map `salt:"extra_mount_ignore_fs_keys" doc:"Keys of options not to compare, by type of file system."`
	Translations  *value.Map `salt:"extra_mount_translate_options" doc:"Options that the kernel shows as others."`
	Hidden        options    `salt:"hidden_opts" doc:"Further options that the kernel does not show."`
}

func (r optionRules) invisible(opt, fstype string) bool {
	key, _, _ := strings.Cut(opt, "=")
	return slices.Contains(slices.Concat(strings.Fields(invisibleOptions), r.Invisible, r.Hidden), opt) ||
		slices.Contains(slices.Concat(strings.Fields(invisibleKeys), r.InvisibleKeys, r.IgnoredKeys.Strings(fstype)), key) ||
		strings.HasPrefix(strings.ToLower(opt), "x-") || key == "size" && (fstype == "ramfs" || strings.HasSuffix(opt, "%"))
}

// shown returns an option as the kernel spells it.
func (r optionRules) shown(opt, fstype string) string {
	if other := r.Translations.Text(opt); other != "" {
		return other
	}
	switch key, text, _ := strings.Cut(opt, "="); {
	case opt == "tcp", opt == "udp":
		return "proto=" + opt
	case key == "user" && fstype == "cifs":
		return "username=" + text
	case key == "nfsvers":
		return "vers=" + text
	case key == "mode":
		return "mode=" + strings.TrimLeft(text, "0")
	case key == "size":
		return "size=" + kibibytes(text)
	case key == "uid":
		if id, ok := hostfile.UID(text); ok {
			return "uid=" + strconv.Itoa(id)
		}
	case key == "gid":
		if id, ok := hostfile.GID(text); ok {
			return "gid=" + strconv.Itoa(id)
		}
	}
	return opt
}

// kibibytes spells a size as tmpfs does, in whole pages.
func kibibytes(size string) string {
	digits := strings.TrimRight(size, "kmgtKMGT")
	n, err := strconv.ParseUint(digits, 10, 64)
	if err != nil {
		return size
	}
	if unit := strings.ToLower(size[len(digits):]); unit != "" {
		n <<= 10 * (strings.Index("kmgt", unit) + 1)
	}
	page := uint64(os.Getpagesize())
	return strconv.FormatUint((n+page-1)/page*page/1024, 10) + "k"
}

// unmet returns the options that call for a remount: those wanted that m does
// not show, and those that it was last mounted with and should lose.
func (r optionRules) unmet(m *mounted, fstype string, wanted, last []string) []string {
	var active, unmet []string
	for _, opt := range slices.Concat(m.opts, without(m.superopts, []string{"rw"})) {
		active = append(active, r.shown(unescape(opt), fstype))
	}
	opposites := map[string]string{"exec": "noexec", "suid": "nosuid", "dev": "nodev", "atime": "noatime", "diratime": "nodiratime", "async": "sync",
		"strictatime": "relatime", "norelatime": "relatime"}
	for _, opt := range wanted {
		shown := r.shown(opt, fstype)
		key, _, hasValue := strings.Cut(shown, "=")
		switch {
		case r.invisible(opt, fstype), slices.Contains(active, shown):
		case shown == "vers=4" && slices.ContainsFunc(active, func(opt string) bool { return strings.HasPrefix(opt, "vers=4.") }):
		case opposites[opt] != "" && !slices.Contains(active, opposites[opt]):
		case hasValue && !hasKey(active, key) && slices.Contains(last, opt): // the kernel leaves out a default value
		default:
			unmet = append(unmet, shown)
		}
	}
	for _, opt := range without(last, wanted) {
		if key, _, _ := strings.Cut(opt, "="); !r.invisible(opt, fstype) && !hasKey(wanted, key) {
			unmet = append(unmet, opt)
		}
	}
	slices.Sort(unmet)
	return unmet
}

func hasKey(opts []string, key string) bool {
	return slices.ContainsFunc(opts, func(opt string) bool { return strings.HasPrefix(opt, key+"=") })
}

// mountCache is the file, shared with Salt, of the options that each point was last mounted with.
func mountCache(env *modules.Env) string { return filepath.Join(env.Opts.Text("cachedir"), "mounts") }

// parseMountCache takes a damaged cache for an empty one.
func parseMountCache(text string) *value.Map {
	v, _ := yaml.Load([]byte(text))
	if cache, _ := v.(*value.Map); cache.Map("mounts") != nil {
		return cache.Map("mounts")
	}
	return value.NewMap()
}

func lastOptions(env *modules.Env, point string) []string {
	text, _ := host("").read(mountCache(env))
	return parseMountCache(text).Map(point).Strings("opts")
}

// rememberMount records how a point was mounted, or with nil forgets it.
func rememberMount(ctx context.Context, env *modules.Env, point string, s *mountSpec) {
	err := host("").edit(ctx, env, mountCache(env), func(text string) string {
		mounts := parseMountCache(text)
		if s != nil { // what is invisible is never compared, and may be a password
			opts := slices.DeleteFunc(slices.Clone([]string(s.Opts)), func(opt string) bool { return optionRules{}.invisible(opt, s.Fstype) })
			mounts.Set(point, value.NewMap("device", s.Device, "fstype", s.Fstype, "mkmnt", s.Mkmnt, "opts", opts))
		} else if _, had := mounts.Delete(point); !had {
			return text
		}
		dumped, _ := yaml.Dump(value.NewMap("mounts", mounts), yaml.Options{}) // all of it can be written
		return string(dumped)
	})
	if err != nil {
		env.Log.Warn("Cannot record the options of a mount", "error", err)
	}
}
