package store

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// Verify reads all of the store at path, if there is one, and changes none of it. It
// fails as [OpenSQLite] does, and also for a damaged page, or with ctx's error.
func Verify(ctx context.Context, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if err = prepareFile(path); err == nil {
		err = inspect(ctx, path, true)
	}
	return (&sqliteStore{path: path}).explain(err)
}

// inspect checks the log and the format, and if thorough every page.
func inspect(ctx context.Context, path string, thorough bool) (err error) {
	if err := checkLog(path + "-wal"); err != nil {
		return err
	}
	// The last writer to close copies the log into the file, and removes it. Without
	// a log a writer changes nothing, and can undo a creation that was cut short.
	mode := "rw"
	if hasLog(path) {
		mode = "ro"
	}
	db := connect(path, mode)
	defer func() { err = errors.Join(err, db.Close()) }()
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := checkFormat(tx{conn}); err != nil || !thorough {
		return err
	}
	var finding string
	if err := conn.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&finding); err != nil || finding == "ok" {
		return err
	}
	return fmt.Errorf("%w (%s)", ErrDamaged, finding[strings.LastIndex(finding, "\n")+1:])
}
