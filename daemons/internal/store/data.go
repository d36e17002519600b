package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/brine/brine/framing/pack"
)

// SQLite overwrites a row of unchanged size in place, and logs only the pages
// that differ, so putting the same value again writes little but its time.
const (
	putData = `INSERT INTO data (bank, minion, updated, value) VALUES (?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET updated = excluded.updated, value = excluded.value`
	deleteData = `DELETE FROM data WHERE bank = ? AND minion = ?`
)

func checkBank(bank string) error {
	if bank != Grains && bank != Pillar && bank != Mine && bank != Preserved && bank != Synced && bank != PillarView {
		return fmt.Errorf("unknown bank %.50q: the banks are grains, pillar and mine", bank)
	}
	return nil
}

func checkPacked(packed pack.Raw) error {
	if err := pack.Check(packed, pack.Limits{}); err != nil {
		return fmt.Errorf("cannot store the value: %w", err)
	}
	return nil
}

// scanEntry reads any row of a key, a time and a packed value.
func scanEntry(rows *sql.Rows) (e Entry, size int, err error) {
	var micros int64
	err = rows.Scan(&e.ID, &micros, (*ownedBlob)(&e.Packed))
	e.Updated = time.UnixMicro(micros)
	return e, len(e.Packed), err
}

// An ownedBlob is scanned without a second copy: this driver allocates each
// blob anew and does not keep it.
type ownedBlob []byte

func (b *ownedBlob) Scan(src any) error {
	*b, _ = src.([]byte)
	return nil
}

// afterEntry continues a query whose arguments are a scope and a minion ID.
func afterEntry(scope string) func(*Entry) []any {
	return func(last *Entry) []any {
		if last == nil {
			return []any{scope, ""}
		}
		return []any{scope, last.ID}
	}
}

func (s *sqliteStore) PutData(ctx context.Context, bank, id string, packed pack.Raw, updated time.Time) error {
	if err := cmp.Or(checkBank(bank), checkKey("minion ID", id), checkPacked(packed)); err != nil {
		return err
	}
	_, err := s.exec(ctx, len(packed), putData, bank, id, updated.UnixMicro(), []byte(packed))
	return err
}

func (s *sqliteStore) Data(ctx context.Context, bank, id string) (pack.Raw, time.Time, error) {
	if err := checkBank(bank); err != nil {
		return nil, time.Time{}, err
	}
	e, err := one(ctx, s, scanEntry, `SELECT minion, updated, value FROM data WHERE bank = ? AND minion = ?`, bank, id)
	return e.Packed, e.Updated, err
}

func (s *sqliteStore) UpdateData(ctx context.Context, bank, id string, updated time.Time, change func(pack.Raw) (pack.Raw, error)) error {
	if err := cmp.Or(checkBank(bank), checkKey("minion ID", id)); err != nil {
		return err
	}
	return s.write(ctx, 0, func(t tx) error {
		var old []byte
		err := t.row(`SELECT value FROM data WHERE bank = ? AND minion = ?`, bank, id).Scan(&old)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		packed, err := applyChange(change, old)
		switch {
		case err != nil:
			return refusal{err}
		case packed == nil:
			_, err = t.exec(deleteData, bank, id)
		default:
			_, err = t.exec(putData, bank, id, updated.UnixMicro(), []byte(packed))
		}
		return err
	})
}

// applyChange runs on the writer's goroutine, where no caller could recover.
func applyChange(change func(pack.Raw) (pack.Raw, error), old pack.Raw) (packed pack.Raw, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic while changing minion data: %v", r)
		}
	}()
	if packed, err = change(old); err == nil && packed != nil {
		err = checkPacked(packed)
	}
	return packed, err
}

func (s *sqliteStore) EachData(ctx context.Context, bank string) iter.Seq2[Entry, error] {
	return s.eachInBank(ctx, bank, `SELECT minion, updated, value FROM data WHERE bank = ? AND minion > ? ORDER BY minion`)
}

func (s *sqliteStore) DataIDs(ctx context.Context, bank string) iter.Seq2[string, error] {
	entries := s.eachInBank(ctx, bank, `SELECT minion, 0, NULL FROM data WHERE bank = ? AND minion > ? ORDER BY minion`)
	return decoded(entries, func(e Entry) (string, error) { return e.ID, nil })
}

func (s *sqliteStore) eachInBank(ctx context.Context, bank, query string) iter.Seq2[Entry, error] {
	if err := checkBank(bank); err != nil {
		return func(yield func(Entry, error) bool) { yield(Entry{}, err) }
	}
	return each(ctx, s, scanEntry, query, afterEntry(bank))
}

func (s *sqliteStore) DeleteData(ctx context.Context, bank, id string) error {
	if err := checkBank(bank); err != nil {
		return err
	}
	_, err := s.exec(ctx, 0, deleteData, bank, id)
	return err
}

func (s *sqliteStore) DeleteMinion(ctx context.Context, id string) error {
	_, err := s.exec(ctx, 0, `DELETE FROM data WHERE bank IN (?, ?, ?, ?) AND minion = ?`, Grains, Pillar, Mine, PillarView, id)
	return err
}
