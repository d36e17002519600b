package postgres

import (
	"context"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
)

type extensionArgs struct {
	Name        string `salt:"name,required" doc:"The extension's name."`
	IfNotExists bool   `salt:"if_not_exists" default:"true" doc:"Do not fail if another installs it meanwhile."`
	Schema      string `salt:"schema" doc:"Its schema. One that can be moved is."`
	Version     string `salt:"ext_version" doc:"Its version. One that can be updated to this is."`
	_           any    `salt:"from_version,unsupported"`
	server
}

func planExtension(ctx context.Context, c *state.Call, a extensionArgs) (state.Plan, error) {
	found, err := rows[struct {
		Schema             string
		Movable, Updatable bool
	}](ctx, c, a.server, `SELECT nspname AS schema, extrelocatable AS movable, EXISTS(SELECT FROM pg_extension_update_paths(extname)
			WHERE source = extversion AND target = `+literal(a.Version)+` AND path IS NOT NULL) AS updatable
		FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace WHERE extname = `+literal(a.Name))
	if err != nil {
		return c.Unreachable(err)
	}
	plan := func(verb, past, outcome string, sql ...string) (state.Plan, error) {
		return a.plan(c, change{
			atOnce(sql...), "Extension " + a.Name + " is set to be " + past, "The extension " + a.Name + " has been " + past,
			"Failed to " + verb + " extension " + a.Name, a.Name, outcome,
		})
	}
	if len(found) == 0 {
		create := "CREATE EXTENSION "
		if a.IfNotExists {
			create += "IF NOT EXISTS "
		}
		return plan("install", "installed", "Installed", create+ident(a.Name)+clause("SCHEMA", a.Schema, ident)+clause("VERSION", a.Version, literal))
	}
	var sql []string
	if found[0].Movable && differs(a.Schema, found[0].Schema) {
		sql = append(sql, "ALTER EXTENSION "+ident(a.Name)+" SET SCHEMA "+ident(a.Schema))
	}
	if found[0].Updatable {
		sql = append(sql, "ALTER EXTENSION "+ident(a.Name)+" UPDATE TO "+literal(a.Version))
	}
	if sql == nil {
		return state.Done("Extension " + a.Name + " is already present")
	}
	return plan("upgrade", "upgraded", "Upgraded", sql...)
}

func planNoExtension(ctx context.Context, c *state.Call, a struct {
	Name     string           `salt:"name,required" doc:"The extension's name."`
	IfExists bool             `salt:"if_exists" doc:"Do not fail if another removes it meanwhile."`
	Restrict bool             `salt:"restrict" doc:"Fail if anything depends on it."`
	Cascade  module.Opt[bool] `salt:"cascade" doc:"Remove what depends on it too. This is the default without restrict."`
	server
}) (state.Plan, error) {
	if a.Restrict && a.Cascade.Value {
		return state.Plan{}, module.Invalidf("restrict and cascade exclude each other")
	}
	sql := "DROP EXTENSION "
	if a.IfExists {
		sql += "IF EXISTS "
	}
	if sql += ident(a.Name); a.Cascade.Or(!a.Restrict) {
		sql += " CASCADE"
	}
	return a.planRemoval(ctx, c, "Extension", a.Name, "SELECT FROM pg_extension WHERE extname = "+literal(a.Name), sql)
}
