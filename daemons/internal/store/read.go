package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"math"

	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// A page ends at this many rows, or once it has this many bytes.
const (
	maxPage      = 256
	maxPageBytes = 1 << 20
)

// Whatever was stored must be readable again, however many values it holds.
var storedLimits = pack.Limits{MaxNodes: math.MaxInt32}

// A scanner reads the current row, and says about how many bytes it holds.
type scanner[T any] func(*sql.Rows) (row T, size int, err error)

// page returns the first rows of a query, and whether there may be more.
func page[T any](ctx context.Context, s *sqliteStore, scan scanner[T], query string, args ...any) (found []T, more bool, err error) {
	if err := s.usable(); err != nil {
		return nil, false, err
	}
	if err := ctx.Err(); err != nil {
		return nil, false, err
	}
	// A page is brief, and watching a context would cost a goroutine a query.
	rows, err := s.db.QueryContext(context.WithoutCancel(ctx), query, args...)
	if err != nil {
		return nil, false, s.explain(err)
	}
	defer rows.Close()
	for total := 0; rows.Next(); {
		row, size, err := scan(rows)
		if err != nil {
			return nil, false, s.explain(err)
		}
		found, total = append(found, row), total+size
		if len(found) == maxPage || total >= maxPageBytes {
			return found, true, nil
		}
	}
	return found, false, s.explain(rows.Err())
}

// one returns the only row of a query, or ErrNotFound.
func one[T any](ctx context.Context, s *sqliteStore, scan scanner[T], query string, args ...any) (row T, err error) {
	found, _, err := page(ctx, s, scan, query, args...)
	if err != nil {
		return row, err
	}
	if len(found) == 0 {
		return row, ErrNotFound
	}
	return found[0], nil
}

// each yields the rows of a query page by page. The query continues after the
// row that its arguments name; after gives those, from nil for the first page.
func each[T any](ctx context.Context, s *sqliteStore, scan scanner[T], query string, after func(last *T) []any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for args := after(nil); ; {
			found, more, err := page(ctx, s, scan, query, args...)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, row := range found {
				if !yield(row, nil) {
					return
				}
			}
			if !more {
				return
			}
			args = after(&found[len(found)-1])
		}
	}
}

// decoded converts rows one at a time, since decoding makes them far larger.
func decoded[R, T any](rows iter.Seq2[R, error], decode func(R) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for row, err := range rows {
			var v T
			if err == nil {
				v, err = decode(row)
			}
			if !yield(v, err) || err != nil {
				return
			}
		}
	}
}

func (s *sqliteStore) decodeLoad(jid string, packed []byte) (*value.Map, error) {
	load, err := decodeLoad(packed)
	return load, s.damagedJob(jid, err)
}

func (s *sqliteStore) damagedJob(jid string, err error) error {
	if err == nil {
		return nil
	}
	return s.explain(fmt.Errorf("%w (job %q: %w)", ErrDamaged, jid, err))
}

// maxKey bounds what goes into an index.
const maxKey = 1024

// checkKey also keeps out the empty key, from after which pages start.
func checkKey(what, key string) error {
	if key == "" {
		return errors.New("cannot store an empty " + what)
	}
	if len(key) > maxKey {
		return fmt.Errorf("cannot store a %s longer than %d bytes", what, maxKey)
	}
	return nil
}
