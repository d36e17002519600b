package master

import (
	"testing"

	"github.com/brine/brine/daemons/internal/roster"
)

func TestCommandsReadTheStoreOnlyWhileTheFleetIsBrines(t *testing.T) {
	r := newRig(t, "")
	r.check(roster.HandBack(r.cfg))
	if must(roster.OpenCurrent(r.ctx, r.cfg)).Store != nil {
		t.Fatal("the store was opened after the fleet was handed back")
	}
	r.check(r.startTakeover(r.ctx))
	current := must(roster.OpenCurrent(r.ctx, r.cfg))
	if current.Store == nil {
		t.Fatal("the store stayed hidden after a new start")
	}
	r.check(current.Store.Close())
}
