// Package master is salt-master: it signs minions in, publishes jobs, stores
// their returns, and serves what minions ask for.
//
// Each file adds one part: its state, a start method, and its commands.
package master

import (
	"context"
	"log/slog"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/pool"
	"github.com/brine/brine/daemons/internal/cluster"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/reclaim"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/scope"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/value"
)

// queueLength is how many requests wait in each pool. Beyond it they wait on
// their connections, which then read no more.
const queueLength = 1024

type master struct {
	cfg   *config.Master
	log   *slog.Logger
	scope *scope.Scope

	reclaimer *reclaim.Reclaimer
	store     store.Store
	roster    *roster.Roster
	cluster   *cluster.Node // nil for a master that is alone

	// The commands that the request port dispatches. Both are complete before it opens.
	clear, sealed map[string]channel.Route

	portState
	monitorState
	eventState
	keyState
	accessState
	tokenState
	jobState
	presenceState
	fileState
	pillarState
	runnerState
	wheelState
	stockClientState
}

// Run serves until ctx ends or a part fails, and returns once everything that
// it started has ended.
func Run(ctx context.Context, cfg *config.Master, log *slog.Logger) error {
	m, err := start(ctx, cfg, log)
	if err != nil {
		return err
	}
	log.Info("The master is ready", "requests", m.requestListener.Addr(), "publishes", m.publishListener.Addr())
	m.scope.Wait()
	return m.scope.Close()
}

func start(ctx context.Context, cfg *config.Master, log *slog.Logger) (*master, error) {
	m := &master{
		cfg: cfg, log: log, scope: scope.New(ctx), reclaimer: reclaim.New(),
		clear: map[string]channel.Route{}, sealed: map[string]channel.Route{},
	}
	m.scope.Go("reclaimer", m.reclaimer.Run)
	// A part may use those before it until it has ended. The ports are bound first,
	// so that a second master touches nothing, and answer last.
	for _, startPart := range []func(context.Context) error{
		m.bindPorts,
		m.startMonitor,
		m.startStore,
		m.startJobCache,
		m.startTakeover,
		m.startEvents,
		m.startEventReturn,
		m.startKeys,
		m.startAccess,
		m.startTokens,
		m.startPublishPort,
		m.startCluster,
		m.startCollector,
		m.startStockClients,
		m.startJobs,
		m.startReturns,
		m.startMine,
		m.startPeers,
		m.startFiles,
		m.startPillar,
		m.startPresence,
		m.startRotation,
		m.startWheel,
		m.startRunners,
		m.startReactor,
		m.startSchedule,
		m.startRequestPort,
		m.reportReady,
	} {
		if err := startPart(ctx); err != nil {
			if closeErr := m.scope.Close(); closeErr != nil {
				log.Error("Shutting down after a failed start", "error", closeErr)
			}
			return nil, err
		}
	}
	return m, nil
}

// newPool starts the workers for one kind of work.
func (m *master) newPool(name string, workers int) *pool.Pool {
	p := m.monitor.NewPool(pool.Config{Name: name, Workers: workers, Queue: queueLength, OnPanic: func(p *pool.PanicError) {
		m.log.Error("A request panicked", "error", p, "stack", string(p.Stack))
	}})
	m.scope.Defer(p.Close)
	return p
}

// every calls fn at each interval. A failure is logged, and the next call is the retry.
func (m *master) every(name string, interval time.Duration, fn func(context.Context) error) {
	m.scope.Go(name, func(ctx context.Context) error {
		tick := time.NewTicker(interval)
		defer tick.Stop()
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-tick.C:
				if err := fn(ctx); err != nil && ctx.Err() == nil {
					m.log.Error("Upkeep failed", "task", name, "error", err)
				}
			}
		}
	})
}

// refusal is the reply to a clear command that is not carried out.
func refusal(name, message string) *value.Map {
	return value.NewMap("error", value.NewMap("name", name, "message", message))
}
