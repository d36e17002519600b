package accounts

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/resources/accounts/passwd"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type userPresentArgs struct {
	userArg
	UID             number               `salt:"uid" doc:"The user's ID."`
	GID             string               `salt:"gid,orfalse" doc:"The name or ID of the primary group."`
	Usergroup       module.Opt[bool]     `salt:"usergroup" doc:"Whether to make a group of the same name; by default login.defs decides."`
	Groups          module.Opt[[]string] `salt:"groups" doc:"Further groups, which must exist."`
	OptionalGroups  []string             `salt:"optional_groups,orfalse" doc:"Further groups, if they exist."`
	RemoveGroups    bool                 `salt:"remove_groups" default:"true" doc:"Take the user out of groups that are not listed."`
	Home            string               `salt:"home,orfalse" doc:"The home folder."`
	Createhome      bool                 `salt:"createhome" default:"true" doc:"Make the home folder if it is missing."`
	PersistHome     bool                 `salt:"persist_home" default:"false" doc:"Move the old home folder when home changes."`
	Password        string               `salt:"password,orfalse" doc:"The password's hash."`
	HashPassword    bool                 `salt:"hash_password" default:"false" doc:"The password is in the clear, and is to be hashed."`
	EnforcePassword bool                 `salt:"enforce_password" default:"true" doc:"Replace a password that the user has changed."`
	EmptyPassword   bool                 `salt:"empty_password" default:"false" doc:"Let the user log in without a password."`
	Shell           string               `salt:"shell,orfalse" doc:"The login shell."`
	Unique          bool                 `salt:"unique" default:"true" doc:"Refuse an ID that another user has."`
	System          bool                 `salt:"system" default:"false" doc:"Make a new user a system account."`
	Fullname        module.Opt[string]   `salt:"fullname" doc:"The full name."`
	Roomnumber      module.Opt[string]   `salt:"roomnumber" doc:"The room number."`
	Workphone       module.Opt[string]   `salt:"workphone" doc:"The work phone."`
	Homephone       module.Opt[string]   `salt:"homephone" doc:"The home phone."`
	Other           module.Opt[string]   `salt:"other" doc:"The rest of the GECOS field."`
	Loginclass      any                  `salt:"loginclass" doc:"For BSD; as in Salt, it has no effect on Linux."`
	Date            days                 `salt:"date" doc:"When the password was last changed, in days since 1970."`
	Mindays         days                 `salt:"mindays" doc:"Days before the password may be changed."`
	Maxdays         days                 `salt:"maxdays" doc:"Days that the password lasts."`
	Inactdays       days                 `salt:"inactdays" doc:"Days after its end that the password is locked."`
	Warndays        days                 `salt:"warndays" doc:"Days of warning before the password ends."`
	Expire          days                 `salt:"expire" doc:"When the account expires, in days since 1970, or -1 for never."`
	_               any                  `salt:"win_homedrive,unsupported"`
	_               any                  `salt:"win_profile,unsupported"`
	_               any                  `salt:"win_logonscript,unsupported"`
	_               any                  `salt:"win_description,unsupported"`
	Nologinit       bool                 `salt:"nologinit" default:"false" doc:"Leave a new user out of lastlog and faillog."`
	AllowUIDChange  bool                 `salt:"allow_uid_change" default:"false" doc:"Allow the ID of an existing user to change."`
	AllowGIDChange  bool                 `salt:"allow_gid_change" default:"false" doc:"Allow the primary group of an existing user to change."`
	PasswordLock    module.Opt[bool]     `salt:"password_lock" doc:"Lock or unlock the password."`
	Local           bool                 `salt:"local" default:"false" doc:"Ignore the name service, and add with luseradd."`
}

// wantedUser is the arguments of user.present with what they refer to. Its
// Password is always a hash.
type wantedUser struct {
	userPresentArgs
	tools    tools
	groupIDs map[string]int // of the listed groups that exist
	pending  []string       // the groups that must exist and do not
}

func (w *wantedUser) resolve(a *account) error {
	if err := errors.Join(checkNames(w.Name), checkGecos(w.gecos(passwd.Gecos{})),
		checkField("home", w.Home), checkField("shell", w.Shell)); err != nil {
		return err
	}
	w.groupIDs = map[string]int{}
	for i, name := range slices.Concat(w.Groups.Value, w.OptionalGroups) {
		switch g, err := passwd.NSS.Group(name); {
		case err != nil:
			return err
		case g != nil:
			w.groupIDs[name] = g.GID
		case i < len(w.Groups.Value):
			w.pending = append(w.pending, name)
		}
	}
	if w.Password == "" || !w.HashPassword {
		return checkField("password hash", w.Password)
	}
	var old string
	if a != nil && a.shadow != nil {
		old = a.shadow.Hash
	}
	var err error
	w.Password, err = hashLike(w.Password, old)
	return err
}

func planUser(_ context.Context, c *state.Call, args userPresentArgs) (state.Plan, error) {
	w := &wantedUser{userPresentArgs: args, tools: localTools(c.Env, args.Local)}
	a, err := w.tools.account(w.Name)
	if err == nil {
		err = w.resolve(a)
	}
	if err != nil {
		return state.Plan{}, err
	}
	pending := strings.Join(w.pending, ",")
	if pending != "" && !c.Test {
		return state.Plan{}, module.Failf("The following group(s) are not present: %s", pending)
	}
	if a == nil {
		comment := fmt.Sprintf("User %s set to be added", w.Name)
		if pending != "" {
			comment += fmt.Sprintf(" (pending groups: %s)", pending)
		}
		return state.Change(comment, nil, w.create)
	}
	drift := w.drift(a)
	if err := w.checkIDs(a, drift); err != nil {
		return state.Plan{}, err
	}
	if pending != "" {
		drift.Set("groups (pending creation)", pending)
	}
	if drift.Len() == 0 {
		return state.Done(fmt.Sprintf("User %s is present and up to date", w.Name))
	}
	return state.Change(listChanges("user", drift), nil, func(ctx context.Context) (state.Result, error) {
		return w.update(ctx, a, drift)
	})
}

// checkIDs refuses a change of ID that was not allowed, as it would orphan files.
func (w *wantedUser) checkIDs(a *account, drift *value.Map) error {
	var refused []string
	check := func(key string, old int, allowed bool) {
		if drift.Has(key) && !allowed {
			refused = append(refused, fmt.Sprintf("- Changing %[1]s (%[2]d -> %[3]s) not permitted, set allow_%[1]s_change to True to force this change. "+
				"Note that this will not change file ownership.", key, old, value.Str(drift.Get(key))))
		}
	}
	check("uid", a.UID, w.AllowUIDChange)
	check("gid", a.GID, w.AllowGIDChange)
	if refused == nil {
		return nil
	}
	return module.Failf("Encountered error checking for needed changes. Additional info follows:\n\n%s", strings.Join(refused, "\n"))
}

func planNoUser(_ context.Context, c *state.Call, args struct {
	userArg
	Purge bool `salt:"purge" default:"false" doc:"Remove the home folder and mailbox too."`
	Force bool `salt:"force" default:"false" doc:"Do so even if the user is logged in."`
	Local bool `salt:"local" default:"false" doc:"Ignore the name service, and remove with luserdel."`
}) (state.Plan, error) {
	t, name := localTools(c.Env, args.Local), args.Name
	a, err := t.account(name)
	if err != nil {
		return state.Plan{}, err
	}
	if a == nil {
		return state.Done(fmt.Sprintf("User %s is not present", name))
	}
	return state.Change(fmt.Sprintf("User %s set for removal", name), nil, func(ctx context.Context) (state.Result, error) {
		if err := t.deleteUser(ctx, name, args.Purge, args.Force, args.Local); err != nil {
			return state.Result{}, module.Failf("Failed to remove user %s: %w", name, err)
		}
		changes := value.NewMap()
		for _, group := range slices.Sorted(maps.Keys(a.groups)) {
			if g, err := passwd.NSS.Group(group); g == nil && err == nil {
				changes.Set(group+" group", "removed")
			}
		}
		changes.Set(name, "removed")
		return state.Result{Comment: "Removed user " + name, Changes: changes}, nil
	})
}
