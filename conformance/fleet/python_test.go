//go:build conformance

package fleet_test

import (
	"bytes"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

// With Python on both sides, a failure here is the harness's and not Brine's.
func TestHarnessDrivesPythonSalt(t *testing.T) {
	ctx, f := t.Context(), fleettest.New(t)
	old, current := fleettest.Impl(t, fleet.Python3006), fleettest.Impl(t, fleet.Python3008)
	m := f.StartMaster(old, fleet.ZeroMQ, nil)
	n, err := m.Minion(current, "web", nil)
	check(t, err)
	publish, ret, err := n.Via(m)
	check(t, err)
	ret.Record(1 << 20)
	check(t, n.Start())
	check(t, m.WaitPing(ctx, n))
	if got := f.JSON(m.Daemon, "salt", "-t", "60", "web", "test.version")["web"]; got != "3008.6" {
		t.Errorf("the minion's version is %v", got)
	}
	signedIn := false
	for _, traffic := range ret.Recorded() {
		signedIn = signedIn || bytes.Contains(traffic.FromClient, []byte("_auth"))
	}
	if !signedIn || publish.Accepted() == 0 {
		t.Errorf("the minion went round the proxies: sign-in seen %v, %d subscriptions", signedIn, publish.Accepted())
	}

	check(t, m.Kill(ctx))
	check(t, m.Swap(ctx, current))
	check(t, m.WaitReady(ctx))
	check(t, m.WaitPing(ctx, n))
}
