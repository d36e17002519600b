package mysql

import (
	"context"
	"fmt"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type databaseArgs struct {
	Name string `salt:"name,required" doc:"The database's name."`
	server
}

// look returns the database's character set and collation, or nil.
func (a databaseArgs) look(ctx context.Context, c *state.Call) ([]string, error) {
	rows, err := a.run(ctx, c, "SELECT default_character_set_name, default_collation_name FROM information_schema.schemata WHERE schema_name = "+literal(a.Name))
	if len(rows) == 0 || len(rows[0]) != 2 {
		return nil, err
	}
	return rows[0], nil
}

// canonical spells a character set or collation as newer servers report it.
func canonical(name string) string {
	if name = strings.ToLower(name); name == "utf8" || strings.HasPrefix(name, "utf8_") {
		return "utf8mb3" + name[len("utf8"):]
	}
	return name
}

func planDatabase(ctx context.Context, c *state.Call, a struct {
	databaseArgs
	CharacterSet string `salt:"character_set" doc:"Its default character set."`
	Collate      string `salt:"collate" doc:"Its default collation."`
}) (state.Plan, error) {
	have, err := a.look(ctx, c)
	if err != nil {
		return c.Unreachable(err)
	}
	var options string
	var lines []string
	changes := value.NewMap()
	for i, p := range []struct{ key, words, want string }{{"character_set", "character set", a.CharacterSet}, {"collate", "collate", a.Collate}} {
		if p.want == "" {
			continue
		}
		options += " " + p.words + " " + literal(p.want)
		if have != nil && canonical(have[i]) != canonical(p.want) {
			lines = append(lines, fmt.Sprintf("Database %s %s != %s needs to be updated", p.words, p.want, have[i]))
			changes.Set(p.key, value.NewMap("before", have[i], "now", p.want))
		}
	}
	switch subject := "Database " + a.Name; {
	case have == nil:
		return a.plan(c, change{
			[]string{"CREATE DATABASE " + ident(a.Name) + options}, subject + " is not present and needs to be created",
			"The database " + a.Name + " has been created", "Failed to create database " + a.Name, value.NewMap(a.Name, "Present"),
		})
	case lines == nil:
		return state.Done(subject + " is already present")
	default:
		return a.plan(c, change{
			[]string{"ALTER DATABASE " + ident(a.Name) + options}, strings.Join(lines, "\n"), subject + " has been updated", "Failed to update database " + a.Name, changes,
		})
	}
}

func planNoDatabase(ctx context.Context, c *state.Call, a databaseArgs) (state.Plan, error) {
	subject := "Database " + a.Name
	if strings.EqualFold(a.Name, "mysql") {
		return state.Plan{}, module.Invalidf("%s holds the server's accounts, and is never removed", subject)
	}
	if have, err := a.look(ctx, c); err != nil {
		return c.Unreachable(err)
	} else if have == nil {
		return state.Done(subject + " is not present, so it cannot be removed")
	}
	return a.plan(c, change{
		[]string{"DROP DATABASE " + ident(a.Name)}, subject + " is present and needs to be removed", subject + " has been removed",
		"Unable to remove database " + a.Name, value.NewMap(a.Name, "Absent"),
	})
}
