package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/conformance/internal/probe"
)

func TestAMinionKeepsItsScheduleMineAndBeacons(t *testing.T) {
	t.Parallel()
	ctx, f, brine := t.Context(), fleettest.New(t), fleettest.Impl(t, fleet.Brine)
	m := f.StartMaster(brine, fleet.ZeroMQ, nil)
	op, watched, record := probe.NewOperator(t, f, m), filepath.Join(f.Root, "watched"), filepath.Join(f.Root, "record")
	n := f.StartMinion(m, brine, "web", fleet.Config{"loop_interval": 0.05, "mine_functions": fleet.Config{"test.echo": []string{"ore"}}})
	op.Reach(t, n)
	call := func(args ...string) string { return fmt.Sprint(f.JSON(n.Daemon, "salt-call", args...)["local"]) }
	until := func(what string, got func() string) {
		t.Helper()
		fleettest.Check(t, n.Wait(ctx, what, func(context.Context) error {
			if text := got(); !strings.Contains(text, what) {
				return fmt.Errorf("got %s", text)
			}
			return nil
		}))
	}
	stored := func(entry string) string {
		for _, e := range op.Seen() {
			if e.Data.Text("schedule") == entry {
				return fmt.Sprint(f.JSON(m.Daemon, "salt-run", "jobs.lookup_jid", e.Data.Text("jid")))
			}
		}
		return "no return"
	}

	until("web:ore", func() string { return call("mine.get", "*", "test.echo") })
	call("schedule.add", "first", "function=test.echo", "job_args=[one]", "hours=1", "returner=rawfile_json", "return_kwargs={filename: "+record+"}")
	until("web:one", func() string { return stored("first") })

	call("beacons.add", "inotify", fmt.Sprintf("[{files: {%s: {mask: [modify]}}}]", watched))
	call("beacons.save")
	fleettest.Check(t, n.Stop(ctx))
	if r, err := n.Run(ctx, "salt-call", "--local", "schedule.add", "second", "function=test.ping", "hours=1"); err != nil || !strings.Contains(r.Stdout, "no running minion") {
		t.Errorf("with no minion: %v, %v", r, err)
	}
	call("--local", "schedule.add", "second", "function=test.echo", "job_args=[two]", "hours=1", "offline=True")
	fleettest.Check(t, n.Start())
	until("web:two", func() string { return stored("second") })
	until("first:", func() string { return call("schedule.list") })
	until("IN_MODIFY", func() string {
		fleettest.Check(t, fleet.WriteFile(watched, "x"))
		return op.Find("salt/beacon/web/inotify/"+watched, "path", watched, "id", "web").Text("change")
	})
}
