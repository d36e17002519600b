package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// jobsExpiredAtOnce is few, since each takes its returns with it.
const jobsExpiredAtOnce = 16

const jobColumns = `seq, jid, stored, publisher, minions, load`

type postgresJob struct {
	Seq                      int64
	JID                      []byte
	Stored                   int64
	Publisher, Minions, Load []byte
}

func (r postgresJob) decode() (Job, error) {
	job, err := jobRow{r.Seq, r.Stored, string(r.JID), string(r.Publisher), r.Minions, r.Load}.decode()
	return job, unreadableJob(string(r.JID), err)
}

func unreadableJob(jid string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("job %q is damaged in the database: %w", jid, err)
}

func (s postgresStore) SaveJob(ctx context.Context, job Job) error {
	r, err := encodeJob(job)
	if err := cmp.Or(checkKey("job ID", job.JID), err); err != nil {
		return err
	}
	n, err := s.exec(ctx, `INSERT INTO brine_jobs (jid, stored, publisher, minions, load) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
		[]byte(r.jid), time.Now().UnixMicro(), []byte(r.publisher), r.minions, r.load)
	if err == nil && n == 0 {
		return fmt.Errorf("%w: %q", ErrExists, r.jid)
	}
	return err
}

func (s postgresStore) Job(ctx context.Context, jid string) (Job, error) {
	r, err := only[postgresJob](ctx, s, `SELECT `+jobColumns+` FROM brine_jobs WHERE jid = $1`, []byte(jid))
	if err != nil {
		return Job{}, err
	}
	return r.decode()
}

func (s postgresStore) Jobs(ctx context.Context, order Order) iter.Seq2[Job, error] {
	l, start := listing{jobColumns, "brine_jobs WHERE seq > $1", "seq", "load"}, int64(0)
	if order == NewestFirst {
		l.from, l.order, start = "brine_jobs WHERE seq < $1", "seq DESC", math.MaxInt64
	}
	return decoded(list(ctx, s, l, func(last *postgresJob) []any {
		if last == nil {
			return []any{start}
		}
		return []any{last.Seq}
	}), postgresJob.decode)
}

func (s postgresStore) SaveReturn(ctx context.Context, ret Return) (bool, error) {
	load, err := encodeReturn(ret)
	if err != nil {
		return false, err
	}
	for {
		// The lock makes an expiry of the job either wait, or leave it unknown.
		r, err := only[struct{ Known, Fresh bool }](ctx, s, `WITH job AS (SELECT jid FROM brine_jobs WHERE jid = $1 FOR KEY SHARE),
			added AS (INSERT INTO brine_returns SELECT jid, $2, $3, $4 FROM job ON CONFLICT DO NOTHING RETURNING 1)
			SELECT EXISTS (SELECT FROM job), EXISTS (SELECT FROM added UNION ALL SELECT FROM brine_returns WHERE jid = $1 AND minion = $2 AND stored = $3)`,
			[]byte(ret.JID), []byte(ret.Minion), cmp.Or(ret.Stored, time.Now()).UnixMicro(), load)
		if err != nil || r.Known {
			return r.Fresh, err
		}
		if err := s.SaveJob(ctx, JobOf(ret)); err != nil && !errors.Is(err, ErrExists) {
			return false, err
		}
	}
}

func returnOf(jid string, e Entry) (Return, error) {
	load, err := decodeLoad(e.Packed)
	return Return{JID: jid, Minion: e.ID, Load: load, Stored: e.Updated}, unreadableJob(jid, err)
}

func decodeLoad(packed []byte) (*value.Map, error) {
	return pack.AsMap(pack.Decode(packed, storedLimits))
}

func (s postgresStore) Return(ctx context.Context, jid, minion string) (Return, error) {
	r, err := only[keyed](ctx, s, `SELECT minion, stored, load FROM brine_returns WHERE jid = $1 AND minion = $2`, []byte(jid), []byte(minion))
	if err != nil {
		return Return{}, err
	}
	e, _ := r.entry()
	return returnOf(jid, e)
}

func (s postgresStore) Returns(ctx context.Context, jid string) iter.Seq2[Return, error] {
	l := listing{"minion, stored, load", "brine_returns WHERE jid = $1 AND minion > $2", "minion", "load"}
	return decoded(s.listKeyed(ctx, l, jid), func(e Entry) (Return, error) { return returnOf(jid, e) })
}

func (s postgresStore) ExpireJobs(ctx context.Context, before time.Time) (int, error) {
	return s.deleteAll(ctx, `DELETE FROM brine_jobs WHERE seq = ANY (ARRAY(SELECT seq FROM brine_jobs WHERE stored < $1 ORDER BY stored LIMIT $2))`,
		before.UnixMicro(), jobsExpiredAtOnce)
}
