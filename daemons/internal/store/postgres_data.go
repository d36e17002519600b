package store

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"iter"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/brine/brine/daemons/internal/pg"
	"github.com/brine/brine/framing/pack"
)

const (
	upsertData = `INSERT INTO brine_data VALUES ($1, $2, $3, $4) ON CONFLICT (bank, minion) DO UPDATE SET updated = $3, value = excluded.value`
	removeData = `DELETE FROM brine_data WHERE bank = $1 AND minion = $2`
	selectData = `SELECT minion, updated, value FROM brine_data WHERE bank = $1 AND minion = $2`
)

func (s postgresStore) PutData(ctx context.Context, bank, id string, packed pack.Raw, updated time.Time) error {
	if err := cmp.Or(checkBank(bank), checkKey("minion ID", id), checkPacked(packed)); err != nil {
		return err
	}
	_, err := s.exec(ctx, upsertData, []byte(bank), []byte(id), updated.UnixMicro(), []byte(packed))
	return err
}

func (s postgresStore) Data(ctx context.Context, bank, id string) (pack.Raw, time.Time, error) {
	if err := checkBank(bank); err != nil {
		return nil, time.Time{}, err
	}
	r, err := only[keyed](ctx, s, selectData, []byte(bank), []byte(id))
	return r.Packed, time.UnixMicro(r.Micros), err
}

func (s postgresStore) UpdateData(ctx context.Context, bank, id string, updated time.Time, change func(pack.Raw) (pack.Raw, error)) error {
	if err := cmp.Or(checkBank(bank), checkKey("minion ID", id)); err != nil {
		return err
	}
	return closedStore(s.db.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			// There may be no row to lock. The advisory lock covers that, and the row's a PutData.
			if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1, $2)`, pg.LockSpace+1, int32(crc32.ChecksumIEEE([]byte(id)))); err != nil {
				return err
			}
			var old keyed
			err := tx.QueryRow(ctx, selectData+` FOR UPDATE`, []byte(bank), []byte(id)).Scan(&old.Key, &old.Micros, &old.Packed)
			if err != nil && !errors.Is(err, pgx.ErrNoRows) {
				return err
			}
			packed, err := applyChange(change, old.Packed)
			if err == nil && packed == nil {
				_, err = tx.Exec(ctx, removeData, []byte(bank), []byte(id))
			} else if err == nil {
				_, err = tx.Exec(ctx, upsertData, []byte(bank), []byte(id), updated.UnixMicro(), []byte(packed))
			}
			return err
		})
	}))
}

func (s postgresStore) listBank(ctx context.Context, bank, column string) iter.Seq2[Entry, error] {
	if err := checkBank(bank); err != nil {
		return func(yield func(Entry, error) bool) { yield(Entry{}, err) }
	}
	return s.listKeyed(ctx, listing{"minion, updated, " + column, "brine_data WHERE bank = $1 AND minion > $2", "minion", column}, bank)
}

func (s postgresStore) EachData(ctx context.Context, bank string) iter.Seq2[Entry, error] {
	return s.listBank(ctx, bank, "value")
}

func (s postgresStore) DataIDs(ctx context.Context, bank string) iter.Seq2[string, error] {
	return decoded(s.listBank(ctx, bank, "''::bytea"), func(e Entry) (string, error) { return e.ID, nil })
}

func (s postgresStore) DeleteData(ctx context.Context, bank, id string) error {
	if err := checkBank(bank); err != nil {
		return err
	}
	_, err := s.exec(ctx, removeData, []byte(bank), []byte(id))
	return err
}

func (s postgresStore) DeleteMinion(ctx context.Context, id string) error {
	_, err := s.exec(ctx, `DELETE FROM brine_data WHERE bank = ANY ($1) AND minion = $2`,
		[][]byte{[]byte(Grains), []byte(Pillar), []byte(Mine), []byte(PillarView)}, []byte(id))
	return err
}

func (s postgresStore) PutToken(ctx context.Context, hash string, packed pack.Raw, expires time.Time) error {
	if err := cmp.Or(checkKey("token hash", hash), checkPacked(packed)); err != nil {
		return err
	}
	_, err := s.exec(ctx, `INSERT INTO brine_tokens VALUES ($1, $2, $3) ON CONFLICT (hash) DO UPDATE SET expires = $2, value = $3`,
		[]byte(hash), expires.UnixMicro(), []byte(packed))
	return err
}

func (s postgresStore) Token(ctx context.Context, hash string) (pack.Raw, time.Time, error) {
	r, err := only[keyed](ctx, s, `SELECT hash, expires, value FROM brine_tokens WHERE hash = $1 AND expires > $2`, []byte(hash), time.Now().UnixMicro())
	return r.Packed, time.UnixMicro(r.Micros), err
}

func (s postgresStore) DeleteToken(ctx context.Context, hash string) error {
	_, err := s.exec(ctx, `DELETE FROM brine_tokens WHERE hash = $1`, []byte(hash))
	return err
}

func (s postgresStore) ExpireTokens(ctx context.Context, now time.Time) (int, error) {
	return s.deleteAll(ctx, `DELETE FROM brine_tokens WHERE hash = ANY (ARRAY(SELECT hash FROM brine_tokens WHERE expires <= $1 LIMIT $2))`, now.UnixMicro(), expiryBatch)
}
