// Package minionself manages the minion's own grains, environment and events.
package minionself

import (
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
)

// Functions returns the execution modules.
func Functions() []module.Module[*modules.Env] {
	return nil
}

// States returns the state modules.
func States() []state.Module {
	return nil
}
