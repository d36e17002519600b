package fleet_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
)

func TestCacheIsCountedOnceAndAsOnDisk(t *testing.T) {
	m, err := fleettest.New(t).Master(scriptedMaster(t, `exec sleep 300`), fleet.TCP, nil)
	check(t, err)
	api, err := m.API(m.Impl())
	check(t, err)
	check(t, m.Start())
	if u, err := m.Sample(); err != nil || u.CacheInodes != 0 {
		t.Errorf("with no cache yet: %+v, %v", u, err)
	}
	check(t, fleet.WriteFile(filepath.Join(m.CacheDir, "jobs/return"), strings.Repeat("x", 100_000)))
	if u, err := m.Sample(); err != nil || u.CacheInodes != 3 || u.CacheBytes < 100_000 || u.CacheBytes > 1_000_000 {
		t.Errorf("got %+v, %v", u, err)
	}
	if dir := api.Probe().CacheDir; dir != "" {
		t.Errorf("the API's probe walks %s", dir)
	}
}

func TestProbeCollectsOnlyWhenAsked(t *testing.T) {
	var collections atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("gc") {
			collections.Add(1)
		}
		fmt.Fprintf(w, "# HELP go_goroutines Goroutines.\ngo_goroutines 7\ngo_gc_heap_live_bytes %d.5e+06\n", collections.Load())
	}))
	defer server.Close()
	p := fleet.Probe{Find: func() (int, string, error) { return os.Getpid(), server.Listener.Addr().String(), nil }}
	all, err := fleet.ReadProcesses()
	check(t, err)
	u, err := p.Quiet(t.Context(), all)
	check(t, err)
	if u.Goroutines != 7 || u.LiveHeap != 500_000 {
		t.Errorf("got %+v", u)
	}
	check(t, p.Collect(t.Context(), &u))
	if u.LiveHeap != 1_500_000 {
		t.Errorf("after a collection: %+v", u)
	}
}
