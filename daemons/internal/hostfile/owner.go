package hostfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

// Owner returns the Attrs for a user and a group, with Keep for the mode. Each
// is a name, a number, or None or "" for Keep. The error is worded as Salt's,
// and the Attrs then still hold whichever was found.
func Owner(userName, groupName any) (Attrs, error) {
	uid, userFound := UID(userName)
	gid, groupFound := GID(groupName)
	attrs, missing := Attrs{uid, gid, Keep}, ""
	if !userFound {
		missing = fmt.Sprintf("User %s is not available ", value.Str(userName))
	}
	if !groupFound {
		missing += fmt.Sprintf("Group %s is not available", value.Str(groupName))
	}
	if missing != "" {
		return attrs, errors.New(missing)
	}
	return attrs, nil
}

// WithMode returns a with another mode.
func (a Attrs) WithMode(bits int) Attrs {
	a.Mode = bits
	return a
}

// Over returns the attributes of a file that had old and is given a. The setuid
// and setgid bits that a user may have set do not pass to another owner or group.
func (a Attrs) Over(old Attrs) Attrs {
	if a.UID == Keep {
		a.UID = old.UID
	}
	if a.GID == Keep {
		a.GID = old.GID
	}
	if a.Mode == Keep {
		a.Mode = old.Mode
		if old.UID != 0 && (a.UID != old.UID || a.GID != old.GID) {
			a.Mode &^= sys.S_ISUID | sys.S_ISGID
		}
	}
	return a
}

// UID returns the id of a user who is given as for Owner. It gives Keep and
// false if there is none.
func UID(name any) (int, bool) {
	return lookup(name, func(name string) string {
		if u, err := user.Lookup(name); err == nil {
			return u.Uid
		}
		return ""
	})
}

// GID is UID for a group.
func GID(name any) (int, bool) {
	return lookup(name, func(name string) string {
		if g, err := user.LookupGroup(name); err == nil {
			return g.Gid
		}
		return ""
	})
}

func lookup(name any, find func(string) string) (int, bool) {
	if name == nil || name == "" || name == false {
		return Keep, true
	}
	digits := value.Str(name)
	if _, isText := name.(string); isText {
		if strings.ContainsRune(digits, 0) { // C would read only up to it
			return Keep, false
		}
		digits = find(digits)
	}
	id, err := strconv.ParseUint(digits, 10, 32)
	if err != nil || id == 1<<32-1 {
		return Keep, false
	}
	return int(id), true
}

// UserName returns a user's name, or the id as an int64 if it has none.
func UserName(uid int) any {
	if u, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return u.Username
	}
	return int64(uid)
}

// GroupName is UserName for a group.
func GroupName(gid int) any {
	if g, err := user.LookupGroupId(strconv.Itoa(gid)); err == nil {
		return g.Name
	}
	return int64(gid)
}

// AttrsOf returns the owner and mode of a file that os.Stat or its kin described.
func AttrsOf(info fs.FileInfo) Attrs {
	st := sys.StatOf(info)
	return Attrs{int(st.Uid), int(st.Gid), int(st.Mode & 0o7777)}
}

// ExpandHome replaces a leading ~ or ~name, if that user exists.
func ExpandHome(path string) string {
	first, _, _ := strings.Cut(path, "/")
	name, ok := strings.CutPrefix(first, "~")
	if !ok {
		return path
	}
	if home := os.Getenv("HOME"); name == "" && home != "" {
		return home + path[len(first):]
	}
	u, err := user.Current()
	if name != "" {
		u, err = user.Lookup(name)
	}
	if err != nil {
		return path
	}
	return u.HomeDir + path[len(first):]
}
