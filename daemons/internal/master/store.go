package master

import (
	"context"
	"errors"
	"time"

	"github.com/brine/brine/daemons/internal/roster"
)

func (m *master) startStore(ctx context.Context) (err error) {
	if m.roster, err = roster.Open(ctx, m.cfg); err != nil {
		return err
	}
	m.store = m.roster.Store
	m.scope.DeferErr(m.store.Close)
	interval := m.cfg.LoopInterval
	if keep := m.cfg.KeepJobsSeconds; keep > 0 {
		interval = min(interval, max(keep, time.Second))
	}
	m.every("expiry", interval, m.expire)
	return nil
}

func (m *master) expire(ctx context.Context) error {
	var err error
	if keep := m.cfg.KeepJobsSeconds; keep > 0 {
		_, err = m.store.ExpireJobs(ctx, time.Now().Add(-keep))
	}
	return errors.Join(err, m.pruneMinionData(ctx))
}

func (m *master) pruneMinionData(ctx context.Context) error {
	if m.cfg.PreserveMinionCache {
		return nil
	}
	return m.roster.Prune(ctx)
}
