package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

// awaitPage waits until a page of the monitor port has all of want.
func awaitPage(t *testing.T, d *fleet.Daemon, path string, want ...string) {
	t.Helper()
	fleettest.Check(t, d.Wait(t.Context(), path+" of "+d.String(), func(ctx context.Context) error {
		page, err := request(ctx, d.MonitorAddr(), path, "")
		if i := slices.IndexFunc(want, func(w string) bool { return !strings.Contains(page, w) }); err == nil && i >= 0 {
			return fmt.Errorf("no %q in %s", want[i], page)
		}
		return err
	}))
}

func scrape(t *testing.T, d *fleet.Daemon) map[string]float64 {
	t.Helper()
	page, err := request(t.Context(), d.MonitorAddr(), "/metrics", "")
	fleettest.Check(t, err)
	series := map[string]float64{}
	for _, line := range strings.Split(page, "\n")[1:] {
		if i := strings.LastIndexByte(line, ' '); i > 0 && line[0] != '#' {
			series[line[:i]], err = strconv.ParseFloat(line[i+1:], 64)
			fleettest.Check(t, err)
		}
	}
	return series
}

func TestMonitorPortsFollowAFleet(t *testing.T) {
	targets := t.TempDir()
	t.Setenv(fleet.TargetsVariable, targets)
	f, ctx, brine := fleettest.New(t), t.Context(), fleettest.Impl(t, fleet.Brine)
	f.Monitor()
	m, err := f.Master(brine, fleet.ZeroMQ, nil)
	fleettest.Check(t, err)
	api, err := m.API(brine)
	fleettest.Check(t, err)
	port, err := f.Port()
	fleettest.Check(t, err)
	fleettest.Check(t, api.Configure(fleet.Config{"rest_cherrypy": fleet.Config{"host": "127.0.0.1", "port": port, "disable_ssl": true}}))
	fleettest.Check(t, api.Start())
	awaitPage(t, api.Daemon, "/readyz", "503", "event bus is not there")
	fleettest.Check(t, m.Start())
	awaitPage(t, m.Daemon, "/readyz", "200 OK")
	first := f.StartMinion(m, brine, "first", nil)
	daemons := []*fleet.Daemon{m.Daemon, api.Daemon, first.Daemon}
	for _, d := range daemons {
		awaitPage(t, d, "/readyz", "200 OK")
		awaitPage(t, d, "/debug/pprof/heap?gc=1", "200 OK")
		got := scrape(t, d)
		for _, name := range []string{"go_gc_heap_live_bytes", "go_goroutines", "process_open_fds", "process_resident_memory_bytes"} {
			if got[name] <= 0 {
				t.Errorf("%s: %s is %v", d, name, got[name])
			}
		}
	}

	// Each round has a job, paths and a function of its own, and the second another minion.
	round := func() (names []string) {
		_, err := m.Run(ctx, "salt", "--async", "*", "test."+rand.Text())
		fleettest.Check(t, err)
		for _, path := range []string{"/", "/jobs/", "/minions/", "/hook/"} {
			_, err := request(ctx, fleet.Addr(port), path+rand.Text(), "")
			fleettest.Check(t, err)
		}
		for _, d := range daemons {
			names = append(names, slices.Sorted(maps.Keys(scrape(t, d)))...)
		}
		return names
	}
	before := round()
	awaitPage(t, f.StartMinion(m, brine, "second", nil).Daemon, "/readyz", "200 OK")
	if after := round(); !slices.Equal(before, after) {
		t.Errorf("the series changed from\n%q to\n%q", before, after)
	}
	awaitPage(t, m.Daemon, "/metrics", "brine_master_jobs_published_total 2\n", "brine_master_returns_stored_total 3\n",
		`brine_bus_subscribers{bus="jobs"} 2`+"\n", `brine_pool_latency_seconds_count{pool="returns"} 3`+"\n")
	if got := scrape(t, m.Daemon); got["brine_master_store_bytes"] == 0 || got[`brine_master_sign_ins_total{outcome="accept"}`] < 2 {
		t.Errorf("the master has no store size, or too few sign-ins: %v", got)
	}
	awaitPage(t, api.Daemon, "/metrics", `{route="/jobs/:id",status="401"} 2`+"\n", `{route="other",status="404"} 2`+"\n", "brine_api_master_connected 1\n")

	gate := filepath.Join(f.Root, "gate")
	f.Output(m.Command(brine, "salt", "--async", "first", "cmd.run", "until [ -e "+gate+" ]; do sleep 0.1; done"))
	awaitPage(t, first.Daemon, "/metrics", "brine_minion_jobs_running 1\n", "brine_minion_masters_connected 1\n")
	fleettest.Check(t, m.Stop(ctx))
	awaitPage(t, first.Daemon, "/readyz", "503", "no link to a master: ")
	fleettest.Check(t, fleet.WriteFile(gate, ""))
	awaitPage(t, first.Daemon, "/metrics", "brine_minion_jobs_running 0\n", "brine_minion_held_returns 1\n", "brine_minion_masters_connected 0\n")
	awaitPage(t, api.Daemon, "/metrics", "brine_api_master_connected 0\n")
	awaitPage(t, api.Daemon, "/healthz", "200 OK")

	fleettest.Check(t, m.Start())
	awaitPage(t, first.Daemon, "/metrics", "brine_minion_held_returns 0\n", "brine_minion_masters_connected 1\n")
	awaitPage(t, api.Daemon, "/readyz", "200 OK")
	listed, _ := os.ReadDir(targets)
	fleettest.Check(t, f.Close())
	if left, _ := os.ReadDir(targets); len(listed) != 4 || len(left) != 0 {
		t.Errorf("targets: %v for four daemons, and then %v", listed, left)
	}
}
