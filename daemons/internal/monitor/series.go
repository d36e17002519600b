package monitor

import (
	"cmp"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/brine/brine/core/bus"
	"github.com/brine/brine/core/pool"
)

type number interface {
	int | int64 | uint64 | float64
}

// Gauge adds a series whose value each scrape reads. Labels are names and values in turn.
func Gauge[N number](m *Monitor, name, help string, read func() N, labels ...string) {
	if m != nil {
		opts := prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: pairs(labels)}
		m.registry.MustRegister(prometheus.NewGaugeFunc(opts, func() float64 { return float64(read()) }))
	}
}

// Counter is [Gauge] for a value that only rises.
func Counter[N number](m *Monitor, name, help string, read func() N, labels ...string) {
	if m != nil {
		opts := prometheus.CounterOpts{Name: name, Help: help, ConstLabels: pairs(labels)}
		m.registry.MustRegister(prometheus.NewCounterFunc(opts, func() float64 { return float64(read()) }))
	}
}

func pairs(labels []string) prometheus.Labels {
	named := prometheus.Labels{}
	for i := 0; i < len(labels); i += 2 {
		named[labels[i]] = labels[i+1]
	}
	return named
}

// Bus adds the series of a publisher.
func (m *Monitor) Bus(name string, stats func() bus.Stats) {
	Gauge(m, "brine_bus_queued_bytes", "Bytes that wait for subscribers.", func() int { return stats().QueuedBytes }, "bus", name)
	Gauge(m, "brine_bus_subscribers", "Subscribers connected.", func() int { return stats().Subscribers }, "bus", name)
	Counter(m, "brine_bus_published_total", "Frames published.", func() uint64 { return stats().Published }, "bus", name)
	for reason, read := range map[string]func() uint64{
		"slow":    func() uint64 { return stats().Drops.Slow },
		"evicted": func() uint64 { return stats().Drops.Evicted },
		"stalled": func() uint64 { return stats().Drops.Stalled },
	} {
		Counter(m, "brine_bus_disconnects_total", "Subscribers cut off.", read, "bus", name, "reason", reason)
	}
}

// NewPool is [pool.New] for a pool that has series under its name.
func (m *Monitor) NewPool(cfg pool.Config) *pool.Pool {
	if m == nil {
		return pool.New(cfg)
	}
	latency := prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "brine_pool_latency_seconds", Help: "Time from a request's entry into the queue to its end.",
		ConstLabels: prometheus.Labels{"pool": cfg.Name}, Buckets: []float64{0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60},
	})
	m.registry.MustRegister(latency)
	cfg.OnDone = func(took time.Duration) { latency.Observe(took.Seconds()) }
	p := pool.New(cfg)
	Gauge(m, "brine_pool_workers", "Requests that can run at once.", func() int { return p.Stats().Workers }, "pool", cfg.Name)
	Gauge(m, "brine_pool_running", "Requests that run.", func() int { return p.Stats().Running }, "pool", cfg.Name)
	Gauge(m, "brine_pool_queued", "Requests that wait for a worker.", func() int { return p.Stats().Queued }, "pool", cfg.Name)
	for reason, read := range map[string]func() uint64{
		"full":      func() uint64 { return p.Stats().Rejected },
		"abandoned": func() uint64 { return p.Stats().Abandoned },
	} {
		Counter(m, "brine_pool_refused_total", "Requests that never ran.", read, "pool", cfg.Name, "reason", reason)
	}
	return p
}

// Requests returns what counts the API's answers, or nil. A route is one of the
// router's patterns, never a caller's path.
func (m *Monitor) Requests() func(route string, status int) {
	if m == nil {
		return nil
	}
	answers := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "brine_api_requests_total", Help: "Requests answered."}, []string{"route", "status"})
	m.registry.MustRegister(answers)
	answers.WithLabelValues("other", "503") // so that the rate of errors is 0, not absent
	return func(route string, status int) {
		answers.WithLabelValues(cmp.Or(route, "other"), strconv.Itoa(status)).Inc()
	}
}
