package accounts

import (
	"context"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/resources/accounts/passwd"
	"github.com/brine/brine/framing/value"
)

type userArg struct {
	Name string `salt:"name,required" doc:"The user's name."`
}

type userRootArgs struct {
	userArg
	rootArg
}

type getentArgs struct {
	Refresh bool `salt:"refresh" default:"false" doc:"The list is always fresh."`
	rootArg
}

func userModule() module.Module[*modules.Env] {
	return module.New("user", append(userSetters(),
		module.Func("info", "Return a user's entry and groups, or an empty dictionary.",
			func(_ context.Context, env *modules.Env, a userRootArgs) (*value.Map, error) {
				return a.on(env).userInfo(a.Name)
			}),
		module.Func("getent", "Return what user.info does for every user.", allUsers),
		module.Func("list_users", "Return the names of all users.",
			func(ctx context.Context, env *modules.Env, a rootArg) ([]string, error) {
				text, err := a.on(env).list(ctx, "passwd")
				var names []string
				for _, u := range passwd.ParseUsers(text) {
					names = append(names, u.Name)
				}
				return sortedSet(names), err
			}),
		module.Func("list_groups", "Return the names of a user's groups.",
			func(_ context.Context, env *modules.Env, a userArg) ([]string, error) {
				info, err := tools{env: env}.userInfo(a.Name)
				return info.Strings("groups"), err
			}),
		module.Func("primary_group", "Return the name of a user's primary group.", primaryGroup),
		module.Func("add", "Add a user.", func(ctx context.Context, env *modules.Env, a addUserArgs) (bool, error) {
			return a.on(env).verdict(a.on(env).addUser(ctx, a))
		}),
		module.Func("delete", "Remove a user.", func(ctx context.Context, env *modules.Env, a struct {
			userArg
			Remove bool `salt:"remove" default:"false" doc:"Remove the home folder and mailbox too."`
			Force  bool `salt:"force" default:"false" doc:"Do so even if the user is logged in."`
			rootArg
			Local bool `salt:"local" default:"false" doc:"Use luserdel, which ignores the name service."`
		}) (bool, error) {
			return a.on(env).verdict(a.on(env).deleteUser(ctx, a.Name, a.Remove, a.Force, a.Local))
		}),
		module.Func("rename", "Change a user's name.", func(ctx context.Context, env *modules.Env, a struct {
			userArg
			NewName string `salt:"new_name,required" doc:"The new name."`
			rootArg
		}) (bool, error) {
			if taken, _ := passwd.Root(a.Root).User(a.NewName); taken != nil {
				return false, module.Failf("User '%s' already exists", a.NewName)
			}
			if err := checkNames(a.NewName); err != nil {
				return false, err
			}
			return a.on(env).modifyUser(ctx, a.Name, "--login="+a.NewName)
		}),
	)...)
}

func allUsers(ctx context.Context, env *modules.Env, a getentArgs) (*value.List, error) {
	text, err := a.on(env).list(ctx, "passwd")
	if err != nil {
		return nil, err
	}
	all := value.NewList()
	for _, u := range passwd.ParseUsers(text) {
		info, err := a.on(env).describeUser(u)
		if err != nil {
			return nil, err
		}
		all.Append(info)
	}
	return all, nil
}

func userSetters() []module.Function[*modules.Env] {
	return []module.Function[*modules.Env]{
		module.Func("chuid", "Change a user's ID.", func(ctx context.Context, env *modules.Env, a struct {
			userArg
			UID number `salt:"uid,required" doc:"The new ID."`
			rootArg
		}) (bool, error) {
			if !a.UID.set {
				return false, module.Invalidf("The uid must be a number")
			}
			return a.on(env).modifyUser(ctx, a.Name, "--uid="+a.UID.String())
		}),
		module.Func("chgid", "Change a user's primary group.", func(ctx context.Context, env *modules.Env, a struct {
			userArg
			GID string `salt:"gid,required" doc:"The group's name or ID."`
			rootArg
		}) (bool, error) {
			return a.on(env).modifyUser(ctx, a.Name, "--gid="+a.GID)
		}),
		module.Func("chshell", "Change a user's login shell.", func(ctx context.Context, env *modules.Env, a struct {
			userArg
			Shell string `salt:"shell,required" doc:"The new shell."`
			rootArg
		}) (bool, error) {
			return a.on(env).modifyUser(ctx, a.Name, "--shell="+a.Shell)
		}),
		module.Func("chhome", "Change a user's home folder.", func(ctx context.Context, env *modules.Env, a struct {
			userArg
			Home    string `salt:"home,required" doc:"The new folder."`
			Persist bool   `salt:"persist" default:"false" doc:"Move the old one there."`
			rootArg
		}) (bool, error) {
			return a.on(env).modifyUser(ctx, a.Name, homeOptions(a.Home, a.Persist)...)
		}),
		module.Func("chgroups", "Change a user's further groups.", func(ctx context.Context, env *modules.Env, a struct {
			userArg
			Groups commaList `salt:"groups,required" doc:"The groups."`
			Append bool      `salt:"append" default:"false" doc:"Keep the user's other groups."`
			rootArg
		}) (bool, error) {
			return a.on(env).verdict(a.on(env).setGroups(ctx, a.Name, a.Groups, a.Append))
		}),
		module.Func("chfullname", "Change a user's full name.", func(ctx context.Context, env *modules.Env, a struct {
			userArg
			Text string `salt:"fullname,required" doc:"The new name."`
			rootArg
		}) (bool, error) {
			return a.on(env).setGecos(ctx, a.Name, 0, a.Text)
		}),
		module.Func("chroomnumber", "Change a user's room number.", func(ctx context.Context, env *modules.Env, a struct {
			userArg
			Text string `salt:"roomnumber,required" doc:"The new number."`
			rootArg
		}) (bool, error) {
			return a.on(env).setGecos(ctx, a.Name, 1, a.Text)
		}),
		module.Func("chworkphone", "Change a user's work phone.", func(ctx context.Context, env *modules.Env, a struct {
			userArg
			Text string `salt:"workphone,required" doc:"The new number."`
			rootArg
		}) (bool, error) {
			return a.on(env).setGecos(ctx, a.Name, 2, a.Text)
		}),
		module.Func("chhomephone", "Change a user's home phone.", func(ctx context.Context, env *modules.Env, a struct {
			userArg
			Text string `salt:"homephone,required" doc:"The new number."`
			rootArg
		}) (bool, error) {
			return a.on(env).setGecos(ctx, a.Name, 3, a.Text)
		}),
		module.Func("chother", "Change the rest of a user's GECOS field.", func(ctx context.Context, env *modules.Env, a struct {
			userArg
			Text string `salt:"other,required" doc:"The new text."`
			rootArg
		}) (bool, error) {
			return a.on(env).setGecos(ctx, a.Name, 4, a.Text)
		}),
	}
}

func homeOptions(home string, move bool) []string {
	if move {
		return []string{"--home=" + home, "--move-home"}
	}
	return []string{"--home=" + home}
}
