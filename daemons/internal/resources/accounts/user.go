package accounts

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/resources/accounts/passwd"
	"github.com/brine/brine/framing/value"
)

// gecosKeys are Salt's names for the parts of a passwd.Gecos.
func gecosKeys() passwd.Gecos {
	return passwd.Gecos{"fullname", "roomnumber", "workphone", "homephone", "other"}
}

// describe returns what user.info does.
func (a *account) describe() *value.Map {
	info := value.NewMap("gid", a.GID, "groups", slices.Sorted(maps.Keys(a.groups)), "home", a.Home,
		"name", a.Name, "passwd", a.Passwd, "shell", a.Shell, "uid", a.UID)
	for i, key := range gecosKeys() {
		info.Set(key, a.Gecos[i])
	}
	return info
}

func (t tools) describeUser(u *passwd.User) (*value.Map, error) {
	groups, err := t.root.Memberships(u)
	return (&account{User: u, groups: groups}).describe(), err
}

// userInfo returns nil for a user who does not exist.
func (t tools) userInfo(name string) (*value.Map, error) {
	u, err := t.root.User(name)
	if u == nil {
		return nil, err
	}
	return t.describeUser(u)
}

func (t tools) existingUser(name string) (*passwd.User, error) {
	u, err := t.root.User(name)
	if u == nil && err == nil {
		err = module.Failf("User '%s' does not exist", name)
	}
	return u, err
}

type addUserArgs struct {
	Name       string    `salt:"name,required" doc:"The user's name."`
	UID        number    `salt:"uid" doc:"The user's ID."`
	GID        string    `salt:"gid,orfalse" doc:"The name or ID of the primary group."`
	Groups     commaList `salt:"groups" doc:"Further groups."`
	Home       string    `salt:"home,orfalse" doc:"The home folder."`
	Shell      string    `salt:"shell,orfalse" doc:"The login shell."`
	Unique     bool      `salt:"unique" default:"true" doc:"Refuse an ID that another user has."`
	System     bool      `salt:"system" default:"false" doc:"Make a system account."`
	Fullname   string    `salt:"fullname" doc:"The full name."`
	Roomnumber string    `salt:"roomnumber" doc:"The room number."`
	Workphone  string    `salt:"workphone" doc:"The work phone."`
	Homephone  string    `salt:"homephone" doc:"The home phone."`
	Other      string    `salt:"other" doc:"The rest of the GECOS field."`
	Createhome bool      `salt:"createhome" default:"true" doc:"Make the home folder."`
	_          any       `salt:"loginclass,unsupported"`
	Nologinit  bool      `salt:"nologinit" default:"false" doc:"Leave the user out of lastlog and faillog."`
	rootArg
	Usergroup module.Opt[bool] `salt:"usergroup" doc:"Whether to make a group of the same name; by default login.defs decides."`
	Local     bool             `salt:"local" default:"false" doc:"Use luseradd, which ignores the name service."`
}

func (t tools) addUser(ctx context.Context, a addUserArgs) error {
	gecos := passwd.Gecos{a.Fullname, a.Roomnumber, a.Workphone, a.Homephone, a.Other}
	if err := errors.Join(checkGecos(gecos), checkNames(a.Groups...)); err != nil {
		return err
	}
	var options []string
	add := func(wanted bool, option string) {
		if wanted {
			options = append(options, option)
		}
	}
	usergroup := a.Usergroup.Or(false)
	if a.GID == "" && !usergroup && slices.Contains(a.Groups, a.Name) && t.makesUserGroups() {
		a.GID = a.Name // or useradd would try to make that group again
	}
	add(a.Shell != "", "-s"+a.Shell)
	add(a.UID.set, "-u"+a.UID.String())
	add(a.GID != "", "-g"+a.GID)
	add(a.GID == "" && usergroup && !a.Local, "-U")
	add(!a.Usergroup.Or(true) && !a.Local, "-N")
	add(!a.Usergroup.Or(true) && a.Local, "-n")
	add(a.Createhome && !a.Local, "-m")
	add(!a.Createhome, "-M")
	add(a.Nologinit, "-l")
	add(a.Home != "", "-d"+a.Home)
	add(!a.Unique, "-o")
	add(a.System, "-r")
	t, program := t.libuser(a.Local, "useradd")
	if err := t.run(ctx, program, a.Name, options...); err != nil {
		return err
	}
	if len(a.Groups) > 0 {
		if err := t.setGroups(ctx, a.Name, a.Groups, false); err != nil {
			return err
		}
	}
	// A part at a time, as in Salt: /etc/passwd- keeps the last step but one.
	var sofar passwd.Gecos
	for i, text := range gecos {
		if sofar[i] = text; text != "" {
			if err := t.run(ctx, "usermod", a.Name, "--comment="+sofar.String()); err != nil {
				return err
			}
		}
	}
	return nil
}

// makesUserGroups reports whether useradd by default makes a group for each user.
func (t tools) makesUserGroups() bool {
	text, _ := t.root.Read("login.defs") // without the file it does not
	for line := range strings.Lines(text) {
		if f := strings.Fields(line); len(f) > 1 && f[0] == "USERGROUPS_ENAB" {
			return f[1] == "yes"
		}
	}
	return false
}

func checkGecos(g passwd.Gecos) error {
	for i, key := range gecosKeys() {
		if key != "other" && strings.Contains(g[i], ",") {
			return module.Failf("Unsupported char ',' in %s", g[i])
		}
		if err := checkField(key, g[i]); err != nil {
			return err
		}
	}
	return nil
}

func (t tools) deleteUser(ctx context.Context, name string, remove, force, local bool) error {
	var options []string
	if remove {
		options = append(options, "-r")
	}
	if force && !local {
		options = append(options, "-f")
	}
	t, program := t.libuser(local, "userdel")
	err := t.run(ctx, program, name, options...)
	// Some versions fail for the lack of a mailbox, having removed all else.
	if r, ok := errors.AsType[*refusal](err); ok && r.Code == 12 &&
		(strings.Contains(r.Stderr, "var/mail") || strings.Contains(r.Stderr, "var/spool/mail")) {
		return nil
	}
	return err
}

// setGroups makes groups the user's further groups, or with keep adds them.
func (t tools) setGroups(ctx context.Context, name string, groups []string, keep bool) error {
	if err := checkNames(groups...); err != nil {
		return err
	}
	info, err := t.userInfo(name)
	if err != nil || info != nil && slices.Equal(info.Strings("groups"), sortedSet(groups)) {
		return err
	}
	options := []string{"--groups=" + strings.Join(groups, ",")}
	if keep {
		options = append(options, "--append")
	}
	err = t.run(ctx, "usermod", name, options...)
	// usermod may refuse a user of a directory service, whom gpasswd accepts.
	if r, ok := errors.AsType[*refusal](err); ok && strings.Contains(r.Stderr, "not found in") {
		err = nil
		for _, group := range groups {
			err = errors.Join(err, t.addMember(ctx, group, name))
		}
	}
	return err
}

// modifyUser is an execution function that runs usermod on a user who exists.
func (t tools) modifyUser(ctx context.Context, name string, options ...string) (bool, error) {
	if _, err := t.existingUser(name); err != nil {
		return false, err
	}
	return t.verdict(t.run(ctx, "usermod", name, options...))
}

func (t tools) setGecos(ctx context.Context, name string, part int, text string) (bool, error) {
	u, err := t.existingUser(name)
	if err != nil {
		return false, err
	}
	u.Gecos[part] = text
	if err := checkGecos(u.Gecos); err != nil {
		return false, err
	}
	return t.modifyUser(ctx, name, "--comment="+u.Gecos.String())
}

func primaryGroup(_ context.Context, env *modules.Env, a userArg) (string, error) {
	u, err := tools{env: env}.existingUser(a.Name)
	if err != nil {
		return "", err
	}
	return passwd.GroupName(u.GID), nil
}
