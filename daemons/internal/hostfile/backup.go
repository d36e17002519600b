package hostfile

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

// Backup copies a file, with its owner and mode, to where Salt's "backup:
// minion" puts it: its own path and the time, under cacheDir/file_backup.
func Backup(ctx context.Context, path, cacheDir string) error {
	in, err := Open(path)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	now := time.Now()
	stamp := fmt.Sprintf("_%s_%06d_%d", now.Format("Mon_Jan_02_15:04:05"), now.Nanosecond()/1000, now.Year())
	to := filepath.Join(cacheDir, "file_backup", filepath.Clean("/"+path)+stamp)
	// The file may owe its secrecy to its own folder, so these are closed.
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return Replace(ctx, to, AttrsOf(info), func(w io.Writer) error { return Copy(ctx, w, in) })
}
