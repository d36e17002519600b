package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/mattn/go-sqlite3"
)

const (
	applicationID = 0x4252494e // "BRIN"
	format        = 1
	minPageSize   = 512
)

// Times are microseconds since 1970, and blobs are msgpack. Blobs come last in
// a row, so that reading the other columns does not read them.
const schema = `
	CREATE TABLE jobs (
		seq INTEGER PRIMARY KEY,
		jid TEXT NOT NULL UNIQUE,
		stored INTEGER NOT NULL,
		publisher TEXT NOT NULL,
		minions BLOB NOT NULL,
		load BLOB NOT NULL
	) STRICT;
	CREATE INDEX jobs_by_stored ON jobs (stored);
	CREATE TABLE returns (
		jid TEXT NOT NULL,
		minion TEXT NOT NULL,
		stored INTEGER NOT NULL,
		load BLOB NOT NULL,
		UNIQUE (jid, minion)
	) STRICT;
	CREATE TABLE data (
		bank TEXT NOT NULL,
		minion TEXT NOT NULL,
		updated INTEGER NOT NULL,
		value BLOB NOT NULL,
		UNIQUE (bank, minion)
	) STRICT;
	CREATE TABLE tokens (
		hash TEXT NOT NULL UNIQUE,
		expires INTEGER NOT NULL,
		value BLOB NOT NULL
	) STRICT;
	CREATE INDEX tokens_by_expires ON tokens (expires);
`

// Closing any descriptor of a file drops all of the process's locks on it. So
// only a new file is opened here, and nobody else opens it until that is done.
var creating sync.Mutex

func hasLog(path string) bool {
	log, err := os.Stat(path + "-wal")
	return err == nil && log.Size() > 0
}

// prepareFile leaves a file at path that only its owner can read. SQLite gives
// its other files the same mode.
func prepareFile(path string) error {
	creating.Lock()
	defer creating.Unlock()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// The log is looked at first: a sound store has a header before it has one.
	hasLog := hasLog(path)
	if !hasLog {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			return f.Close()
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	info, err := os.Stat(path)
	switch {
	case hasLog && errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w (it is gone, but its -wal file remains)", ErrDamaged)
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("not a regular file")
	case info.Size() < minPageSize && (hasLog || info.Size() > 0):
		// SQLite might take it for a new file, and discard the log.
		return fmt.Errorf("%w (it is cut short)", ErrDamaged)
	case info.Mode().Perm()&0o077 != 0:
		return os.Chmod(path, 0o600)
	}
	return nil
}

// prepareSchema writes nothing until it knows the file is empty or is a store.
func prepareSchema(ctx context.Context, t tx) error {
	empty, err := checkFormat(t)
	if err != nil {
		return err
	}
	if err := enableLog(ctx, t); err != nil || !empty {
		return err
	}
	return t.atomically(func() error {
		// Another process may have got here first.
		if empty, err := checkFormat(t); err != nil || !empty {
			return err
		}
		_, err := t.exec(fmt.Sprintf("%s PRAGMA application_id = %d; PRAGMA user_version = %d", schema, applicationID, format))
		return err
	})
}

func checkFormat(t tx) (empty bool, err error) {
	var id, version, objects int
	err = t.row(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&id, &version, &objects)
	switch {
	case err != nil:
		return false, err
	case id == 0 && version == 0 && objects == 0:
		return true, nil
	case id != applicationID || version < 1:
		return false, errors.New("this database is not a Brine store: move it aside")
	case version > format:
		return false, fmt.Errorf("%w (its format is %d, and this version reads up to %d)", ErrNewer, version, format)
	}
	return false, nil
}

// enableLog retries by itself, since SQLite does not wait for this lock.
func enableLog(ctx context.Context, t tx) error {
	for began := time.Now(); ; {
		var mode string
		err := t.row("PRAGMA journal_mode = WAL").Scan(&mode)
		if err == nil && mode != "wal" {
			return errors.New("this file system cannot hold a write-ahead log")
		}
		if e, ok := errors.AsType[sqlite3.Error](err); !ok || e.Code != sqlite3.ErrBusy || time.Since(began) > busyTimeout {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
}
