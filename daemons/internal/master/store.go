package master

import (
	"context"
	"errors"
	"time"

	"github.com/brine/brine/daemons/internal/cluster"
	"github.com/brine/brine/daemons/internal/pg"
	"github.com/brine/brine/daemons/internal/roster"
)

// verifyTime bounds how long a large store delays the start.
const verifyTime = 5 * time.Second

func (m *master) verifyStore(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, verifyTime)
	defer cancel()
	err := roster.Verify(limited, m.cfg)
	if err == nil || limited.Err() == nil {
		return err
	}
	if ctx.Err() == nil {
		m.log.Warn("The store is too large to check at the start; damage in it will be reported when it is met", "limit", verifyTime)
	}
	return ctx.Err()
}

func (m *master) startStore(ctx context.Context) (err error) {
	if !m.cfg.Clustered() {
		if err := m.verifyStore(ctx); err != nil {
			return err
		}
	}
	err = cluster.Patiently(ctx, func() (err error) {
		if m.roster, err = roster.Open(ctx, m.cfg); errors.Is(err, pg.ErrAway) {
			m.log.Error("Waiting for the database", "error", err)
		}
		return err
	})
	if err != nil {
		return err
	}
	m.store, m.cluster = m.roster.Store, m.roster.Cluster
	m.scope.DeferErr(m.store.Close)
	interval := m.cfg.LoopInterval
	if keep := m.cfg.KeepJobsSeconds; keep > 0 {
		interval = min(interval, max(keep, time.Second))
	}
	m.everyOnOne("expiry", interval, m.expire)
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
