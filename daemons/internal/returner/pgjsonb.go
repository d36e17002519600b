package returner

import (
	"context"
	_ "embed" // for the tables
	"errors"
	"math"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/pg"
	"github.com/brine/brine/framing/value"
)

//go:embed pgjsonb.sql
var saltTables string

// pgjsonb writes the tables of Salt's returner of that name.
type pgjsonb struct{ db *pg.DB }

func openTables(cfg *config.MasterEventReturn) (pgjsonb, error) {
	query := url.Values{"pool_max_conns": {"2"}}
	for name, text := range map[string]string{
		"host": cfg.PGHost, "port": cfg.PGPort, "user": cfg.PGUser, "password": cfg.PGPass, "dbname": cfg.PGDatabase,
		"sslmode": cfg.PGSSLMode, "sslcert": cfg.PGSSLCert, "sslkey": cfg.PGSSLKey, "sslrootcert": cfg.PGSSLRootCert,
	} {
		if text != "" {
			query.Set(name, text)
		}
	}
	db, err := pg.New("postgres:///?" + strings.ReplaceAll(query.Encode(), "+", "%20"))
	return pgjsonb{db}, err
}

// Close implements io.Closer.
func (p pgjsonb) Close() error {
	p.db.Close()
	return nil
}

// write sends the statements that add gives for each record, as one transaction.
// It makes the tables only if one is missing, so its role need not be allowed to.
func (p pgjsonb) write(ctx context.Context, records []*value.Map, add func(b *pgx.Batch, tag string, data any)) (int, error) {
	err := p.db.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		send := func() error {
			var batch pgx.Batch
			for _, record := range records {
				add(&batch, record.Text("tag"), record.Get("data"))
			}
			return conn.SendBatch(ctx, &batch).Close()
		}
		err := send()
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == "42P01" {
			if _, err = conn.Exec(ctx, saltTables); err == nil {
				err = send()
			}
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(records), nil
}

// storable replaces what PostgreSQL has no form for in text or JSON, so that one
// record cannot fail those beside it.
func storable(v any) any {
	switch v := v.(type) {
	case string:
		return strings.ToValidUTF8(strings.ReplaceAll(v, "\x00", "\ufffd"), "\ufffd")
	case []byte:
		return storable(string(v))
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return value.Str(v)
		}
	case *value.Map:
		m := value.MakeMap(v.Len())
		for key, item := range v.All() {
			m.Set(value.Str(storable(key)), storable(item))
		}
		return m
	}
	if items, ok := value.Items(v); ok {
		list := value.NewList()
		for _, item := range items {
			list.Append(storable(item))
		}
		return list
	}
	return v
}

func jsonb(v any) string {
	text, err := toJSON(storable(v))
	if err != nil {
		text, _ = toJSON(err.Error())
	}
	return string(text)
}

type eventTable struct {
	pgjsonb
	masterID string
}

func newEventTable(cfg *config.MasterEventReturn, masterID string) (Returner, error) {
	p, err := openTables(cfg)
	if err != nil {
		return nil, err
	}
	return eventTable{p, masterID}, nil
}

func (t eventTable) Return(ctx context.Context, records []*value.Map) (int, error) {
	return t.write(ctx, records, func(b *pgx.Batch, tag string, data any) {
		b.Queue(`INSERT INTO salt_events (tag, data, master_id, alter_time) VALUES (left($1, 255), $2::text::jsonb, left($3, 255), now())`,
			storable(tag), jsonb(data), t.masterID)
	})
}

// The tags of the records for JobTables. Both have jid, and the job as load. A
// return also has id, and all that the minion sent as return.
const (
	JobRecord    = "job"
	ReturnRecord = "return"
)

// JobTables is a Returner for the tables jids and salt_returns. It must be closed.
type JobTables struct{ pgjsonb }

// NewJobTables does not connect.
func NewJobTables(cfg *config.MasterEventReturn) (JobTables, error) {
	p, err := openTables(cfg)
	return JobTables{p}, err
}

// Return implements Returner.
func (t JobTables) Return(ctx context.Context, records []*value.Map) (int, error) {
	return t.write(ctx, records, func(b *pgx.Batch, tag string, data any) {
		record, _ := data.(*value.Map)
		const addJob = `INSERT INTO jids (jid, load) VALUES ($1, $2::text::jsonb) ON CONFLICT (jid) DO `
		jid, ret := storable(record.Text("jid")), record.Map("return")
		if tag == JobRecord { // in a cluster, another master may have written a return first
			b.Queue(addJob+`UPDATE SET load = excluded.load`, jid, jsonb(record.Get("load")))
			return
		}
		b.Queue(addJob+`NOTHING`, jid, jsonb(record.Get("load")))
		b.Queue(`INSERT INTO salt_returns (fun, jid, return, id, success, full_ret, alter_time)
			VALUES (left($1, 50), $2, $3::text::jsonb, left($4, 255), $5, $6::text::jsonb, now())`,
			storable(value.Str(ret.Get("fun"))), jid, jsonb(ret.Get("return")), storable(record.Text("id")), map[bool]string{true: "true", false: "false"}[ret.Bool("success")], jsonb(ret))
	})
}

// Expire deletes the returns and events from before a time, and the jobs that are then left without a return.
func (t JobTables) Expire(ctx context.Context, before time.Time) error {
	for _, sql := range []string{
		`WITH old AS (DELETE FROM salt_returns WHERE ctid = ANY (ARRAY(SELECT ctid FROM salt_returns WHERE alter_time < $1 LIMIT 10000)) RETURNING jid),
			jobs AS (DELETE FROM jids WHERE jid IN (SELECT jid FROM old) AND NOT EXISTS (SELECT FROM salt_returns r WHERE r.jid = jids.jid AND alter_time >= $1))
			SELECT FROM old`,
		// A job that got no return has no time but its id.
		`DELETE FROM jids WHERE jid ~ '^[0-9]{20}' AND jid < to_char($1::timestamptz AT TIME ZONE 'UTC', 'YYYYMMDDHH24MISS')
			AND NOT EXISTS (SELECT FROM salt_returns r WHERE r.jid = jids.jid)`,
		`DELETE FROM salt_events WHERE ctid = ANY (ARRAY(SELECT ctid FROM salt_events WHERE alter_time < $1 LIMIT 10000))`,
	} {
		for n := 1; n > 0; {
			var err error
			n, err = t.db.Exec(ctx, sql, before)
			if refusal, ok := errors.AsType[*pgconn.PgError](err); err != nil && (!ok || refusal.Code != "42P01") {
				return err
			}
		}
	}
	return nil
}
