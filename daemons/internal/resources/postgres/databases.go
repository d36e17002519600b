package postgres

import (
	"context"
	"fmt"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
)

type databaseArgs struct {
	Name       string `salt:"name,required" doc:"The database's name."`
	Tablespace string `salt:"tablespace" doc:"Its default tablespace."`
	Encoding   string `salt:"encoding" doc:"Its encoding, which cannot be changed later."`
	Collate    string `salt:"lc_collate" doc:"Its LC_COLLATE, likewise."`
	Ctype      string `salt:"lc_ctype" doc:"Its LC_CTYPE, likewise."`
	Owner      string `salt:"owner" doc:"The role that owns it."`
	_          any    `salt:"owner_recurse,unsupported" default:"false"`
	Template   string `salt:"template" doc:"The database of which a new one is a copy."`
	server
}

func differs(want, have string) bool { return want != "" && want != have }

func planDatabase(ctx context.Context, c *state.Call, a databaseArgs) (state.Plan, error) {
	found, err := rows[struct {
		Owner, Tablespace, Collate, Ctype string
		Encoding                          bool // is as wanted
	}](ctx, c, a.server, `SELECT pg_get_userbyid(datdba) AS owner, spcname AS tablespace, datcollate AS collate, datctype AS ctype,
		encoding = pg_char_to_encoding(`+literal(a.Encoding)+`) AS encoding
		FROM pg_database JOIN pg_tablespace t ON t.oid = dattablespace WHERE datname = `+literal(a.Name))
	if err != nil {
		return c.Unreachable(err)
	}
	subject := "Database " + a.Name
	if len(found) == 0 {
		sql := "CREATE DATABASE " + ident(a.Name) + clause("TABLESPACE", a.Tablespace, ident) + clause("OWNER", a.Owner, ident) +
			clause("TEMPLATE", a.Template, ident) + clause("ENCODING", a.Encoding, literal) +
			clause("LC_COLLATE", a.Collate, literal) + clause("LC_CTYPE", a.Ctype, literal)
		return a.plan(c, change{
			[]string{sql}, subject + " is set to be created", "The database " + a.Name + " has been created", "Failed to create database " + a.Name, a.Name, "Present",
		})
	}
	have, alter := found[0], "ALTER DATABASE "+ident(a.Name)
	if a.Encoding != "" && !have.Encoding || differs(a.Collate, have.Collate) || differs(a.Ctype, have.Ctype) {
		return state.Plan{}, module.Failf("%s has wrong parameters which couldn't be changed on fly.", subject)
	}
	var sql []string
	if differs(a.Tablespace, have.Tablespace) {
		sql = append(sql, alter+" SET TABLESPACE "+ident(a.Tablespace))
	}
	if differs(a.Owner, have.Owner) {
		sql = append(sql, alter+" OWNER TO "+ident(a.Owner))
	}
	if sql == nil {
		return state.Done(subject + " is already present")
	}
	return a.plan(c, change{
		sql, subject + " exists, but parameters need to be changed", "Parameters for database " + a.Name + " have been changed",
		"Failed to change parameters for database " + a.Name, a.Name, "Parameters changed",
	})
}

func planNoDatabase(ctx context.Context, c *state.Call, a nameArgs) (state.Plan, error) {
	itself := " WHERE datname = " + literal(a.Name)
	return a.planRemoval(ctx, c, "Database", a.Name, "SELECT FROM pg_database"+itself,
		"SELECT pg_terminate_backend(pid) FROM pg_stat_activity"+itself+" AND datname <> current_database()", "DROP DATABASE "+ident(a.Name))
}

type schemaArgs struct {
	DBName string `salt:"dbname,required" doc:"The database."`
	Name   string `salt:"name,required" doc:"The schema's name."`
	login
}

func (a schemaArgs) exists(ctx context.Context, c *state.Call) (bool, error) {
	found, err := rows[struct{}](ctx, c, server{a.login, a.DBName}, "SELECT FROM pg_namespace WHERE nspname = "+literal(a.Name))
	return len(found) > 0, err
}

// says words a sentence about the schema and its database.
func (a schemaArgs) says(format string) string { return fmt.Sprintf(format, a.Name, a.DBName) }

func planSchema(ctx context.Context, c *state.Call, a struct {
	schemaArgs
	Owner string `salt:"owner" doc:"The role that owns a new schema."`
}) (state.Plan, error) {
	if exists, err := a.exists(ctx, c); err != nil {
		return c.Unreachable(err)
	} else if exists {
		return state.Done(a.says("Schema %s already exists in database %s"))
	}
	return server{a.login, a.DBName}.plan(c, change{
		[]string{"CREATE SCHEMA " + ident(a.Name) + clause("AUTHORIZATION", a.Owner, ident)}, a.says("Schema %s is set to be created in database %s."),
		a.says("Schema %s has been created in database %s"), a.says("Failed to create schema %s in database %s"), a.Name, "Present",
	})
}

func planNoSchema(ctx context.Context, c *state.Call, a schemaArgs) (state.Plan, error) {
	if exists, err := a.exists(ctx, c); err != nil {
		return c.Unreachable(err)
	} else if !exists {
		return state.Done(a.says("Schema %s is not present in database %s, so it cannot be removed"))
	}
	return server{a.login, a.DBName}.plan(c, change{
		[]string{"DROP SCHEMA " + ident(a.Name)}, a.says("Schema %s is set to be removed from database %s"),
		a.says("Schema %s has been removed from database %s"), "Schema " + a.Name + " failed to be removed", a.Name, "Absent",
	})
}
