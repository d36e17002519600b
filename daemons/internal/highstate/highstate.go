// Package highstate turns top files and SLS files into high data, and holds the
// execution module state, which hands that to the engine.
package highstate

import (
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
)

// Functions returns the execution modules, which apply the states of a table.
func Functions(states func() *state.Table) []module.Module[*modules.Env] {
	return nil
}
