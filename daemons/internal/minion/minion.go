// Package minion is salt-minion, which runs the jobs that a master publishes,
// and the part of it that salt-call uses.
package minion

import (
	"context"
	"errors"
	"log/slog"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/scope"
)

type minion struct {
	*host
	events *event.Server
	jobs   *jobTable
	outbox *outbox
	// announced says that the pillar has been fetched and the master told of the start.
	announced bool
}

// Run serves until ctx ends or the master rejects the minion, and returns once
// everything that it started has ended.
func Run(ctx context.Context, cfg *config.Minion, log *slog.Logger) error {
	s := scope.New(ctx)
	err := start(ctx, s, cfg, log)
	if err == nil {
		s.Wait()
	}
	return errors.Join(err, s.Close())
}

func start(ctx context.Context, s *scope.Scope, cfg *config.Minion, log *slog.Logger) error {
	if cfg.FileClient == "local" {
		log.Warn("file_client: local applies to salt-call only; the daemon takes its pillar from the master")
	}
	h, err := newHost(ctx, s, cfg, log, true)
	if err != nil {
		return err
	}
	m := &minion{host: h}
	if err := m.startEvents(s); err != nil {
		return err
	}
	m.outbox = newOutbox(m.master, log)
	m.jobs = newJobTable(cfg.ProcessCountMax, log)
	m.env.Jobs = m.jobs
	s.Defer(m.jobs.close)
	if err := m.startLocalRequests(s); err != nil {
		return err
	}
	s.Go("link to the master", m.stayConnected)
	return nil
}
