package e2e

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
)

func TestSaltKeyRulesOnMinions(t *testing.T) {
	t.Parallel()
	ctx, f, brine := t.Context(), fleettest.New(t), fleettest.Impl(t, fleet.Brine)
	m := f.StartMaster(brine, fleet.ZeroMQ, fleet.Config{"auto_accept": false})
	op := probe.NewOperator(t, f, m)
	key := func(args ...string) string { return f.Output(m.Command(brine, "salt-key", args...)).Stdout }
	lists := func(state, folder string, want ...any) {
		t.Helper()
		if got := f.JSON(m.Daemon, "salt-key", "-l", state)[folder]; !reflect.DeepEqual(got, append([]any{}, want...)) {
			t.Errorf("the %s keys are %v, want %v", state, got, want)
		}
	}
	quick := fleet.Config{"acceptance_wait_time": 0.1, "random_reauth_delay": 0}
	web, db, stray := f.StartMinion(m, brine, "web", quick), f.StartMinion(m, brine, "db", quick), f.StartMinion(m, brine, "stray", quick)
	for _, id := range []string{"web", "db", "stray"} {
		fleettest.Check(t, m.WaitKey(ctx, "minions_pre", id))
	}
	lists("unaccepted", "minions_pre", "db", "stray", "web")
	pub, err := os.ReadFile(filepath.Join(web.PKIDir, "minion.pub"))
	if printed := key("-p", "web"); err != nil || !strings.Contains(printed, strings.TrimSpace(string(pub))) {
		t.Errorf("the pending key is %s, and the minion's %s (%v)", printed, pub, err)
	}

	key("-y", "-r", "stray")
	if _, err := stray.Process().Wait(ctx); err != nil {
		t.Fatalf("the rejected minion did not end: %v", err)
	}
	lists("rejected", "minions_rejected", "stray")
	key("-y", "-a", "web")
	op.Wait(t, "salt/key", "id", "web", "act", "accepted")
	// Another program accepts the other.
	fleettest.Check(t, os.Rename(filepath.Join(m.PKIDir, "minions_pre", "db"), filepath.Join(m.PKIDir, "minions", "db")))
	op.Reach(t, web, db)

	key("-y", "-d", "db")
	op.Wait(t, "key", "rotate_aes_key", true)
	op.Reach(t, web)
	if job := op.Publish(t, "*", "test.ping"); !reflect.DeepEqual(job.Minions, []string{"web"}) {
		t.Errorf("after the deletion a job is for %v", job.Minions)
	}

	// The host is rebuilt, and comes back with a new key under its old id.
	fleettest.Check(t, web.Kill(ctx))
	fleettest.Check(t, os.Remove(filepath.Join(web.PKIDir, "minion.pem")))
	fleettest.Check(t, web.Start())
	fleettest.Check(t, m.WaitKey(ctx, "minions_denied", "web"))
	lists("denied", "minions_denied", "web")
	key("-y", "-a", "web", "--include-denied")
	lists("denied", "minions_denied")
	fleettest.Check(t, web.Restart(ctx))
	op.Reach(t, web)
}
