package accounts

import (
	"context"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/resources/accounts/passwd"
	"github.com/brine/brine/framing/value"
)

// describeGroup returns nil for a group that is nil.
func describeGroup(g *passwd.Group) *value.Map {
	if g == nil {
		return nil
	}
	return value.NewMap("name", g.Name, "passwd", g.Passwd, "gid", g.GID, "members", g.Members)
}

type groupArg struct {
	Name string `salt:"name,required" doc:"The group's name."`
}

type addGroupArgs struct {
	groupArg
	GID    number `salt:"gid" doc:"The group's ID."`
	System bool   `salt:"system" default:"false" doc:"Make a system group."`
	rootArg
	NonUnique bool `salt:"non_unique" default:"false" doc:"Allow an ID that another group has."`
	Local     bool `salt:"local" default:"false" doc:"Use lgroupadd, which ignores the name service."`
}

func (t tools) addGroup(ctx context.Context, a addGroupArgs) error {
	var options []string
	if a.GID.set {
		options = append(options, "-g"+a.GID.String())
		if a.NonUnique && !a.Local {
			options = append(options, "-o")
		}
	}
	if a.System {
		options = append(options, "-r")
	}
	t, program := t.libuser(a.Local, "groupadd")
	return t.run(ctx, program, a.Name, options...)
}

func (t tools) deleteGroup(ctx context.Context, name string, local bool) error {
	t, program := t.libuser(local, "groupdel")
	return t.run(ctx, program, name)
}

func (t tools) setGID(ctx context.Context, name string, gid number, nonUnique bool) error {
	if !gid.set {
		return module.Invalidf("The gid must be a number")
	}
	if nonUnique {
		return t.run(ctx, "groupmod", name, "--gid="+gid.String(), "--non-unique")
	}
	return t.run(ctx, "groupmod", name, "--gid="+gid.String())
}

func (t tools) gpasswd(ctx context.Context, group, option string, users ...string) error {
	if err := checkNames(users...); err != nil {
		return err
	}
	return t.run(ctx, "gpasswd", group, option+"="+strings.Join(users, ","))
}

func (t tools) addMember(ctx context.Context, group, user string) error {
	return t.gpasswd(ctx, group, "--add", user)
}

func (t tools) deleteMember(ctx context.Context, group, user string) error {
	g, err := t.root.Group(group)
	if g == nil || !slices.Contains(g.Members, user) {
		return err
	}
	return t.gpasswd(ctx, group, "--delete", user)
}

func (t tools) setMembers(ctx context.Context, group string, users []string) error {
	return t.gpasswd(ctx, group, "--members", users...)
}

type memberArgs struct {
	groupArg
	User string `salt:"username,required" doc:"The user's name."`
	rootArg
}

func groupModule() module.Module[*modules.Env] {
	return module.New("group",
		module.Func("info", "Return a group's entry, or an empty dictionary.", func(_ context.Context, _ *modules.Env, a struct {
			groupArg
			rootArg
		}) (*value.Map, error) {
			g, err := passwd.Root(a.Root).Group(a.Name)
			return describeGroup(g), err
		}),
		module.Func("getent", "Return the entry of every group.", func(ctx context.Context, env *modules.Env, a getentArgs) (*value.List, error) {
			text, err := a.on(env).list(ctx, "group")
			all := value.NewList()
			for _, g := range passwd.ParseGroups(text) {
				all.Append(describeGroup(g))
			}
			return all, err
		}),
		module.Func("add", "Add a group.", func(ctx context.Context, env *modules.Env, a addGroupArgs) (bool, error) {
			return a.on(env).verdict(a.on(env).addGroup(ctx, a))
		}),
		module.Func("delete", "Remove a group.", func(ctx context.Context, env *modules.Env, a struct {
			groupArg
			rootArg
			Local bool `salt:"local" default:"false" doc:"Use lgroupdel, which ignores the name service."`
		}) (bool, error) {
			return a.on(env).verdict(a.on(env).deleteGroup(ctx, a.Name, a.Local))
		}),
		module.Func("chgid", "Change a group's ID.", func(ctx context.Context, env *modules.Env, a struct {
			groupArg
			GID number `salt:"gid,required" doc:"The new ID."`
			rootArg
			NonUnique bool `salt:"non_unique" default:"false" doc:"Allow an ID that another group has."`
		}) (bool, error) {
			return a.on(env).verdict(a.on(env).setGID(ctx, a.Name, a.GID, a.NonUnique))
		}),
		module.Func("adduser", "Add a user to a group.", func(ctx context.Context, env *modules.Env, a memberArgs) (bool, error) {
			return a.on(env).verdict(a.on(env).addMember(ctx, a.Name, a.User))
		}),
		module.Func("deluser", "Take a user out of a group.", func(ctx context.Context, env *modules.Env, a memberArgs) (bool, error) {
			return a.on(env).verdict(a.on(env).deleteMember(ctx, a.Name, a.User))
		}),
		module.Func("members", "Replace a group's members.", func(ctx context.Context, env *modules.Env, a struct {
			groupArg
			Users commaList `salt:"members_list,required" doc:"The users' names."`
			rootArg
		}) (bool, error) {
			return a.on(env).verdict(a.on(env).setMembers(ctx, a.Name, a.Users))
		}),
	)
}
