package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mattn/go-sqlite3"
)

const (
	maxReaders  = 4
	busyTimeout = 30 * time.Second // the wait for another process's write
)

// The settings of every connection. FULL syncs the log at each commit; the
// cache is 2 MiB; a log that one large write has grown shrinks back to 16 MiB.
const pragmas = `
	PRAGMA synchronous = FULL;
	PRAGMA cache_size = -2048;
	PRAGMA journal_size_limit = 16777216;
	PRAGMA trusted_schema = OFF;
`

type sqliteStore struct {
	path string
	db   *sql.DB

	mu     sync.RWMutex // held to send on queue, and exclusively to close it
	closed atomic.Bool
	queue  chan *write

	// damage is the first that SQLite reported. Every later call fails with it, since
	// a write could spread it, and might not be read again.
	damage atomic.Pointer[error]

	conn   *sql.Conn // only the writer uses it
	room   room      // nor this, which it measures before each commit
	writer sync.WaitGroup
	close  func() error
}

// OpenSQLite opens the store in the file at path, creating the file and its
// folder if need be. A file that is damaged, newer or not a store is reported
// and left as it is. The caller must Close the store.
func OpenSQLite(ctx context.Context, path string) (Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s := &sqliteStore{path: path, queue: make(chan *write, maxBatch)}
	if err = prepareFile(path); err == nil && hasLog(path) {
		err = inspect(ctx, path, false)
	}
	if err != nil {
		return nil, s.explain(err)
	}
	s.db = connect(path, "rw")
	s.db.SetMaxOpenConns(1 + maxReaders)
	s.db.SetMaxIdleConns(1 + maxReaders)
	if s.conn, err = s.db.Conn(ctx); err != nil {
		return nil, errors.Join(s.explain(err), s.db.Close())
	}
	s.close = sync.OnceValue(s.shutDown)
	if err := prepareSchema(ctx, tx{s.conn}); err != nil {
		return nil, errors.Join(s.explain(err), s.Close())
	}
	s.writer.Go(s.writeQueued)
	return s, nil
}

func connect(path, mode string) *sql.DB {
	query := fmt.Sprintf("mode=%s&_busy_timeout=%d&_stmt_cache_size=32", mode, busyTimeout.Milliseconds())
	return sql.OpenDB(connector((&url.URL{Scheme: "file", Path: path, RawQuery: query}).String()))
}

func (s *sqliteStore) Close() error { return s.close() }

func (s *sqliteStore) shutDown() error {
	s.mu.Lock()
	s.closed.Store(true)
	close(s.queue)
	s.mu.Unlock()
	s.writer.Wait()
	return errors.Join(s.conn.Close(), s.db.Close())
}

// explain names the file, and the kind of failure if callers can match it.
func (s *sqliteStore) explain(err error) error {
	if err == nil {
		return nil
	}
	var e sqlite3.Error
	errors.As(err, &e)
	switch {
	case e.Code == sqlite3.ErrFull, e.SystemErrno == syscall.ENOSPC, e.SystemErrno == syscall.EDQUOT, errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("%s: %w (%w)", s.path, ErrFull, err)
	case e.Code == sqlite3.ErrCorrupt, e.Code == sqlite3.ErrNotADB:
		damage := fmt.Errorf("%s: %w (%w)", s.path, ErrDamaged, err)
		s.damage.CompareAndSwap(nil, &damage)
		return damage
	}
	return fmt.Errorf("%s: %w", s.path, err)
}

// usable returns why no call can succeed, if none can.
func (s *sqliteStore) usable() error {
	if s.closed.Load() {
		return ErrClosed
	}
	if damage := s.damage.Load(); damage != nil {
		return *damage
	}
	return nil
}

// A connector is a data source name whose connections get the pragmas.
type connector string

func (c connector) Connect(context.Context) (driver.Conn, error) { return c.Driver().Open(string(c)) }

func (connector) Driver() driver.Driver {
	return &sqlite3.SQLiteDriver{ConnectHook: func(conn *sqlite3.SQLiteConn) error {
		_, err := conn.Exec(pragmas, nil)
		return err
	}}
}
