//go:build conformance

package conformance

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

// localClientScript takes the master's config file, and prints what each way of
// calling returned. The slow job outlasts its timeout, so find_job is needed.
const localClientScript = `
import json, sys
import salt.client
with salt.client.get_local_client(sys.argv[1]) as client:
    merged = lambda parts: {k: v for part in parts for k, v in part.items()}
    print(json.dumps({
        "cmd": client.cmd("role:web", "test.echo", ["hi"], tgt_type="grain"),
        "slow": client.cmd("web1", "test.sleep", [2], timeout=1),
        "iter": {k: v["ret"] for k, v in merged(client.cmd_iter("*", "test.ping")).items()},
        "batch": merged(client.cmd_batch("*", "test.echo", ["each"], batch="1")),
        "async": len(client.cmd_async("*", "test.echo", ["later"])),
    }))
`

func TestStockClientsDriveBrinesMaster(t *testing.T) {
	t.Parallel()
	brine, current, old := allImpls(t)
	for client, framing := range map[fleet.Impl]string{current: "bare", old: "prefixed"} {
		for _, transport := range []fleet.Transport{fleet.ZeroMQ, fleet.TCP} {
			t.Run(client.Name+"-"+string(transport), func(t *testing.T) {
				t.Parallel()
				// With peers allowed, Python's client warns of fewer threads.
				x := startMix(t, transport, mixOptions{master: fleet.Config{"ipc_framing": framing, "worker_threads": 3}}, brine, brine, brine)
				x.ready(t)
				check := func(c fleet.Command, want map[string]any) {
					t.Helper()
					got, r := map[string]any{}, x.Output(c)
					if err := r.JSON(&got); err != nil || !reflect.DeepEqual(got, want) || r.Stderr != "" {
						t.Errorf("want %v, got %s (%v)", want, r, err)
					}
				}
				both := func(v any) map[string]any { return map[string]any{"web1": v, "db2": v} }
				check(x.master.Command(client, "salt", "--out=json", "*", "test.ping"), both(true))
				check(client.Script(localClientScript, filepath.Join(x.master.ConfDir, "master")), map[string]any{
					"cmd": map[string]any{"web1": "hi"}, "slow": map[string]any{"web1": true},
					"iter": both(true), "batch": both("each"), "async": 20.0,
				})

				shown := filepath.Join(x.master.CacheDir, "jobs", "*", "*")
				if folders, _ := filepath.Glob(shown); len(folders) == 0 {
					t.Error("no job was shown")
				}
				fleettest.Check(t, x.master.Stop(t.Context()))
				folders, _ := filepath.Glob(shown)
				if sockets, _ := os.ReadDir(x.master.SockDir); len(folders)+len(sockets) > 0 {
					t.Errorf("the master left %v and %v", folders, sockets)
				}
			})
		}
	}
}
