package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
)

// catalogs say where each type of object is listed. The names of columns that are
// left to work out begin with prefix.
var catalogs = map[string]struct {
	table, prefix, owner string
	code                 string // for acldefault
	quoted               string // the type whose text names an object in a schema
	only                 string
}{
	"table":      {"pg_class", "rel", "relowner", "r", "regclass", "relkind IN ('r', 'p', 'v', 'm', 'f')"},
	"sequence":   {"pg_class", "rel", "relowner", "s", "regclass", "relkind = 'S'"},
	"function":   {"pg_proc", "pro", "proowner", "f", "regprocedure", "prokind <> 'p'"},
	"schema":     {"pg_namespace", "nsp", "nspowner", "n", "", ""},
	"database":   {"pg_database", "dat", "datdba", "d", "", ""},
	"language":   {"pg_language", "lan", "lanowner", "l", "", ""},
	"tablespace": {"pg_tablespace", "spc", "spcowner", "t", "", ""},
}

type privilegeArgs struct {
	Name       string   `salt:"name,required" doc:"The role, or public."`
	Object     string   `salt:"object_name,required" doc:"The object, or ALL for every table, sequence or function of a schema."`
	Type       string   `salt:"object_type,required" doc:"table, sequence, function, schema, database, language, tablespace or group."`
	Privileges []string `salt:"privileges" doc:"Such as SELECT, or ALL. A group has none."`
	Schema     string   `salt:"prepend" default:"public" doc:"The schema of a table, sequence or function."`
	server
}

// An object is one that a state is about, with what the state's role may do to it.
type object struct {
	Quoted                    string
	Owned                     bool
	Possible, Held, Grantable []string
}

func (a privilegeArgs) everyone() bool { return strings.EqualFold(a.Name, "public") }

func (a privilegeArgs) grantee() string {
	if a.everyone() {
		return "PUBLIC"
	}
	return ident(a.Name)
}

const member = "MEMBER"

// objects also reports whether the arguments ask for all of a schema's.
func (a privilegeArgs) objects(ctx context.Context, c *state.Call) (found []object, all bool, err error) {
	role := "(SELECT oid FROM pg_roles WHERE rolname = " + literal(a.Name) + ")"
	if a.everyone() {
		role = "0"
	}
	if a.Type == "group" {
		held := "SELECT '" + member + "' FROM pg_auth_members WHERE roleid = g.oid AND member = " + role
		found, err = rows[object](ctx, c, a.server, "SELECT quote_ident(rolname) AS quoted, ARRAY['"+member+"'] AS possible, array("+held+") AS held, array("+
			held+" AND admin_option) AS grantable FROM pg_roles g WHERE rolname = "+literal(a.Object))
		return found, false, err
	}
	k := catalogs[a.Type]
	quoted, where := "quote_ident("+k.prefix+"name)", k.prefix+"name = "+literal(a.Object)
	if k.quoted != "" {
		quoted, all = "o.oid::"+k.quoted+"::text", strings.EqualFold(a.Object, "ALL")
		where = fmt.Sprintf("(%t OR %s OR %s = %s) AND %s AND %snamespace = (SELECT oid FROM pg_namespace WHERE nspname = %s)",
			all, where, quoted, literal(a.Object), k.only, k.prefix, literal(a.Schema))
	}
	initial := "acldefault('" + k.code + "', " + k.owner + ")"
	held := "SELECT privilege_type FROM aclexplode(coalesce(" + k.prefix + "acl, " + initial + ")) WHERE grantee = " + role
	found, err = rows[object](ctx, c, a.server, "SELECT "+quoted+" AS quoted, "+k.owner+" = "+role+" AS owned, array(SELECT privilege_type FROM aclexplode("+
		initial+")) AS possible, array("+held+") AS held, array("+held+" AND is_grantable) AS grantable FROM "+k.table+" o WHERE "+where)
	return found, all, err
}

// prepare checks the arguments, and returns the privileges as a comment names them.
func (a *privilegeArgs) prepare() (string, error) {
	given := strings.Join(a.Privileges, ",")
	_, known := catalogs[strings.ToLower(a.Type)]
	switch a.Type = strings.ToLower(a.Type); {
	case a.Type == "group" && given == "":
		a.Privileges = []string{member}
		return a.Object, nil
	case a.Type == "group":
		return "", module.Invalidf("The privileges option should not be set for object_type group")
	case !known:
		return "", module.Invalidf("Invalid object_type: %s provided", a.Type)
	}
	a.Privileges = strings.Split(strings.ToUpper(strings.ReplaceAll(given, " ", "")), ",")
	return given, nil
}

// wanted returns the privileges that the state means on an object. They are all
// the server's own words, and so fit for a statement.
func (a privilegeArgs) wanted(o object) ([]string, error) {
	for _, p := range a.Privileges {
		if p != "ALL" && !slices.Contains(o.Possible, p) {
			return nil, module.Invalidf("Invalid privilege(s): %s provided for object %s", p, a.Type)
		}
	}
	if slices.Contains(a.Privileges, "ALL") {
		return o.Possible, nil
	}
	return a.Privileges, nil
}

// what is the part of a statement between GRANT and TO.
func (a privilegeArgs) what(o object, privileges []string) string {
	if a.Type == "group" {
		return o.Quoted
	}
	return strings.Join(privileges, ", ") + " ON " + a.Type + " " + o.Quoted
}

func planPrivileges(ctx context.Context, c *state.Call, a struct {
	privilegeArgs
	GrantOption bool `salt:"grant_option" doc:"Let the role pass them on."`
}) (state.Plan, error) {
	named, err := a.prepare()
	if err != nil {
		return state.Plan{}, err
	}
	found, all, err := a.objects(ctx, c)
	if err == nil && len(found) == 0 && !all {
		err = fmt.Errorf("there is no %s %s", a.Type, a.Object)
	}
	if err == nil && len(found) == 0 { // an empty schema is no fault, but a missing one is
		_, err = a.run(ctx, c, "SELECT "+literal(ident(a.Schema))+"::regnamespace")
	}
	if err != nil {
		return c.Unreachable(err)
	}
	var sql []string
	for _, o := range found {
		wanted, err := a.wanted(o)
		if err != nil {
			return state.Plan{}, err
		}
		option := ""
		if a.GrantOption && a.Type == "group" {
			option, o.Held = " WITH ADMIN OPTION", o.Grantable
		} else if a.GrantOption && !o.Owned { // an owner has that without its being listed
			option, o.Held = " WITH GRANT OPTION", o.Grantable
		}
		if slices.ContainsFunc(wanted, func(p string) bool { return !slices.Contains(o.Held, p) }) {
			sql = append(sql, "GRANT "+a.what(o, wanted)+" TO "+a.grantee()+option)
		}
	}
	if sql == nil {
		return state.Done("The requested privilege(s) are already set")
	}
	return a.plan(c, change{
		atOnce(sql...), "The privilege(s): " + named + " are set to be granted to " + a.Name, "The privilege(s): " + named + " have been granted to " + a.Name,
		"Failed to grant privilege(s): " + named + " to " + a.Name, a.Name, "Present",
	})
}

func (a privilegeArgs) revocations(ctx context.Context, c *state.Call) (sql []string, err error) {
	found, _, err := a.objects(ctx, c)
	for _, o := range found {
		wanted, err := a.wanted(o)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(wanted, func(p string) bool { return slices.Contains(o.Held, p) }) {
			sql = append(sql, "REVOKE "+a.what(o, wanted)+" FROM "+a.grantee())
		}
	}
	return sql, err
}

func planNoPrivileges(ctx context.Context, c *state.Call, a privilegeArgs) (state.Plan, error) {
	named, err := a.prepare()
	if err != nil {
		return state.Plan{}, err
	}
	sql, err := a.revocations(ctx, c)
	if err != nil {
		return c.Unreachable(err)
	} else if sql == nil {
		return state.Done("The requested privilege(s) are not set so cannot be revoked")
	}
	could := "Failed to revoke privilege(s): " + named + " from " + a.Name
	plan, err := a.plan(c, change{
		atOnce(sql...), "The privilege(s): " + named + " are set to be revoked from " + a.Name,
		"The privilege(s): " + named + " have been revoked from " + a.Name, could, a.Name, "Absent",
	})
	revoke := plan.Apply
	plan.Apply = func(ctx context.Context) (state.Result, error) {
		result, err := revoke(ctx)
		if err == nil {
			// The server passes in silence over what another role has granted.
			if sql, err = a.revocations(ctx, c); sql != nil {
				return state.Result{}, module.Failf("%s: they were granted by another role, which must revoke them", could)
			}
		}
		return result, err
	}
	return plan, err
}
