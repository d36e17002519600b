package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
)

// One commit takes at most this many writes, and no more once it has this many
// bytes. As many writes again may be queued; the callers of others wait.
const (
	maxBatch      = 512
	maxBatchBytes = 4 << 20
)

// A tx runs statements on the writer's connection. They take no caller's
// context, since interrupting one would undo the whole batch.
type tx struct{ conn *sql.Conn }

// exec returns the number of rows changed.
func (t tx) exec(query string, args ...any) (int, error) {
	result, err := t.conn.ExecContext(context.Background(), query, args...)
	if err != nil {
		return 0, err
	}
	n, err := result.RowsAffected()
	return int(n), err
}

func (t tx) row(query string, args ...any) *sql.Row {
	return t.conn.QueryRowContext(context.Background(), query, args...)
}

func (t tx) atomically(work func() error) error {
	if _, err := t.exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	err := work()
	if err == nil {
		_, err = t.exec("COMMIT")
	}
	if err != nil {
		// This fails only when SQLite has already rolled back by itself.
		_, _ = t.exec("ROLLBACK")
	}
	return err
}

type write struct {
	ctx   context.Context
	size  int
	apply func(tx) error // runs again if its batch is undone
	err   error
	done  chan struct{}
}

// A refusal is an error from a write that has changed nothing, so that its
// batch need not be undone.
type refusal struct{ error }

// write has the writer call apply, and waits for the commit. Once the write is
// queued it waits even if ctx ends, so that the caller learns what became of it.
func (s *sqliteStore) write(ctx context.Context, size int, apply func(tx) error) error {
	w := &write{ctx: ctx, size: size, apply: apply, done: make(chan struct{})}
	if err := s.enqueue(w); err != nil {
		return err
	}
	<-w.done
	return w.err
}

func (s *sqliteStore) enqueue(w *write) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if err := s.usable(); err != nil {
		return err
	}
	select {
	case s.queue <- w:
		return nil
	case <-w.ctx.Done():
		return w.ctx.Err()
	}
}

// exec is a write of one statement. It returns the number of rows changed.
func (s *sqliteStore) exec(ctx context.Context, size int, query string, args ...any) (int, error) {
	var n int
	err := s.write(ctx, size, func(t tx) (err error) {
		n, err = t.exec(query, args...)
		return err
	})
	if err != nil {
		return 0, err
	}
	return n, nil
}

// writeQueued commits together whatever was queued during the previous commit.
func (s *sqliteStore) writeQueued() {
	for first := range s.queue {
		batch, size := []*write{first}, first.size
		for len(s.queue) > 0 && len(batch) < maxBatch && size < maxBatchBytes {
			w := <-s.queue
			batch, size = append(batch, w), size+w.size
		}
		s.room = roomBeside(s.path)
		s.commit(batch)
		if slices.ContainsFunc(batch, func(w *write) bool { return errors.Is(w.err, ErrFull) }) {
			// A log that has been copied back is written from its start again, and needs no more room.
			_, _ = tx{s.conn}.exec("PRAGMA wal_checkpoint(PASSIVE)") // at worst the next write fails too
		}
		for _, w := range batch {
			close(w.done)
		}
	}
}

// commit sets each write's error. A batch that fails is tried again in halves,
// until the failure is left with the writes that cause it.
func (s *sqliteStore) commit(batch []*write) {
	t, begun := tx{s.conn}, false
	err := t.atomically(func() error {
		begun = true
		for _, w := range batch {
			if w.err = w.ctx.Err(); w.err != nil {
				continue
			}
			err := w.apply(t)
			if r, ok := errors.AsType[refusal](err); ok {
				w.err = r.error
			} else if err != nil {
				return err
			}
		}
		return nil
	})
	switch {
	case err == nil:
	case begun && len(batch) > 1:
		s.commit(batch[:len(batch)/2])
		s.commit(batch[len(batch)/2:])
	default:
		for _, w := range batch {
			w.err = s.explain(err)
		}
	}
}
