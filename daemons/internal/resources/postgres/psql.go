package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type login struct {
	Runas      string `salt:"user" doc:"The system user that runs psql; by default postgres, unless the host is remote."`
	DBUser     string `salt:"db_user" doc:"The role to connect as; by default the option postgres.user."`
	DBPassword string `salt:"db_password" doc:"Its password; by default the option postgres.pass."`
	DBHost     string `salt:"db_host" doc:"The server, or its socket's folder; by default the option postgres.host."`
	DBPort     string `salt:"db_port" doc:"Its port; by default the option postgres.port."`
}

// server is the arguments that say where a state works.
type server struct {
	login
	Database string `salt:"maintenance_db" doc:"The database to connect to; by default the option postgres.maintenance_db, or postgres."`
}

// run gives SQL to psql. Neither that nor the password is on its command line.
func (s server) run(ctx context.Context, c *state.Call, sql string) (string, error) {
	if strings.Contains(sql, "\x00") { // psql would drop the rest of the line, and the closing quote with it
		return "", module.Invalidf("An argument holds a NUL character")
	}
	option := func(name string) string { return c.Option(ctx, "postgres."+name) }
	p := modules.Program{Runas: s.Runas, Stdin: sql + ";\n", Env: map[string]string{"PGCLIENTENCODING": "UTF8"}}
	for name, text := range map[string]string{
		"PGHOST": cmp.Or(s.DBHost, option("host")), "PGPORT": cmp.Or(s.DBPort, option("port")),
		"PGUSER": cmp.Or(s.DBUser, option("user")), "PGPASSWORD": cmp.Or(s.DBPassword, option("pass")),
		"PGDATABASE": cmp.Or(s.Database, option("maintenance_db"), "postgres"),
	} {
		if text != "" {
			p.Env[name] = text
		}
	}
	if host := p.Env["PGHOST"]; p.Runas == "" && (host == "" || host[0] == '/') {
		p.Runas = "postgres"
	}
	// A terse error does not quote the statement, which may hold a password's hash.
	p.Args = []string{filepath.Join(option("bins_dir"), "psql"), "-XAtqw", "-v", "ON_ERROR_STOP=1", "-v", "VERBOSITY=terse"}
	out, err := c.Exec(ctx, p)
	if err == nil && out.Code != 0 {
		err = errors.New(cmp.Or(out.Stderr, fmt.Sprint("psql exited with ", out.Code)))
	}
	return out.Stdout, err
}

// rows runs a query whose columns are named as T's fields are.
func rows[T any](ctx context.Context, c *state.Call, s server, query string) (found []T, err error) {
	text, err := s.run(ctx, c, "SELECT coalesce(json_agg(q), '[]') FROM ("+query+") q")
	if err == nil {
		err = json.Unmarshal([]byte(text), &found)
	}
	return found, err
}

// A change is statements, and how a state words them.
type change struct {
	sql                   []string
	foreseen, done, could string // could begins the comment of a failure
	name                  string
	outcome               any // the changes have it under name
}

func (s server) plan(c *state.Call, ch change) (state.Plan, error) {
	return state.Change(ch.foreseen, nil, func(ctx context.Context) (state.Result, error) {
		if _, err := s.run(ctx, c, strings.Join(ch.sql, ";\n")); err != nil {
			return state.Result{}, fmt.Errorf("%s: %w", ch.could, err)
		}
		return state.Result{Comment: ch.done, Changes: value.NewMap(ch.name, ch.outcome)}, nil
	})
}

// planRemoval drops a thing, such as the "Database" called name, if a query finds it.
func (s server) planRemoval(ctx context.Context, c *state.Call, kind, name, query string, sql ...string) (state.Plan, error) {
	found, err := rows[struct{}](ctx, c, s, query)
	subject := kind + " " + name
	switch {
	case err != nil:
		return c.Unreachable(err)
	case len(found) == 0:
		return state.Done(subject + " is not present, so it cannot be removed")
	}
	return s.plan(c, change{sql, subject + " is set to be removed", subject + " has been removed", subject + " failed to be removed", name, "Absent"})
}

// atOnce makes statements succeed or fail together.
func atOnce(sql ...string) []string { return append(append([]string{"BEGIN"}, sql...), "COMMIT") }

func ident(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// literal quotes text in the form that no setting of the server's affects.
func literal(text string) string {
	return "E'" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(text) + "'"
}

// clause returns a keyword and its quoted value, or nothing if there is no value.
func clause(keyword, text string, quote func(string) string) string {
	if text == "" {
		return ""
	}
	return " " + keyword + " " + quote(text)
}
