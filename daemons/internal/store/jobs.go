package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// expiryBatch is the most rows of a table that one write deletes.
const expiryBatch = 256

// A jobRow is a job that is still packed.
type jobRow struct {
	seq, stored    int64
	jid, publisher string
	minions, load  []byte
}

func encodeJob(job Job) (r jobRow, err error) {
	r = jobRow{jid: job.JID, publisher: job.Publisher}
	if r.minions, err = pack.Encode(job.Minions); err == nil {
		r.load, err = pack.Encode(cmp.Or(job.Load, value.NewMap()))
	}
	if err != nil {
		return r, fmt.Errorf("cannot store job %q: %w", job.JID, err)
	}
	return r, nil
}

func (r jobRow) insert(t tx) error {
	n, err := t.exec(`INSERT INTO jobs (jid, stored, publisher, minions, load) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		r.jid, time.Now().UnixMicro(), r.publisher, r.minions, r.load)
	if err == nil && n == 0 {
		return refusal{fmt.Errorf("%w: %q", ErrExists, r.jid)}
	}
	return err
}

const selectJobs = `SELECT seq, jid, stored, publisher, minions, load FROM jobs `

func scanJob(rows *sql.Rows) (r jobRow, size int, err error) {
	err = rows.Scan(&r.seq, &r.jid, &r.stored, &r.publisher, &r.minions, &r.load)
	return r, len(r.minions) + len(r.load), err
}

func (r jobRow) decode() (Job, error) {
	minions, err := pack.Decode(r.minions, storedLimits)
	if err != nil {
		return Job{}, err
	}
	job := Job{JID: r.jid, Publisher: r.publisher, Stored: time.UnixMicro(r.stored)}
	items, _ := value.Items(minions)
	for _, id := range items {
		job.Minions = append(job.Minions, value.Str(id))
	}
	job.Load, err = decodeLoad(r.load)
	return job, err
}

func (s *sqliteStore) decodeJob(r jobRow) (Job, error) {
	job, err := r.decode()
	return job, s.damagedJob(r.jid, err)
}

func (s *sqliteStore) SaveJob(ctx context.Context, job Job) error {
	if err := checkKey("job ID", job.JID); err != nil {
		return err
	}
	r, err := encodeJob(job)
	if err != nil {
		return err
	}
	return s.write(ctx, len(r.minions)+len(r.load), r.insert)
}

func (s *sqliteStore) Job(ctx context.Context, jid string) (Job, error) {
	r, err := one(ctx, s, scanJob, selectJobs+`WHERE jid = ?`, jid)
	if err != nil {
		return Job{}, err
	}
	return s.decodeJob(r)
}

func (s *sqliteStore) Jobs(ctx context.Context, order Order) iter.Seq2[Job, error] {
	query, start := selectJobs+`WHERE seq > ? ORDER BY seq`, int64(0)
	if order == NewestFirst {
		query, start = selectJobs+`WHERE seq < ? ORDER BY seq DESC`, math.MaxInt64
	}
	return decoded(each(ctx, s, scanJob, query, func(last *jobRow) []any {
		if last == nil {
			return []any{start}
		}
		return []any{last.seq}
	}), s.decodeJob)
}

func encodeReturn(ret Return) ([]byte, error) {
	if err := cmp.Or(checkKey("job ID", ret.JID), checkKey("minion ID", ret.Minion)); err != nil {
		return nil, err
	}
	load, err := pack.Encode(cmp.Or(ret.Load, value.NewMap()))
	if err != nil {
		return nil, fmt.Errorf("cannot store the return of %q for job %q: %w", ret.Minion, ret.JID, err)
	}
	return load, nil
}

// JobOf returns the job that is stored for a return that has none.
func JobOf(ret Return) Job {
	load := value.NewMap("jid", ret.JID, "tgt", ret.Minion, "tgt_type", "glob", "arg", value.NewList(ret.Load.List("fun_args")...))
	load.Update(ret.Load)
	load.Delete("return")
	return Job{JID: ret.JID, Load: load, Minions: []string{ret.Minion}}
}

func (s *sqliteStore) SaveReturn(ctx context.Context, ret Return) (bool, error) {
	load, err := encodeReturn(ret)
	if err != nil {
		return false, err
	}
	var added int
	err = s.write(ctx, len(load), func(t tx) (err error) {
		if err := s.checkRoom(t, len(load)); err != nil {
			return err
		}
		if err = ensureJob(t, ret); err == nil {
			added, err = t.exec(`INSERT INTO returns (jid, minion, stored, load) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`,
				ret.JID, ret.Minion, time.Now().UnixMicro(), load)
		}
		return err
	})
	return err == nil && added > 0, err
}

// ensureJob gives every return a job, by which it is listed and expires.
func ensureJob(t tx, ret Return) error {
	var known bool
	if err := t.row(`SELECT EXISTS (SELECT 1 FROM jobs WHERE jid = ?)`, ret.JID).Scan(&known); err != nil || known {
		return err
	}
	r, err := encodeJob(JobOf(ret))
	if err != nil {
		return refusal{err}
	}
	return r.insert(t)
}

func (s *sqliteStore) Return(ctx context.Context, jid, minion string) (Return, error) {
	e, err := one(ctx, s, scanEntry, `SELECT minion, stored, load FROM returns WHERE jid = ? AND minion = ?`, jid, minion)
	if err != nil {
		return Return{}, err
	}
	load, err := s.decodeLoad(jid, e.Packed)
	return Return{JID: jid, Minion: minion, Load: load, Stored: e.Updated}, err
}

func (s *sqliteStore) Returns(ctx context.Context, jid string) iter.Seq2[Return, error] {
	const query = `SELECT minion, stored, load FROM returns WHERE jid = ? AND minion > ? ORDER BY minion`
	return decoded(each(ctx, s, scanEntry, query, afterEntry(jid)), func(e Entry) (Return, error) {
		load, err := s.decodeLoad(jid, e.Packed)
		return Return{JID: jid, Minion: e.ID, Load: load, Stored: e.Updated}, err
	})
}

// A job goes only after its returns, so an expiry that is cut short leaves no
// return that a later one would miss.
const (
	oldestJobs    = `SELECT jid FROM jobs WHERE stored < ?1 ORDER BY stored LIMIT ?2`
	expireReturns = `DELETE FROM returns WHERE rowid IN (SELECT rowid FROM returns WHERE jid IN (` + oldestJobs + `) LIMIT ?2)`
	expireJobs    = `DELETE FROM jobs WHERE jid IN (` + oldestJobs + `) AND NOT EXISTS (SELECT 1 FROM returns WHERE returns.jid = jobs.jid)`
)

func (s *sqliteStore) ExpireJobs(ctx context.Context, before time.Time) (int, error) {
	for total := 0; ; {
		var returns, jobs int
		err := s.write(ctx, 0, func(t tx) (err error) {
			if returns, err = t.exec(expireReturns, before.UnixMicro(), expiryBatch); err == nil {
				jobs, err = t.exec(expireJobs, before.UnixMicro(), expiryBatch)
			}
			return err
		})
		if err != nil || returns+jobs == 0 {
			return total, err
		}
		total += jobs
	}
}
