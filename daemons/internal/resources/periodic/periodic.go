// Package periodic manages the minion's schedule and beacons.
//
// The running minion holds both, and its functions here reach it by
// modules.Env.Periodic, with a request that has a part and an op.
package periodic

import (
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// Functions returns the execution modules.
func Functions() []module.Module[*modules.Env] {
	return []module.Module[*modules.Env]{scheduleModule(), beaconsModule()}
}

// States returns the state modules.
func States() []state.Module {
	return append(beaconHooks(), scheduleStates(), beaconStates())
}

// An outcome is what a function that changes something reports.
type outcome struct {
	ok      bool
	comment any        // text, or a list of it
	changes *value.Map // nil to leave the key out
}

func (o outcome) fields() *value.Map {
	m := value.NewMap("comment", o.comment, "result", o.ok)
	if o.changes != nil {
		m.Set("changes", o.changes)
	}
	return m
}

// unchanged is an outcome with empty changes.
func unchanged(ok bool, comment string) outcome { return outcome{ok, comment, value.NewMap()} }

// plain is an outcome without changes.
func plain(ok bool, comment string) outcome { return outcome{ok: ok, comment: comment} }

// unless returns o, or else the failure that err is.
func (o outcome) unless(err error, failed string) outcome {
	if err == nil {
		return o
	}
	if o.changes != nil {
		o.changes = value.NewMap()
	}
	return outcome{false, failed + " The cause: " + err.Error() + ".", o.changes}
}

// A toggle has the words for enabling, or for disabling.
type toggle struct {
	on               bool
	verb, past, done string
}

func enabling() toggle  { return toggle{true, "enable", "enabled", "Enabled"} }
func disabling() toggle { return toggle{false, "disable", "disabled", "Disabled"} }
