//go:build conformance

package conformance

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
)

func TestAMinionServesAPythonMasterAndBrinesAtOnce(t *testing.T) {
	t.Parallel()
	f, brine := fleettest.New(t), fleettest.Impl(t, fleet.Brine)
	ours := f.StartMaster(brine, fleet.ZeroMQ, nil)
	masters := map[string]*fleet.Master{"brine": ours, "python": f.StartTwin(ours, fleettest.Impl(t, fleet.Python3008))}
	for name, m := range masters {
		fleettest.Check(t, errors.Join(
			fleet.WriteFile(filepath.Join(m.FileRoot, "name"), name),
			fleet.WriteFile(filepath.Join(m.PillarRoot, "top.sls"), "base: {'*': [site]}"),
			fleet.WriteFile(filepath.Join(m.PillarRoot, "site.sls"), "name: "+name)))
	}
	settings := fleettest.MinionOf(masters["python"], ours)
	settings["master_alive_interval"], settings["pillar_mask_output"] = 0.5, false
	n := f.StartMinion(ours, brine, "web", settings)
	for name, m := range masters {
		op := probe.NewOperator(t, f, m)
		op.Reach(t, n)
		got := op.Run(t, "web", []any{"pillar.get", "cp.get_file_str"}, []any{"name"}, []any{"salt://name"})["web"].Map("return")
		if got.Text("pillar.get") != name || got.Text("cp.get_file_str") != name {
			t.Errorf("the job of the %s master gave %v", name, got)
		}
	}
}
