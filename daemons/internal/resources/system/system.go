// Package system manages kernel settings and modules, mounts, the time zone and the locale.
package system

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
