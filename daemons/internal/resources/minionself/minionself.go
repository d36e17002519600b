// Package minionself manages the minion's own grains, environment, events and Python code.
package minionself

import "github.com/brine/brine/daemons/internal/state"

// States returns the state modules. Their execution functions are in package modules.
func States() []state.Module {
	return []state.Module{environStates(), eventStates(), grainsStates(), saltutilStates()}
}
