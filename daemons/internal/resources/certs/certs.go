// Package certs manages X.509 keys and certificates.
package certs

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
