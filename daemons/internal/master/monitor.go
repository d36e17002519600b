package master

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/brine/brine/core/bus"
	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/daemons/internal/monitor"
	"github.com/brine/brine/daemons/internal/pg"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/store"
)

type monitorState struct {
	monitor *monitor.Monitor

	jobsPublished                          atomic.Uint64
	returnsStored, returnsFailed           atomic.Uint64
	verdicts                               [channel.Accepted + 1]atomic.Uint64
	reactorLoss, returnerLoss, clusterLoss loss
}

// A loss is what one of the master's own listeners did not act on. It is
// complete before the master is ready, and empty if there is no such listener.
type loss struct {
	missed  atomic.Uint64   // while it was cut from the bus
	dropped []func() uint64 // by each queue behind it
}

func (l *loss) droppedByAll() (n uint64) {
	for _, read := range l.dropped {
		n += read()
	}
	return n
}

func (m *master) startMonitor(ctx context.Context) (err error) {
	m.monitor, err = monitor.Start(ctx, m.scope, "master", m.cfg.Monitoring, m.log)
	return err
}

// reportReady comes last, once there is every part to watch.
func (m *master) reportReady(ctx context.Context) error {
	w := m.monitor
	w.Bus("events", func() bus.Stats { return m.events.Stats().Stats })
	w.Bus("jobs", m.subscribers.Stats)
	monitor.Counter(w, "brine_master_jobs_published_total", "Jobs sent to minions.", m.jobsPublished.Load)
	monitor.Counter(w, "brine_master_returns_stored_total", "Returns written to the store.", m.returnsStored.Load)
	monitor.Counter(w, "brine_master_returns_failed_total", "Returns that were not stored, and so not acknowledged.", m.returnsFailed.Load)
	monitor.Gauge(w, "brine_master_store_bytes", "Size of the store and its log.", func() int64 { return roster.StoreSize(m.cfg) })
	for verdict, act := range verdictActs {
		monitor.Counter(w, "brine_master_sign_ins_total", "Sign-ins judged.", m.verdicts[verdict].Load, "outcome", act)
	}
	for listener, l := range map[string]*loss{"reactor": &m.reactorLoss, "event_return": &m.returnerLoss, "cluster": &m.clusterLoss} {
		for reason, read := range map[string]func() uint64{"missed": l.missed.Load, "dropped": l.droppedByAll} {
			monitor.Counter(w, "brine_master_events_lost_total", "Events not acted on.", read, "listener", listener, "reason", reason)
		}
	}
	w.Ready(func(ctx context.Context) error {
		if m.cluster != nil {
			if _, inTouch := m.cluster.Keys().Version(); !inTouch {
				return pg.ErrAway
			}
		}
		if _, _, err := m.store.Token(ctx, ""); err != nil && !errors.Is(err, store.ErrNotFound) {
			return fmt.Errorf("the store does not answer: %w", err)
		}
		return nil
	})
	daemon.Serving(ctx, m.scope, m.log, m.probe)
	return nil
}
