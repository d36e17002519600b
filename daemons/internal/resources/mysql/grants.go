package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type grantArgs struct {
	Name        string `salt:"name,required" doc:"A label."`
	Grant       string `salt:"grant,required" doc:"Privileges, with commas between them."`
	Database    string `salt:"database,required" doc:"What they are on: db.table, db.* or *.*."`
	User        string `salt:"user,required" doc:"The user's name."`
	Host        string `salt:"host" default:"localhost" doc:"The account's host."`
	GrantOption bool   `salt:"grant_option" doc:"Include the right to pass them on."`
	Escape      bool   `salt:"escape" default:"true" doc:"Take _ in the name before .* as itself. Otherwise it is a wildcard, and names may be in backquotes."`
	server
}

func (a grantArgs) account() account { return account{a.User, a.Host} }

// target returns what the grant is on, as SHOW GRANTS prints it.
func (a grantArgs) target() (string, error) {
	dot := strings.LastIndex(a.Database, ".")
	if dot < 1 {
		return "", module.Invalidf("database must be db.table, db.* or *.*, not '%s'", a.Database)
	}
	parts := []string{a.Database[:dot], a.Database[dot+1:]}
	if a.Escape && parts[1] == "*" {
		parts[0] = strings.ReplaceAll(parts[0], "_", `\_`)
	}
	for i, part := range parts {
		if !a.Escape && len(part) > 2 && part[0] == '`' && part[len(part)-1] == '`' {
			part = strings.ReplaceAll(part[1:len(part)-1], "``", "`")
		}
		if parts[i] != "*" {
			parts[i] = ident(part)
		}
	}
	return strings.Join(parts, "."), nil
}

// A standing compares a state's grant with the account's.
type standing struct {
	// targets has the state's own and, if that escapes a _, the same without the escapes.
	// That is how grants are usually made by hand, and the server heeds only one of the two.
	targets []string
	exists  bool // the account does
	wanted  privileges
	held    map[string]privileges // by target
}

// on returns the target under which the account has its privileges.
func (s standing) on() string {
	for _, target := range s.targets {
		if s.held[target] != nil {
			return target
		}
	}
	return s.targets[0]
}

func (a grantArgs) parse() (s standing, err error) {
	own, err := a.target()
	if err != nil {
		return s, err
	}
	s.targets, s.held = []string{own}, map[string]privileges{}
	if plain := strings.ReplaceAll(own, `\_`, "_"); a.Escape && plain != own && strings.HasSuffix(own, ".*") {
		s.targets = append(s.targets, plain)
	}
	if s.wanted, err = parsePrivileges(a.Grant); a.GrantOption {
		s.wanted = append(s.wanted, privilege{grantOption, ""})
	}
	return s, err
}

// look fills in what the account holds.
func (a grantArgs) look(ctx context.Context, c *state.Call, s *standing) error {
	have, err := a.credentials(ctx, c, a.account())
	if s.exists = have.exists; !s.exists {
		return err
	}
	sql := "SHOW GRANTS FOR " + a.account().quoted()
	if s.on() == "*.*" && !have.mariaDB {
		sql += ";\nSHOW PRIVILEGES" // since MySQL spells out ALL there
	}
	rows, err := a.run(ctx, c, sql)
	var every privileges
	for _, row := range rows {
		m := grantLine().FindStringSubmatch(row[0])
		if name := strings.ToUpper(row[0]); len(row) > 1 && name != "PROXY" && name != grantOption {
			every = append(every, privilege{name, ""})
		} else if m != nil && slices.Contains(s.targets, m[2]) {
			held, err := parsePrivileges(m[1])
			if err != nil {
				return err
			}
			// Limits on an account's resources may follow the option, and quoted text precede it.
			if strings.Contains(row[0][strings.LastIndexAny(row[0], "'`")+1:], " WITH "+grantOption) {
				held = append(held, privilege{grantOption, ""})
			}
			s.held[m[2]] = append(s.held[m[2]], held...)
		}
	}
	if every != nil && len(every.beyond(s.held["*.*"])) == 0 {
		s.held["*.*"] = append(s.held["*.*"], privilege{allPrivileges, ""})
	}
	return err
}

// statements returns those that grant or revoke privileges. ALL must stand alone in one.
func (a grantArgs) statements(verb string, list privileges, on string) (sql []string) {
	whom := " ON " + on + map[string]string{"GRANT": " TO ", "REVOKE": " FROM "}[verb] + a.account().quoted()
	rest := slices.DeleteFunc(slices.Clone(list), func(p privilege) bool { return p.name == grantOption })
	option := len(rest) < len(list)
	if all := (privilege{allPrivileges, ""}); slices.Contains(rest, all) {
		rest = privileges{all}
	} else if len(rest) == 0 && option && verb == "GRANT" {
		rest = privileges{{"USAGE", ""}}
	}
	if len(rest) > 0 {
		sql = append(sql, verb+" "+rest.String()+whom)
	}
	if option && verb == "GRANT" {
		sql[0] += " WITH " + grantOption
	} else if option {
		sql = append(sql, verb+" "+grantOption+whom)
	}
	return sql
}

// requirement returns the clause for the argument ssl_option.
func requirement(options []any) (string, error) {
	var plain string
	var named []string
	for _, item := range options {
		option, ok := item.(*value.Map)
		if !ok {
			return "", module.Invalidf("Invalid SSL option: %s", value.Repr(item))
		}
		for key, v := range option.All() {
			switch name := strings.ToUpper(value.Str(key)); name {
			case "CIPHER", "ISSUER", "SUBJECT":
				named = append(named, name+" "+literal(value.Str(v)))
			case "SSL", "X509":
				if value.Truthy(v) && plain != "X509" {
					plain = name
				}
			default:
				return "", module.Invalidf("Invalid SSL option: '%s'", name)
			}
		}
	}
	if named != nil { // each implies the plain ones
		return strings.Join(named, " AND "), nil
	}
	return plain, nil
}

func planGrant(ctx context.Context, c *state.Call, a struct {
	grantArgs
	RevokeFirst bool  `salt:"revoke_first" doc:"Take away the account's other privileges on the same target."`
	SSL         []any `salt:"ssl_option,orfalse" doc:"What the account's connections must have once the grant is made: a list of SSL, X509, CIPHER, ISSUER and SUBJECT, each with its value."`
}) (state.Plan, error) {
	s, err := a.parse()
	if err != nil {
		return state.Plan{}, err
	}
	required, err := requirement(a.SSL)
	if err != nil {
		return state.Plan{}, err
	}
	if err = a.look(ctx, c, &s); err == nil && !s.exists { // a server may make one, with no password
		err = fmt.Errorf("there is no user %s", a.account())
	}
	if err != nil {
		return c.Unreachable(err)
	}
	var sql []string
	for _, on := range s.targets {
		if a.RevokeFirst {
			sql = append(sql, a.statements("REVOKE", s.held[on].beyond(s.wanted), on)...)
		}
	}
	subject := fmt.Sprintf("Grant %s on %s to %s", a.Grant, a.Database, a.account())
	if sql == nil && len(s.wanted.beyond(s.held[s.on()])) == 0 {
		return state.Done(subject + " is already present")
	}
	if required != "" {
		sql = append(sql, "ALTER USER "+a.account().quoted()+" REQUIRE "+required)
	}
	return a.plan(c, change{
		append(sql, a.statements("GRANT", s.wanted, s.on())...), "MySQL grant " + a.Name + " is set to be created", subject + " has been added",
		fmt.Sprintf(`Failed to execute: "GRANT %s ON %s TO %s"`, a.Grant, a.Database, a.account()), value.NewMap(a.Name, "Present"),
	})
}

func planNoGrant(ctx context.Context, c *state.Call, a grantArgs) (state.Plan, error) {
	s, err := a.parse()
	if err != nil {
		return state.Plan{}, err
	}
	if err := a.look(ctx, c, &s); err != nil {
		return c.Unreachable(err)
	}
	var sql []string
	for _, on := range s.targets {
		// Those that it names and the account holds, or that the account holds and it covers.
		unwanted := slices.DeleteFunc(slices.Concat(s.wanted, s.held[on]), func(p privilege) bool {
			return p.name == "USAGE" || !s.wanted.cover(p) || !s.held[on].cover(p)
		})
		sql = append(sql, a.statements("REVOKE", unwanted, on)...)
	}
	if sql == nil {
		return state.Done(fmt.Sprintf("Grant %s on %s to %s is not present, so it cannot be revoked", a.Grant, a.Database, a.account()))
	}
	subject := fmt.Sprintf("%s on %s for %s", a.Grant, a.Database, a.account())
	return a.plan(c, change{
		sql, "MySQL grant " + a.Name + " is set to be revoked", "Grant " + subject + " has been revoked",
		"Unable to revoke grant " + subject, value.NewMap(a.Name, "Absent"),
	})
}
