package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type roleArgs struct {
	Name            string           `salt:"name,required" doc:"The role's name."`
	CreateDB        module.Opt[bool] `salt:"createdb" doc:"Whether it may make databases."`
	CreateRoles     module.Opt[bool] `salt:"createroles" doc:"Whether it may make roles."`
	Superuser       module.Opt[bool] `salt:"superuser" doc:"Whether it may do anything."`
	Replication     module.Opt[bool] `salt:"replication" doc:"Whether it may stream changes."`
	Inherit         module.Opt[bool] `salt:"inherit" doc:"Whether it has the privileges of its groups."`
	Login           module.Opt[bool] `salt:"login" doc:"Whether it may log in."`
	Password        string           `salt:"password,orfalse" doc:"Its password, or a hash in the server's form."`
	Encrypted       any              `salt:"encrypted" doc:"The hash: md5 or scram-sha-256. Without it a new password gets md5, and a right one stays."`
	RefreshPassword bool             `salt:"refresh_password" doc:"Set the password on every run, for a server that does not show the stored one."`
	Groups          []string         `salt:"groups" doc:"Roles of which it is a member, as a list or with commas. It stays in any others."`
	server
}

type userArgs struct {
	roleArgs
	DefaultPassword string `salt:"default_password,orfalse" doc:"The password of a new role, which is then left alone."`
	ValidUntil      string `salt:"valid_until" doc:"When the password expires."`
}

type role struct {
	CreateDB, CreateRoles, Superuser, Replication, Inherit, Login bool

	Password string
	Groups   []string
	Expiry   bool // is as wanted
}

func (a userArgs) query() string {
	password, expiry := "NULL", "true"
	if a.Password != "" && !a.RefreshPassword {
		password = "(SELECT rolpassword FROM pg_authid WHERE oid = r.oid)"
	}
	if a.ValidUntil != "" {
		expiry = "coalesce(rolvaliduntil, 'infinity') = " + literal(a.ValidUntil) + "::timestamptz"
	}
	return `SELECT rolcreatedb AS createdb, rolcreaterole AS createroles, rolsuper AS superuser, rolreplication AS replication,
		rolinherit AS inherit, rolcanlogin AS login, ` + password + ` AS password, ` + expiry + ` AS expiry,
		array(SELECT pg_get_userbyid(roleid) FROM pg_auth_members WHERE member = r.oid) AS groups
		FROM pg_roles r WHERE rolname = ` + literal(a.Name)
}

// differences returns what must change of a role: its options, the statements
// that follow them, and the changes as a state reports them.
func (a userArgs) differences(have role) (options string, grants []string, changes *value.Map, err error) {
	changes = value.NewMap()
	for _, f := range []struct {
		name, keyword string
		want          module.Opt[bool]
		have          bool
	}{
		{"createdb", "CREATEDB", a.CreateDB, have.CreateDB}, {"inherit", "INHERIT", a.Inherit, have.Inherit},
		{"login", "LOGIN", a.Login, have.Login}, {"createroles", "CREATEROLE", a.CreateRoles, have.CreateRoles},
		{"replication", "REPLICATION", a.Replication, have.Replication}, {"superuser", "SUPERUSER", a.Superuser, have.Superuser},
	} {
		if f.want.Or(f.have) != f.have {
			changes.Set(f.name, f.want.Value)
			options += map[bool]string{true: " ", false: " NO"}[f.want.Value] + f.keyword
		}
	}
	if a.Password != "" {
		hash, err := verifier(a.Name, a.Password, have.Password, a.Encrypted)
		if err != nil {
			return "", nil, nil, err
		} else if hash != have.Password {
			changes.Set("password", true)
			options += " PASSWORD " + literal(hash)
		}
	}
	if a.ValidUntil != "" && !have.Expiry {
		changes.Set("valid_until", a.ValidUntil)
		options += " VALID UNTIL " + literal(a.ValidUntil)
	}
	missing := slices.DeleteFunc(strings.Split(strings.Join(a.Groups, ","), ","), func(g string) bool { return g == "" || slices.Contains(have.Groups, g) })
	for _, group := range missing {
		changes.Set("groups", missing)
		grants = append(grants, "GRANT "+ident(group)+" TO "+ident(a.Name))
	}
	return options, grants, changes, nil
}

func planUser(ctx context.Context, c *state.Call, a userArgs) (state.Plan, error) {
	return planRole(ctx, c, "User", a)
}

func planGroup(ctx context.Context, c *state.Call, a roleArgs) (state.Plan, error) {
	return planRole(ctx, c, "Group", userArgs{roleArgs: a})
}

func planRole(ctx context.Context, c *state.Call, kind string, a userArgs) (state.Plan, error) {
	found, err := rows[role](ctx, c, a.server, a.query())
	if err != nil {
		return c.Unreachable(err)
	}
	isNew, verb, command := len(found) == 0, "update", "ALTER ROLE "
	if isNew {
		found, verb, command = []role{{Inherit: true}}, "create", "CREATE ROLE "
		a.Password, a.Login = cmp.Or(a.Password, a.DefaultPassword), module.Some(a.Login.Or(kind == "User"))
	}
	options, sql, changes, err := a.differences(found[0])
	if err != nil {
		return state.Plan{}, err
	} else if !isNew && changes.Len() == 0 {
		return state.Done(fmt.Sprintf("%s %s is already present", kind, a.Name))
	}
	if isNew || options != "" {
		sql = slices.Insert(sql, 0, command+ident(a.Name)+options)
	}
	subject := strings.ToLower(kind) + " " + a.Name
	ch := change{
		atOnce(sql...), fmt.Sprintf("%s %s is set to be %sd", kind, a.Name, verb), fmt.Sprintf("The %s has been %sd", subject, verb),
		fmt.Sprintf("Failed to %s %s", verb, subject), a.Name, "Present",
	}
	if isNew {
		return a.plan(c, ch)
	}
	ch.outcome = changes
	plan, err := a.plan(c, ch)
	plan.Changes = value.NewMap(a.Name, changes)
	return plan, err
}

type nameArgs struct {
	Name string `salt:"name,required" doc:"Its name."`
	server
}

func planNoRole(kind string) func(context.Context, *state.Call, nameArgs) (state.Plan, error) {
	return func(ctx context.Context, c *state.Call, a nameArgs) (state.Plan, error) {
		return a.planRemoval(ctx, c, kind, a.Name, "SELECT FROM pg_roles WHERE rolname = "+literal(a.Name), "DROP ROLE "+ident(a.Name))
	}
}
