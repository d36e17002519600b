package monitor

import (
	"runtime"
	"runtime/metrics"

	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/brine/brine/daemons/internal/version"
)

func (m *Monitor) watchProcess(role string) {
	m.registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	Gauge(m, "brine_build_info", "Always 1.", func() int { return 1 },
		"daemon", role, "version", version.Brine, "salt_version", version.Salt, "go_version", runtime.Version())
	// These have the names that the library's Go collector gives them. That
	// collector adds some thirty more, and stops the world to read them.
	Gauge(m, "go_goroutines", "Goroutines that exist.", runtime.NumGoroutine)
	Gauge(m, "go_gc_heap_live_bytes", "Heap that the last collection found in use.", fromRuntime("/gc/heap/live:bytes"))
	Counter(m, "go_gc_heap_allocs_bytes_total", "Bytes allocated on the heap.", fromRuntime("/gc/heap/allocs:bytes"))
	Counter(m, "go_gc_cycles_total_gc_cycles_total", "Collections completed.", fromRuntime("/gc/cycles/total:gc-cycles"))
}

func fromRuntime(name string) func() uint64 {
	return func() uint64 {
		sample := []metrics.Sample{{Name: name}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
}
