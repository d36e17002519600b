// Package accounts manages users, groups, their SSH keys and crontabs.
package accounts

import (
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
)

// Functions returns the execution modules.
func Functions() []module.Module[*modules.Env] {
	return []module.Module[*modules.Env]{userModule(), groupModule(), shadowModule(), sshModule(), cronModule()}
}

// States returns the state modules.
func States() []state.Module {
	return []state.Module{
		state.NewModule("user",
			state.Func("present", "Ensure that a user exists as described.", planUser),
			state.Func("absent", "Ensure that a user does not exist.", planNoUser)),
		state.NewModule("group",
			state.Func("present", "Ensure that a group exists as described.", planGroup),
			state.Func("absent", "Ensure that a group does not exist.", planNoGroup)),
		state.NewModule("ssh_auth",
			state.Func("present", "Ensure that a key is authorized.", planAuthKey),
			state.Func("absent", "Ensure that a key is not authorized.", planNoAuthKey),
			state.Func("manage", "Ensure that these keys are authorized, and no others.", planOnlyAuthKeys)),
		state.NewModule("ssh_known_hosts",
			state.Func("present", "Ensure that a host's key is known.", planKnownHost),
			state.Func("absent", "Ensure that a host's keys are not known.", planNoKnownHost)),
		state.NewModule("cron",
			state.Func("present", "Ensure that a job is in a user's crontab.", planJob),
			state.Func("absent", "Ensure that a job is not in a user's crontab.", planNoJob),
			state.Func("env_present", "Ensure that a user's crontab sets a variable.", planVar),
			state.Func("env_absent", "Ensure that a user's crontab does not set a variable.", planNoVar),
			state.Func("file", "Ensure that a file is a user's whole crontab.", planTable)),
	}
}
