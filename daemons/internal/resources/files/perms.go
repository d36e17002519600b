package files

import (
	"errors"
	"os/user"
	"strconv"
	"strings"
	"syscall"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

// ownerArgs are the arguments that say whose a file is.
type ownerArgs struct {
	User  any `salt:"user" doc:"The owner's name or id."`
	Group any `salt:"group" doc:"The group's name or id."`
	Owner any `salt:"owner" doc:"Another name for user."`
}

func (a ownerArgs) user() any {
	if a.User == nil || a.User == "" {
		return a.Owner
	}
	return a.User
}

// orMinion fills in the minion's user, and the user's own group.
func (a ownerArgs) orMinion(c *state.Call) ownerArgs {
	a.User = a.user()
	if a.User == nil {
		a.User = c.Opts.Get("user")
	}
	if a.Group == nil {
		uid, _ := hostfile.UID(a.User)
		if u, err := user.LookupId(strconv.Itoa(uid)); err == nil {
			gid, _ := strconv.Atoi(u.Gid)
			a.Group = hostfile.GroupName(gid)
		}
	}
	return a
}

// windowsArgs are taken so that one tree can serve Windows minions too.
type windowsArgs struct {
	WinOwner       any `salt:"win_owner" doc:"Has no effect outside Windows."`
	WinPerms       any `salt:"win_perms" doc:"Has no effect outside Windows."`
	WinDenyPerms   any `salt:"win_deny_perms" doc:"Has no effect outside Windows."`
	WinInheritance any `salt:"win_inheritance" doc:"Has no effect outside Windows."`
	WinPermsReset  any `salt:"win_perms_reset" doc:"Has no effect outside Windows."`
}

// fileMode is a mode, or the word keep for that of the source.
type fileMode struct {
	hostfile.Mode
	keep bool
}

// Coerce implements module.Coercer.
func (m *fileMode) Coerce(v any) error {
	text, _ := v.(string)
	if m.keep = strings.EqualFold(text, "keep"); m.keep {
		return nil
	}
	return m.Mode.Coerce(v)
}

// perms are the owner and mode that a state asks for, with the names it used.
type perms struct {
	hostfile.Attrs
	user, group any
}

// unborn is the id, in a test run, of an account that an earlier state may make.
const unborn = -2

func (a ownerArgs) perms(c *state.Call, mode hostfile.Mode) (perms, error) {
	attrs, err := hostfile.Owner(a.user(), a.Group)
	p := perms{attrs.WithMode(mode.Bits()), a.user(), a.Group}
	if err == nil || !c.Test {
		return p, err
	}
	if _, found := hostfile.UID(p.user); !found {
		p.UID = unborn
	}
	if _, found := hostfile.GID(p.group); !found {
		p.GID = unborn
	}
	return p, nil
}

func (p perms) withMode(bits int) perms {
	p.Mode = bits
	return p
}

// drift returns, as changes, what a file lacks. A link has no mode of its own.
func (p perms) drift(n node) *value.Map {
	if n.isLink() {
		p.Mode = hostfile.Keep
	}
	return p.driftFrom(n.attrs())
}

func (p perms) driftFrom(have hostfile.Attrs) *value.Map {
	changes := value.NewMap()
	if p.UID != hostfile.Keep && p.UID != have.UID {
		changes.Set("user", p.user)
	}
	if p.GID != hostfile.Keep && p.GID != have.GID {
		changes.Set("group", p.group)
	}
	if p.Mode != hostfile.Keep && p.Mode != have.Mode {
		changes.Set("mode", hostfile.ModeOf(p.Mode).String())
	}
	return changes
}

// parents returns the attributes of folders made for a file with p: dirMode, or
// else the file's mode, with search for each class that has any access.
func (p perms) parents(dirMode hostfile.Mode) hostfile.Attrs {
	if dirMode.IsSet() || p.Mode == hostfile.Keep {
		return p.WithMode(dirMode.Bits())
	}
	mode := p.Mode & 0o777
	return p.WithMode(mode | (mode>>1|mode>>2)&0o111)
}

// setAttrs gives attrs to the entry name of the open folder dir, and not to
// what it may link to. path is for errors.
func setAttrs(dir int, name, path string, attrs hostfile.Attrs) error {
	fd, err := sys.Openat(dir, name, sys.O_PATH|sys.O_NOFOLLOW|syscall.O_CLOEXEC, 0)
	if err != nil {
		return pathError("open", path, err)
	}
	defer sys.Close(fd)
	var n node
	if err := sys.Fstat(fd, &n.Stat_t); err != nil {
		return pathError("stat", path, err)
	}
	if (perms{Attrs: attrs.WithMode(hostfile.Keep)}).drift(n).Len() > 0 {
		if err := sys.Fchownat(fd, "", attrs.UID, attrs.GID, sys.AT_EMPTY_PATH); err != nil {
			return pathError("chown", path, err)
		}
	}
	if attrs.Mode == hostfile.Keep || n.isLink() {
		return nil
	}
	// Before Linux 6.6, only /proc can change the mode behind such a descriptor.
	err = sys.Chmod("/proc/self/fd/"+strconv.Itoa(fd), uint32(attrs.Mode))
	if errors.Is(err, syscall.ENOENT) {
		err = sys.Fchmodat(dir, name, uint32(attrs.Mode), 0)
	}
	return pathError("chmod", path, err)
}

func setPathAttrs(path string, attrs hostfile.Attrs) error {
	// A dot at the end would lead through a link that stands before it.
	return hostfile.Pinned(strings.TrimSuffix(path, "/."), func(pinned string) error { return setAttrs(sys.AT_FDCWD, pinned, path, attrs) })
}
