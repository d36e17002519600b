// Package passwd reads the databases of users, groups and passwords.
package passwd

import (
	"cmp"
	"errors"
	"io/fs"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
)

// Root says where to look: in the files of the system under that folder, or,
// if it is empty, in the name service. What is not found is nil.
type Root string

// The usual places to look.
const (
	NSS   Root = ""
	Local Root = "/"
)

// User is an entry of passwd(5).
type User struct {
	Name, Passwd string
	UID, GID     int
	Gecos        Gecos
	Home, Shell  string
}

// Gecos holds the full name, room number, work phone, home phone and the rest.
type Gecos [5]string

func splitGecos(field string) (g Gecos) {
	copy(g[:], strings.SplitN(field, ",", len(g)))
	return g
}

func (g Gecos) String() string { return strings.TrimRight(strings.Join(g[:], ","), ",") }

// Group is an entry of group(5).
type Group struct {
	Name, Passwd string
	GID          int
	Members      []string
}

// Shadow is an entry of shadow(5).
type Shadow struct {
	Name, Hash string
	// Days holds the last change, the minimum and maximum age, the periods of
	// warning and inactivity, and the expiry. An empty field is -1.
	Days [6]int
}

// Locked reports whether the password is locked.
func (s *Shadow) Locked() bool { return strings.HasPrefix(s.Hash, "!") }

// parse returns the entries of the lines that have n fields and that entry accepts.
func parse[T any](text string, n int, entry func(fields []string) (T, error)) []*T {
	var all []*T
	for line := range strings.Lines(text) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) >= n && !strings.HasPrefix(line, "#") {
			if e, err := entry(fields); err == nil {
				all = append(all, &e)
			}
		}
	}
	return all
}

// ParseUsers reads text in the form of /etc/passwd.
func ParseUsers(text string) []*User {
	return parse(text, 7, func(f []string) (User, error) {
		uid, badUID := strconv.Atoi(f[2])
		gid, badGID := strconv.Atoi(f[3])
		return User{f[0], f[1], uid, gid, splitGecos(f[4]), f[5], f[6]}, errors.Join(badUID, badGID)
	})
}

// ParseGroups reads text in the form of /etc/group.
func ParseGroups(text string) []*Group {
	return parse(text, 4, func(f []string) (Group, error) {
		gid, err := strconv.Atoi(f[2])
		return Group{f[0], f[1], gid, strings.FieldsFunc(f[3], func(r rune) bool { return r == ',' })}, err
	})
}

// Read returns the text of the database called name, from its file.
func (r Root) Read(name string) (string, error) {
	text, err := hostfile.Read(filepath.Join(string(cmp.Or(r, Local)), "etc", name), hostfile.MaxText)
	return string(text), err
}

// line returns the line that a database's file has for name.
func (r Root) line(database, name string) (string, error) {
	text, err := r.Read(database)
	for line := range strings.Lines(text) {
		if first, _, _ := strings.Cut(line, ":"); first == name {
			return line, nil
		}
	}
	return "", err
}

func first[T any](all []*T) *T {
	if len(all) == 0 {
		return nil
	}
	return all[0]
}

// User returns the user called name.
func (r Root) User(name string) (*User, error) {
	if r == NSS && !strings.Contains(name, "\x00") {
		return nssUser(name)
	}
	line, err := r.line("passwd", name)
	return first(ParseUsers(line)), err
}

// Group returns the group called name.
func (r Root) Group(name string) (*Group, error) {
	if r == NSS && !strings.Contains(name, "\x00") {
		return nssGroup(name)
	}
	line, err := r.line("group", name)
	return first(ParseGroups(line)), err
}

// Shadow returns a user's password and its ageing, always from the file. One
// that is missing or that we may not read has no entries.
func (r Root) Shadow(name string) (*Shadow, error) {
	line, err := r.line("shadow", name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		err = nil
	}
	return first(parse(line, 8, func(f []string) (Shadow, error) {
		s := Shadow{Name: f[0], Hash: f[1]}
		for i := range s.Days {
			var err error
			if s.Days[i], err = strconv.Atoi(f[2+i]); err != nil {
				s.Days[i] = -1
			}
		}
		return s, nil
	})), err
}

// Memberships returns the ID of each of a user's groups, the primary one
// included, by name. Local groups that share an ID are all there.
func (r Root) Memberships(u *User) (map[string]int, error) {
	text, err := r.Read("group")
	if err != nil {
		return nil, err
	}
	local := ParseGroups(text)
	gids, err := r.groupIDs(u, local)
	if err != nil {
		return nil, err
	}
	groups := map[string]int{}
	for _, gid := range gids {
		known := len(groups)
		for _, g := range local {
			if g.GID == gid {
				groups[g.Name] = gid
			}
		}
		if len(groups) == known {
			if name := GroupName(gid); name != "" {
				groups[name] = gid
			}
		}
	}
	return groups, nil
}

func (r Root) groupIDs(u *User, local []*Group) ([]int, error) {
	gids := []int{u.GID}
	if r != NSS && r != Local {
		for _, g := range local {
			if slices.Contains(g.Members, u.Name) {
				gids = append(gids, g.GID)
			}
		}
	} else {
		texts, err := (&user.User{Username: u.Name, Gid: strconv.Itoa(u.GID)}).GroupIds()
		if err != nil {
			return nil, err
		}
		for _, text := range texts {
			if gid, err := strconv.Atoi(text); err == nil {
				gids = append(gids, gid)
			}
		}
	}
	slices.Sort(gids)
	return slices.Compact(gids), nil
}

// GroupName returns the name that the name service has for gid, or "".
func GroupName(gid int) string {
	g, err := user.LookupGroupId(strconv.Itoa(gid))
	if err != nil {
		return ""
	}
	return g.Name
}
