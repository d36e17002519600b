package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/brine/brine/daemons/internal/pg"
)

type postgresStore struct{ db *pg.DB }

// NewPostgres returns the store in a cluster's database, which its Close closes.
// A write that fails with [pg.ErrAway] may have been made.
func NewPostgres(db *pg.DB) Store { return postgresStore{db} }

func (s postgresStore) Close() error {
	s.db.Close()
	return nil
}

func closedStore(err error) error {
	if errors.Is(err, pg.ErrClosed) {
		return ErrClosed
	}
	return err
}

func (s postgresStore) exec(ctx context.Context, sql string, args ...any) (int, error) {
	n, err := s.db.Exec(ctx, sql, args...)
	return n, closedStore(err)
}

// deleteAll repeats a statement that deletes a batch, until it finds nothing.
func (s postgresStore) deleteAll(ctx context.Context, sql string, args ...any) (int, error) {
	for total := 0; ; {
		n, err := s.exec(ctx, sql, args...)
		if total += n; err != nil || n == 0 {
			return total, err
		}
	}
}

func only[T any](ctx context.Context, s postgresStore, sql string, args ...any) (row T, err error) {
	found, err := pg.Rows[T](ctx, s.db, sql, args...)
	if err != nil {
		return row, closedStore(err)
	} else if len(found) == 0 {
		return row, ErrNotFound
	}
	return found[0], nil
}

// A listing is a query that is read a page at a time.
type listing struct {
	columns, from, order string
	large                string // the column whose size ends a page
}

// list yields the rows of l. Its arguments come from the last row so far, or from nil.
func list[T any](ctx context.Context, s postgresStore, l listing, after func(last *T) []any) iter.Seq2[T, error] {
	sql := fmt.Sprintf(`SELECT %[1]s FROM (
			SELECT *, sum(octet_length(%[2]s)) OVER (ORDER BY %[3]s) - octet_length(%[2]s) AS before
			FROM (SELECT * FROM %[4]s ORDER BY %[3]s LIMIT %[5]d) page
		) sized WHERE before < %[6]d ORDER BY %[3]s`, l.columns, l.large, l.order, l.from, maxPage, maxPageBytes)
	return func(yield func(T, error) bool) {
		for args := after(nil); ; {
			found, err := pg.Rows[T](ctx, s.db, sql, args...)
			if err != nil {
				yield(*new(T), closedStore(err))
			}
			for _, row := range found {
				if !yield(row, nil) {
					return
				}
			}
			if len(found) == 0 {
				return
			}
			args = after(&found[len(found)-1])
		}
	}
}

// A keyed is any row of a key, a time and a packed value.
type keyed struct {
	Key    []byte
	Micros int64
	Packed []byte
}

func (r keyed) entry() (Entry, error) {
	return Entry{ID: string(r.Key), Packed: r.Packed, Updated: time.UnixMicro(r.Micros)}, nil
}

// listKeyed lists the rows whose first argument is scope, and whose second is the last key.
func (s postgresStore) listKeyed(ctx context.Context, l listing, scope string) iter.Seq2[Entry, error] {
	return decoded(list(ctx, s, l, func(last *keyed) []any {
		if last == nil {
			return []any{[]byte(scope), []byte{}}
		}
		return []any{[]byte(scope), last.Key}
	}), keyed.entry)
}
