package load

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"time"

	_ "github.com/mattn/go-sqlite3" // the driver of the master's store

	"github.com/brine/brine/conformance/fleet"
)

// Tokens are expired tokens in a master's store. They are written to its files,
// since a million logins would take longer than the rest of the soak.
type Tokens interface {
	// Expose lets the master see them, if it cannot yet.
	Expose() error
	// Left counts those that are still stored.
	Left(context.Context) (int, error)
	Close()
}

// PlantTokens copies the one token in a stopped master's store n times, each
// with a name of its own and an expiry in the past. Follow it with Close.
func PlantTokens(ctx context.Context, m *fleet.Master, n int) (Tokens, error) {
	if m.Impl().IsPython() {
		return plantTokenFiles(ctx, m, n)
	}
	return plantTokenRows(ctx, m, n)
}

// tokenRows are in Brine's database.
type tokenRows struct {
	db     *sql.DB
	expiry int64 // of the last
}

func plantTokenRows(ctx context.Context, m *fleet.Master, n int) (Tokens, error) {
	db, err := sql.Open("sqlite3", "file:"+filepath.Join(m.CacheDir, "brine", "store.db")+"?mode=rw&_cache_size=-400000&_sync=0")
	if err != nil {
		return nil, err
	}
	db.SetMaxIdleConns(0) // lets go of the cache, and leaves the master no log to read
	t := &tokenRows{db, time.Now().UnixMicro()}
	_, err = db.ExecContext(ctx, `WITH RECURSIVE series(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM series WHERE i < ?1)
		INSERT INTO tokens (hash, expires, value)
		SELECT lower(hex(randomblob(32))), ?2 - ?1 + i, (SELECT value FROM tokens LIMIT 1) FROM series`, n, t.expiry)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return t, nil
}

func (t *tokenRows) Expose() error { return nil }

func (t *tokenRows) Left(ctx context.Context) (n int, err error) {
	err = t.db.QueryRowContext(ctx, `SELECT count(*) FROM tokens WHERE expires <= ?`, t.expiry).Scan(&n)
	return n, err
}

func (t *tokenRows) Close() { t.db.Close() }
