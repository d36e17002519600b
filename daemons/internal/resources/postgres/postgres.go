// Package postgres manages PostgreSQL's roles, databases and privileges through psql.
package postgres

import "github.com/brine/brine/daemons/internal/state"

// States returns the state modules.
func States() []state.Module {
	return []state.Module{
		state.NewModule("postgres_user",
			state.Func("present", "Ensure that a role exists, which by default can log in.", planUser),
			state.Func("absent", "Ensure that a role does not exist.", planNoRole("User"))),
		state.NewModule("postgres_group",
			state.Func("present", "Ensure that a role exists, which by default cannot log in.", planGroup),
			state.Func("absent", "Ensure that a role does not exist.", planNoRole("Group"))),
		state.NewModule("postgres_database",
			state.Func("present", "Ensure that a database exists.", planDatabase),
			state.Func("absent", "Ensure that a database does not exist. Its sessions are ended.", planNoDatabase)),
		state.NewModule("postgres_schema",
			state.Func("present", "Ensure that a schema exists.", planSchema),
			state.Func("absent", "Ensure that a schema does not exist. One that holds anything stays.", planNoSchema)),
		state.NewModule("postgres_extension",
			state.Func("present", "Ensure that an extension is installed.", planExtension),
			state.Func("absent", "Ensure that an extension is not installed.", planNoExtension)),
		state.NewModule("postgres_privileges",
			state.Func("present", "Ensure that a role has privileges, or is in a group.", planPrivileges),
			state.Func("absent", "Ensure that a role has none of some privileges, or is not in a group.", planNoPrivileges)),
	}
}
