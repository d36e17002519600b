package master

import (
	"context"
	"time"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/returner"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// startJobCache has what the store takes copied to pgjsonb's tables, which are for others to read.
func (m *master) startJobCache(context.Context) error {
	if m.cfg.MasterJobCache != "pgjsonb" {
		return nil
	}
	tables, err := returner.NewJobTables(&m.cfg.MasterEventReturn)
	if err != nil {
		return err
	}
	m.scope.DeferErr(tables.Close)
	queue := returner.NewQueue(tables, new(config.MasterEventReturn), m.cfg.IPCWriteBuffer, m.log.With("returner", "master_job_cache"))
	m.scope.Go("master_job_cache", queue.Run)
	m.returnerLoss.dropped = append(m.returnerLoss.dropped, queue.Lost)
	m.store = copyingStore{m.store, queue}
	m.roster.Store = m.store
	if keep := m.cfg.KeepJobsSeconds; keep > 0 && !m.cfg.Opts.Bool("archive_jobs") {
		m.everyOnOne("expiry of pgjsonb's tables", m.cfg.LoopInterval, func(ctx context.Context) error { return tables.Expire(ctx, time.Now().Add(-keep)) })
	}
	return nil
}

type copyingStore struct {
	store.Store
	copies *returner.Queue
}

func (s copyingStore) offer(kind string, record *value.Map) {
	packed, _ := pack.Encode(record) // the store has just packed it
	s.copies.Offer(event.Packed{Tag: kind, Data: packed})
}

func (s copyingStore) SaveJob(ctx context.Context, job store.Job) error {
	err := s.Store.SaveJob(ctx, job)
	if err == nil {
		s.offer(returner.JobRecord, value.NewMap("jid", job.JID, "load", job.Load))
	}
	return err
}

func (s copyingStore) SaveReturn(ctx context.Context, ret store.Return) (bool, error) {
	fresh, err := s.Store.SaveReturn(ctx, ret)
	if fresh {
		s.offer(returner.ReturnRecord, value.NewMap("jid", ret.JID, "id", ret.Minion, "load", store.JobOf(ret).Load, "return", ret.Load))
	}
	return fresh, err
}
