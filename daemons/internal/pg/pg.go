// Package pg is the connection to the PostgreSQL that a cluster shares, and its schema.
package pg

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// maxConnections is a pool's, unless the address has pool_max_conns.
	maxConnections = 12
	connectTimeout = 5 * time.Second
	// Timeout bounds one call, with its wait for a connection.
	Timeout = 30 * time.Second
)

// Errors that callers can match with errors.Is.
var (
	ErrAway   = errors.New("the database cannot be reached")
	ErrClosed = errors.New("the connection to the database has been closed")
)

// DB is a pool of connections, which are made when needed. It is safe for concurrent use.
type DB struct {
	pool   *pgxpool.Pool
	closed atomic.Bool
}

// New returns a pool for an address, without connecting. The caller must Close it.
func New(address string) (*DB, error) {
	cfg, err := pgxpool.ParseConfig(address)
	// An error may quote the address, and so the password. One with a bare @ or / spills into the host or the name.
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, path
	} else if err != nil || strings.Contains(cfg.ConnConfig.Host+cfg.ConnConfig.Database, "@") {
		return nil, errors.New("the database's address is malformed; write postgres://USER:PASSWORD@HOST/NAME?PARAMETER=VALUE, with %XX for punctuation in the password")
	}
	if !strings.Contains(address, "pool_max_conns") {
		cfg.MaxConns = maxConnections
	}
	if cfg.ConnConfig.ConnectTimeout == 0 {
		cfg.ConnConfig.ConnectTimeout = connectTimeout
	}
	cfg.MaxConnIdleTime, cfg.PingTimeout = time.Minute, connectTimeout
	params := cfg.ConnConfig.RuntimeParams
	// The first keeps a frozen master from holding a row's lock against the others.
	params["idle_in_transaction_session_timeout"], params["default_transaction_isolation"] = "10s", "read committed"
	if params["application_name"] == "" {
		params["application_name"] = "brine"
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), cfg)
	return &DB{pool: pool}, err
}

// Open is New for a cluster's database, whose tables it makes if need be.
func Open(ctx context.Context, address string) (*DB, error) {
	db, err := New(address)
	if err != nil {
		return nil, err
	}
	if err := db.Do(ctx, prepare); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// Close waits for the calls in progress.
func (db *DB) Close() {
	db.closed.Store(true)
	db.pool.Close()
}

// Reset drops the pool's connections, which have died with another.
func (db *DB) Reset() { db.pool.Reset() }

// Do lends work a connection. Once that has begun, it goes on even if ctx ends,
// so that the caller learns what became of a write. After ErrAway nobody can tell.
func (db *DB) Do(ctx context.Context, work func(context.Context, *pgx.Conn) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	conn, err := db.pool.Acquire(waiting)
	switch {
	case err == nil:
	case db.closed.Load():
		return ErrClosed
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		return Explain(err)
	}
	defer conn.Release()
	working, cancel := context.WithTimeout(context.WithoutCancel(ctx), Timeout)
	defer cancel()
	return Explain(work(working, conn.Conn()))
}

// Exec runs one statement, and returns how many rows it changed.
func (db *DB) Exec(ctx context.Context, sql string, args ...any) (n int, err error) {
	err = db.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		tag, err := conn.Exec(ctx, sql, args...)
		n = int(tag.RowsAffected())
		return err
	})
	return n, err
}

// Rows runs a query, whose columns are the exported fields of T in order.
func Rows[T any](ctx context.Context, db *DB, sql string, args ...any) (found []T, err error) {
	err = db.Do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, sql, args...) // rows has the error
		found, err = pgx.CollectRows(rows, pgx.RowToStructByPos[T])
		return err
	})
	return found, err
}

// Connect returns a connection outside the pool, for the caller to close.
func (db *DB) Connect(ctx context.Context, params map[string]string) (*pgx.Conn, error) {
	cfg := db.pool.Config().ConnConfig
	for name, text := range params {
		cfg.RuntimeParams[name] = text
	}
	conn, err := pgx.ConnectConfig(ctx, cfg)
	return conn, Explain(err)
}

// Explain marks with ErrAway an error that waiting may cure.
func Explain(err error) error {
	var away bool
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// The connection, a start or stop, too many clients, and a standby.
		code := refusal.Code
		away = strings.HasPrefix(code, "08") || strings.HasPrefix(code, "57P") || code == "53300" || code == "25006"
	} else if err != nil {
		_, dialing := errors.AsType[*pgconn.ConnectError](err)
		_, broken := errors.AsType[net.Error](err)
		away = dialing || broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
	}
	if away && !errors.Is(err, ErrAway) {
		return fmt.Errorf("%w: %w", ErrAway, err)
	}
	return err
}
