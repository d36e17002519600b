package monitor

import (
	"runtime/metrics"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
)

func (m *Monitor) watchProcess(role string) {
	m.registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.Gauge("brine_build_info", "Always 1.", func() float64 { return 1 }, "daemon", role)
	// The library's Go collector has the same names, and some thirty more.
	m.Gauge("go_goroutines", "Goroutines that exist.", fromRuntime("/sched/goroutines:goroutines"))
	m.Gauge("go_gc_heap_live_bytes", "Heap that the last collection found in use.", fromRuntime("/gc/heap/live:bytes"))
	m.Counter("go_gc_heap_allocs_bytes_total", "Bytes allocated on the heap.", fromRuntime("/gc/heap/allocs:bytes"))
	m.Counter("go_gc_cycles_total_gc_cycles_total", "Collections completed.", fromRuntime("/gc/cycles/total:gc-cycles"))
}

func fromRuntime(name string) func() float64 {
	return func() float64 {
		sample := []metrics.Sample{{Name: name}}
		metrics.Read(sample)
		return float64(sample[0].Value.Uint64())
	}
}

// Gauge adds a series whose value each scrape reads. Labels are names and values in turn.
func (m *Monitor) Gauge(name, help string, read func() float64, labels ...string) {
	if m != nil {
		m.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: pairs(labels)}, read))
	}
}

// Counter is Gauge for a value that only rises.
func (m *Monitor) Counter(name, help string, read func() float64, labels ...string) {
	if m != nil {
		m.registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: pairs(labels)}, read))
	}
}

func pairs(labels []string) prometheus.Labels {
	named := prometheus.Labels{}
	for i := 0; i < len(labels); i += 2 {
		named[labels[i]] = labels[i+1]
	}
	return named
}
