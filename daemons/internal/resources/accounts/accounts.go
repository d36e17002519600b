// Package accounts manages users, groups, their SSH keys and crontabs.
package accounts

import (
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
)

// Functions returns the execution modules.
func Functions() []module.Module[*modules.Env] {
	return []module.Module[*modules.Env]{userModule(), groupModule(), shadowModule()}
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
	}
}
