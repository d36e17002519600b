package site

import (
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/soak/internal/load"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func TestEveryMinionAppliesAndAWrongFileIsNoticed(t *testing.T) {
	brine := fleettest.Impl(t, fleet.Brine)
	s, err := Start(t.Context(), fleettest.New(t).Fleet, brine, brine, Size, fleet.ZeroMQ)
	fleettest.Check(t, err)
	runs := load.NewTally("runs")
	s.Apply(t.Context(), runs)
	s.Apply(t.Context(), runs)
	if w := runs.Work(); w.Done != 2*Size || w.Fault != "" {
		t.Fatalf("runs: %+v", w)
	}
	fleettest.Check(t, s.Current())

	h := s.hosts["web01"]
	for name, content := range map[string]string{
		"role0/moving": gitFiles["role0/moving"].at(2), "role0/steady": "", "settings": settingsOf("web02").at(1),
		"peers": "ca 2\nweb01 1\n", "certificate": "",
	} {
		if h.checkContent(name, content, false) == nil {
			t.Errorf("%s passed with %.50q", name, content)
		}
	}
}
