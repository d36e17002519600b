package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

func TestPillarIsServedAndTargeted(t *testing.T) {
	f := fleettest.New(t)
	brine := fleettest.Impl(t, fleet.Brine)
	m := f.StartMaster(brine, fleet.ZeroMQ, nil)
	for name, content := range map[string]string{
		"top.sls":    `base: {"*": [role], db: [broken]}`,
		"role.sls":   "role: {{ grains.id }}-server",
		"broken.sls": "secret: {{ nothing }}",
	} {
		fleettest.Check(t, fleet.WriteFile(filepath.Join(m.PillarRoot, name), content))
	}
	fleettest.Check(t, m.WaitPing(t.Context(), f.StartMinion(m, brine, "web", nil), f.StartMinion(m, brine, "db", nil)))

	expect := func(want, program string, args ...string) {
		t.Helper()
		if got := fmt.Sprint(f.JSON(m.Daemon, program, args...)); got != want {
			t.Errorf("%s %v: got %s, want %s", program, args, got, want)
		}
	}
	expect("map[web:map[role:web-server]]", "salt", "web", "pillar.items", "unmask=True")
	expect("map[db:[Rendering SLS 'broken' failed. Please see master log for details.]]", "salt", "db", "pillar.get", "_errors", "unmask=True")
	expect("map[web:map[role:db-server]]", "salt", "web", "pillar.items", "pillar={role: db-server}", "unmask=True")
	expect("map[db:true]", "salt", "--static", "-I", "role:db-*", "test.ping")
	expect("map[role:web-server]", "salt-run", "pillar.show_pillar", "web")
}
