package master

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/fileserver"
	"github.com/brine/brine/daemons/internal/roster"
)

// firstFetchWait is how long the start waits for remotes that were never fetched.
const firstFetchWait = 5 * time.Second

type fileState struct {
	files *fileserver.Server
}

func (m *master) startFiles(ctx context.Context) (err error) {
	if m.files, err = fileserver.New(&m.cfg.Common, &m.cfg.FileServer, roster.StateDir(m.cfg), m.log); err != nil {
		return fmt.Errorf("file server: %w", err)
	}
	workers := m.newPool("files", m.cfg.WorkerThreads)
	for name, command := range m.files.Commands() {
		m.sealed[name] = channel.Route{Pool: workers, Unproven: true, Handle: func(ctx context.Context, req *channel.Request) (any, error) {
			return command(ctx, req.Load)
		}}
	}
	m.sealed["_serve_file"] = channel.Route{Pool: workers, Unproven: true, Handle: func(ctx context.Context, req *channel.Request) (any, error) {
		return m.files.ServeFile(ctx, req.Load, req.Buffer)
	}}
	m.sealed["_file_recv"] = channel.Route{Pool: workers, Handle: func(_ context.Context, req *channel.Request) (any, error) {
		err := m.files.Receive(req.ID, req.Load)
		if err != nil {
			m.log.Warn("Refused a minion's file", "id", req.ID, "error", err)
		}
		return err == nil, nil
	}}
	if m.files.Roots != nil && m.cfg.FileserverEvents {
		m.watchRoots(ctx)
	}
	if m.files.Git != nil {
		m.startGitFS(ctx)
	}
	return nil
}

func (m *master) watchRoots(ctx context.Context) {
	last, _ := m.files.Roots.Survey(ctx) // a failure recurs below, where it is logged
	m.every("file roots", m.cfg.RootsUpdateInterval, func(ctx context.Context) error {
		survey, err := m.files.Roots.Survey(ctx)
		if err == nil {
			m.fire("salt/fileserver/roots/update", survey.Event(last))
			last = survey
		}
		return err
	})
}

func (m *master) startGitFS(ctx context.Context) {
	git := m.files.Git
	if err := git.Sweep(); err != nil {
		m.log.Error("Cannot remove the mirror of a former gitfs remote", "error", err)
	}
	waiting, cancel := context.WithTimeout(ctx, firstFetchWait)
	defer cancel()
	// Rounds of different intervals report at once.
	var reporting sync.Mutex
	var reported []string
	reportFaults := func(ctx context.Context) {
		reporting.Lock()
		defer reporting.Unlock()
		faults := git.Faults(ctx)
		for _, fault := range faults {
			if !slices.Contains(reported, fault) {
				m.log.Warn("The " + fault) // in the message, so that the limit on repeats hides none
			}
		}
		reported = faults
	}
	m.scope.Go("gitfs", func(ctx context.Context) error {
		git.Run(ctx, func(changed bool, err error) {
			if err != nil {
				m.log.Error("Cannot update gitfs; the last good fetch is served, if there was one", "error", err)
			}
			reportFaults(ctx)
			if m.cfg.FileserverEvents {
				m.fire(fileserver.GitUpdateTag, fileserver.GitUpdateEvent(changed))
			}
			if err != nil || git.Fetched() {
				cancel()
			}
		})
		return nil
	})
	if !git.Fetched() {
		<-waiting.Done()
	}
}
