// Package minion is salt-minion, which runs the jobs that its masters publish,
// and the part of it that salt-call uses.
//
// A job comes on a line, runs in the job table, and leaves through the outbox.
// The journal has it on disk all the while.
package minion

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/daemons/internal/footprint"
	"github.com/brine/brine/daemons/internal/minion/journal"
	"github.com/brine/brine/daemons/internal/monitor"
	"github.com/brine/brine/daemons/internal/scope"
)

type minion struct {
	*host
	events  *event.Server
	jobs    *jobTable
	journal *journal.Journal
	outbox  *outbox
	agenda  *agenda
	chores  map[*line]chan func(context.Context)

	// ready is closed once a master has given a pillar, or at once if none is to be used.
	ready       chan struct{}
	becomeReady func()
}

// Run serves until ctx ends or every master has been given up, and returns once
// everything that it started has ended.
func Run(ctx context.Context, cfg *config.Minion, log *slog.Logger) error {
	s := scope.New(ctx)
	_, err := start(ctx, s, cfg, log)
	if err == nil {
		s.Wait()
	}
	return errors.Join(err, s.Close())
}

func start(ctx context.Context, s *scope.Scope, cfg *config.Minion, log *slog.Logger) (*minion, error) {
	masters := asConfigured
	if cfg.Masterless() {
		masters = noMaster
	} else if cfg.FileClient == "local" {
		log.Warn("file_client: local applies to salt-call only; the daemon takes its pillar from the master, unless master_type is disable")
	}
	cfg.Opts.Set("__cli", "salt-minion") // formulas ask which program renders them
	watcher, err := monitor.Start(ctx, s, "minion", cfg.Monitoring, log)
	if err != nil {
		return nil, err
	}
	h, err := newHost(ctx, s, cfg, log, masters)
	if err != nil {
		return nil, err
	}
	h.newPillar = make(signal, 1)
	m := &minion{host: h, ready: make(chan struct{})}
	m.becomeReady = sync.OnceFunc(func() {
		footprint.ShedAgain() // listing the functions has read a little of every module
		close(m.ready)
	})
	if err := m.startEvents(s); err != nil {
		return nil, err
	}
	m.startChores(s)
	m.startJobs(s)
	m.startAgenda(s)
	if err := m.startLocalRequests(s); err != nil {
		return nil, err
	}
	s.Go("startup_states", m.applyStartupStates)
	if masters == noMaster {
		m.becomeReady()
		s.Go("mine", func(ctx context.Context) error {
			m.keepMine(ctx, m.mainLine())
			return nil
		})
	} else {
		s.Go("link to the master", m.stayConnected)
	}
	m.reportReady(watcher)
	daemon.Serving(ctx, s, log, m.probe)
	return m, nil
}

func journalDir(cfg *config.Minion) string { return filepath.Join(cfg.CacheDir, "brine", "returns") }

func (m *minion) startJobs(s *scope.Scope) {
	m.journal = journal.Open(journalDir(m.cfg), m.log)
	s.Defer(m.journal.Close)
	m.outbox = newOutbox(m.cfg, m.log, m.lines)
	s.Defer(m.outbox.close)
	m.outbox.restore(m.journal, m.lineFor)
	m.jobs = newJobTable(m.cfg.ProcessCountMax, m.log)
	s.Defer(m.jobs.close)
	m.env.Jobs, m.env.HeldJob = allJobs{m.jobs, m.outbox}, m.outbox.find
}

// allJobs implements modules.Jobs. A job whose result is held is not running,
// but can be killed by its jid.
type allJobs struct {
	*jobTable
	outbox *outbox
}

func (a allJobs) Kill(jid string) bool { return a.jobTable.Kill(jid) || a.outbox.kill(jid) }
