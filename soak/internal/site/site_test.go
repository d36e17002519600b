package site

import (
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/soak/internal/load"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func TestEveryMinionAppliesOnce(t *testing.T) {
	requests, runs := load.NewTally("requests"), load.NewTally("runs")
	s, err := Start(t.Context(), fleettest.New(t).Fleet, fleettest.Impl(t, fleet.Brine), fleet.ZeroMQ, requests)
	fleettest.Check(t, err)
	s.Apply(t.Context(), runs)
	s.Close()
	fleettest.Check(t, s.Current())
	if w := runs.Work(); w.Done != minions || w.Fault != "" {
		t.Errorf("runs: %+v", w)
	}
	if w := requests.Work(); w.Done == 0 || w.Done != w.Begun {
		t.Errorf("requests: %+v", w)
	}
}
