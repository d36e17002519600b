// Package actions manages what is done rather than kept: commands, function calls and tests.
package actions

import (
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
)

// Functions returns the execution modules. Those behind these states are the common ones.
func Functions() []module.Module[*modules.Env] {
	return nil
}

// States returns the state modules.
func States() []state.Module {
	return []state.Module{cmdStates(), moduleStates(), testStates()}
}
