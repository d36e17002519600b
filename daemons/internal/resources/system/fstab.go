package system

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

// options are mount options, given as a list or with commas between them.
type options []string

// Coerce implements module.Coercer.
func (o *options) Coerce(v any) error {
	var list module.Opt[[]string]
	err := list.Coerce(v)
	*o = strings.FieldsFunc(strings.Join(list.Value, ","), func(r rune) bool { return r == ',' })
	return err
}

func (o options) String() string {
	if len(o) == 0 {
		return "defaults"
	}
	return strings.Join(o, ",")
}

// entry is a line of fstab(5), with its fields escaped as they are there.
type entry [6]string

// The fields of an entry.
const (
	deviceField = iota
	nameField
	typeField
	optsField
	dumpField
	passField
)

// escape writes blanks as fstab does. It leaves what is escaped already.
func escape(field string) string {
	return strings.NewReplacer(`\ `, `\040`, " ", `\040`, "\t", `\011`).Replace(field)
}

func unescape(field string) string {
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(field)
}

func newEntry(device, name, fstype string, opts options, dump, pass int) (entry, error) {
	e := entry{escape(device), escape(name), escape(fstype), escape(opts.String()), value.Str(int64(dump)), value.Str(int64(pass))}
	return e, errors.Join(checkLine("device", device), checkLine("mount point", name), checkLine("file system type", fstype), opts.check())
}

// check does not show the options, which may hold a password.
func (o options) check() error {
	if strings.ContainsAny(o.String(), "\r\n\x00") {
		return module.Invalidf("Mount options must be on one line")
	}
	return nil
}

func parseEntry(line string) (entry, bool) {
	e, f := entry{dumpField: "0", passField: "0"}, strings.Fields(line)
	copy(e[:], f)
	return e, len(f) >= 4 && len(f) <= 6 && f[0][0] != '#'
}

func (e entry) String() string {
	return e[deviceField] + "\t\t" + strings.Join(e[nameField:passField], "\t") + " " + e[passField]
}

// agrees reports whether two entries have these fields alike, in whatever order their options are.
func (e entry) agrees(other entry, fields ...int) bool {
	sorted := func(opts string) string { return strings.Join(slices.Sorted(strings.SplitSeq(opts, ",")), ",") }
	e[optsField], other[optsField] = sorted(e[optsField]), sorted(other[optsField])
	return !slices.ContainsFunc(fields, func(i int) bool { return e[i] != other[i] })
}

type fstabArg struct {
	Config string `salt:"config" default:"/etc/fstab" doc:"The fstab."`
}

type matchArg struct {
	MatchOn []string `salt:"match_on" default:"auto" doc:"The fields that say which entry to update: device, name, fstype, opts, dump or pass_num."`
}

func (a matchArg) fields(fstype string) ([]int, error) {
	if len(a.MatchOn) == 0 || slices.Equal(a.MatchOn, []string{"auto"}) {
		// With these, one device is often mounted in several places.
		const shared = "none tmpfs sysfs proc fusectl debugfs securityfs devtmpfs cgroup nfs nfs4 glusterfs btrfs ceph"
		if slices.Contains(strings.Fields(shared), fstype) {
			return []int{nameField}, nil
		}
		return []int{deviceField}, nil
	}
	var fields []int
	for _, key := range a.MatchOn {
		i := slices.Index([]string{"device", "name", "fstype", "opts", "dump", "pass_num"}, key)
		if i < 0 {
			return nil, module.Failf(`Unrecognized keys in match_on: "%s"`, key)
		}
		fields = append(fields, i)
	}
	return fields, nil
}

// What putting an entry in the fstab comes to.
const (
	entryPresent = "present"
	entryNew     = "new"
	entryChanged = "change"
)

// placement is an entry, and where it goes.
type placement struct {
	entry
	fstabArg
	matchArg
	keep bool // an entry that matches, even if it differs
}

func (p placement) into(text string, fields []int) (_, status string) {
	status = entryNew
	text, _ = replaceLines(text, func(line string) (string, bool) {
		old, ok := parseEntry(line)
		if !ok || !p.agrees(old, fields...) {
			return "", false
		}
		if p.keep || p.agrees(old, deviceField, nameField, typeField, optsField, dumpField, passField) {
			if status == entryNew {
				status = entryPresent
			}
			return "", false
		}
		status = entryChanged
		return p.String() + "\n", true
	})
	if status == entryNew {
		text = putLine(text, p.String(), func(string) bool { return false })
	}
	return text, status
}

// place puts an entry in the fstab, or with dry only says what that would come to.
func (h host) place(ctx context.Context, env *modules.Env, p placement, dry bool) (status string, err error) {
	fields, err := p.fields(p.entry[typeField])
	if err != nil {
		return "", err
	}
	if !dry && !exists(h.at(p.Config)) {
		return "", module.Failf(`Bad config file "%s"`, p.Config)
	}
	err = h.edit(ctx, env, p.Config, func(before string) (after string) {
		if after, status = p.into(before, fields); dry {
			return before
		}
		return after
	})
	return status, err
}

// isFor reports whether e mounts device, or with none any, on name.
func (e entry) isFor(name, device string) bool {
	return e[nameField] == escape(name) && (device == "" || e[deviceField] == escape(device))
}

func (h host) entries(config string) ([]entry, error) {
	text, err := h.read(config)
	var all []entry
	for line := range strings.Lines(text) {
		if e, ok := parseEntry(line); ok {
			all = append(all, e)
		}
	}
	return all, err
}

func (h host) hasEntry(config, name, device string) (bool, error) {
	all, err := h.entries(config)
	return slices.ContainsFunc(all, func(e entry) bool { return e.isFor(name, device) }), err
}

func (h host) removeEntry(ctx context.Context, env *modules.Env, config, name, device string) error {
	return h.edit(ctx, env, config, func(text string) string {
		text, _ = replaceLines(text, func(line string) (string, bool) {
			e, ok := parseEntry(line)
			return "", ok && e.isFor(name, device)
		})
		return text
	})
}

func (h host) describeFstab(_ context.Context, _ *modules.Env, a fstabArg) (*value.Map, error) {
	all, err := h.entries(a.Config)
	table := value.NewMap()
	for _, e := range all {
		name := e[nameField]
		for table.Has(name) { // as every swap is on "none"
			name += "_"
		}
		table.Set(name, value.NewMap("device", e[deviceField], "fstype", e[typeField], "opts", strings.Split(e[optsField], ","),
			"dump", e[dumpField], "pass", e[passField]))
	}
	return table, err
}
