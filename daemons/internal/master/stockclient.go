package master

import (
	"context"
	"path/filepath"
	"time"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/daemons/internal/stockclient"
)

type stockClientState struct {
	stockJobs *stockclient.Jobs
}

func (m *master) startStockClients(context.Context) error {
	hash, err := crypt.Hash(m.cfg.HashType)
	if err != nil {
		return err
	}
	m.stockJobs, err = stockclient.Open(filepath.Join(m.cfg.CacheDir, "jobs"), filepath.Join(roster.StateDir(m.cfg), "shown-jobs"), hash)
	if err != nil {
		return err
	}
	m.scope.DeferErr(m.stockJobs.Close)
	m.every("jobs shown to Python's client", 5*time.Second, func(context.Context) error { return m.stockJobs.Expire(time.Now()) })
	remove, err := stockclient.ShowMaster(m.cfg.SockDir)
	if err == nil {
		m.scope.DeferErr(remove)
	}
	return err
}

// showJobToStockClient runs before a Python client is told of its job.
func (m *master) showJobToStockClient(j *job, _ published) error {
	return m.stockJobs.Show(j.jid, time.Now())
}
