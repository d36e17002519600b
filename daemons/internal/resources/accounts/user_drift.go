package accounts

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/resources/accounts/passwd"
	"github.com/brine/brine/framing/value"
)

// redacted stands for a password hash in results.
const redacted = "XXX-REDACTED-XXX"

// account is all that the system holds about a user.
type account struct {
	*passwd.User
	groups map[string]int
	shadow *passwd.Shadow // nil if the user has no entry
}

// account returns nil for a user who does not exist.
func (t tools) account(name string) (*account, error) {
	u, err := t.root.User(name)
	if u == nil {
		return nil, err
	}
	a := &account{User: u}
	if a.groups, err = t.root.Memberships(u); err != nil {
		return nil, err
	}
	a.shadow, err = t.root.Shadow(name)
	return a, err
}

// groupID returns the ID that a group's name or number stands for, or -1.
func groupID(group string) int {
	if gid, err := strconv.Atoi(group); err == nil {
		return gid
	}
	if g, _ := passwd.NSS.Group(group); g != nil {
		return g.GID
	}
	return -1
}

// drift returns how an account must change, under the keys that Salt reports.
func (w *wantedUser) drift(a *account) *value.Map {
	drift := value.NewMap()
	if w.UID.set && w.UID.n != a.UID {
		drift.Set("uid", w.UID.n)
	}
	primary := a.GID
	if group := w.primaryGroup(); group != "" {
		if primary = groupID(group); primary != a.GID {
			drift.Set("gid", group)
		}
	}
	if groups, differ := w.groupsFor(a, primary); differ {
		drift.Set("groups", groups)
	}
	home := cmp.Or(w.Home, a.Home)
	if home != a.Home {
		drift.Set("home", home)
	}
	if w.Createhome && !isDir(home) {
		drift.Set("homeDoesNotExist", home)
	}
	if w.Shell != "" && w.Shell != a.Shell {
		drift.Set("shell", w.Shell)
	}
	w.shadowDrift(drift, a.shadow)
	gecos := w.gecos(a.Gecos)
	for i, key := range gecosKeys() {
		if gecos[i] != a.Gecos[i] {
			drift.Set(key, gecos[i])
		}
	}
	return drift
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// primaryGroup returns the name or ID of the group to have, or "" for any.
func (w *wantedUser) primaryGroup() string {
	if w.GID == "" && w.Usergroup.Or(false) && groupID(w.Name) >= 0 {
		return w.Name
	}
	return w.GID
}

// gecos returns old with the parts that were asked for.
func (w *wantedUser) gecos(old passwd.Gecos) passwd.Gecos {
	for i, part := range []module.Opt[string]{w.Fullname, w.Roomnumber, w.Workphone, w.Homephone, w.Other} {
		old[i] = part.Or(old[i])
	}
	return old
}

// groupsFor returns the further groups that the user should have, and whether
// that is a change. Groups are compared by ID, since several names may share
// one. Primary groups, and one named after the user, are never in the way.
func (w *wantedUser) groupsFor(a *account, primary int) (names []string, differ bool) {
	wanted := map[string]int{}
	maps.Copy(wanted, w.groupIDs)
	if !w.RemoveGroups || !w.Groups.Set && len(wanted) == 0 {
		maps.Copy(wanted, a.groups)
	}
	maps.DeleteFunc(wanted, func(_ string, gid int) bool { return gid == primary })
	have := maps.Clone(a.groups)
	_, ownWanted := wanted[w.Name]
	maps.DeleteFunc(have, func(name string, gid int) bool {
		return gid == primary || gid == a.GID || name == w.Name && !ownWanted
	})
	ids := func(groups map[string]int) []int { return slices.Compact(slices.Sorted(maps.Values(groups))) }
	return slices.Sorted(maps.Keys(wanted)), !slices.Equal(ids(have), ids(wanted))
}

// ageing returns what was asked for of a passwd.Shadow's Days.
func (w *wantedUser) ageing() [6]days {
	expire := w.Expire
	expire.set = expire.n != 0 // shadow(5) leaves the meaning of 0 open
	return [...]days{lastChange: w.Date, minDays: w.Mindays, maxDays: w.Maxdays, warnDays: w.Warndays, inactDays: w.Inactdays, expiry: expire}
}

func (w *wantedUser) shadowDrift(drift *value.Map, s *passwd.Shadow) {
	if s == nil {
		s = &passwd.Shadow{Days: [...]int{-1, -1, -1, -1, -1, -1}}
	}
	lock := w.PasswordLock.Or(false)
	// The mark of a lock that was asked for does not make it another password.
	same := func(hash string) bool { return s.Hash == hash || lock && s.Hash == "!"+hash }
	locked := s.Locked()
	switch {
	case w.EmptyPassword && !same(""):
		drift.Set("empty_password", true)
		locked = false
	case !w.EmptyPassword && w.Password != "" && !same(w.Password) && (w.EnforcePassword || s.Hash == noPassword):
		drift.Set("passwd", redacted)
		locked = w.Password[0] == '!'
	}
	ageing := w.ageing()
	for _, i := range []int{lastChange, minDays, maxDays, inactDays, warnDays, expiry} {
		if ageing[i].set && ageing[i].n != s.Days[i] {
			drift.Set(dayFields()[i].argument, ageing[i].n)
		}
	}
	if w.PasswordLock.Set && (lock != locked || lock != s.Locked()) {
		drift.Set("password_lock", lock)
	}
}
