// Package mysql manages the users, databases and grants of MariaDB and MySQL through their client.
package mysql

import "github.com/brine/brine/daemons/internal/state"

// States returns the state modules.
func States() []state.Module {
	return []state.Module{
		state.NewModule("mysql_database",
			state.Func("present", "Ensure that a database exists.", planDatabase),
			state.Func("absent", "Ensure that a database does not exist.", planNoDatabase)),
		state.NewModule("mysql_user",
			state.Func("present", "Ensure that an account exists, with a way to log in.", planUser),
			state.Func("absent", "Ensure that an account does not exist.", planNoUser)),
		state.NewModule("mysql_grants",
			state.Func("present", "Ensure that an account has privileges.", planGrant),
			state.Func("absent", "Ensure that an account has none of some privileges.", planNoGrant)),
	}
}
