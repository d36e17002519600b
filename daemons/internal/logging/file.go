package logging

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
)

// A logFile appends to whichever file has its path, and so follows logrotate.
type logFile struct {
	path     string
	maxBytes int64
	backups  int

	file *os.File
	info fs.FileInfo // of file, as of the last open
}

func (f *logFile) open() error {
	info, err := os.Stat(f.path)
	if err == nil && f.file != nil && os.SameFile(info, f.info) {
		f.info = info
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(f.path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	if info, err = file.Stat(); err != nil {
		return errors.Join(err, file.Close())
	}
	err = f.close()
	f.file, f.info = file, info
	return err
}

// write keeps to the file it has if it can neither rotate nor reopen, since a
// line in an old file is better than a lost one.
func (f *logFile) write(_ slog.Level, line []byte) error {
	err := f.open()
	if err == nil && f.full(len(line)) {
		err = f.rotate()
	}
	if f.file != nil {
		_, writeErr := f.file.Write(line)
		err = errors.Join(err, writeErr)
	}
	return err
}

func (f *logFile) full(adding int) bool {
	size := f.info.Size()
	return f.maxBytes > 0 && f.backups > 0 && f.info.Mode().IsRegular() &&
		size > 0 && size+int64(adding) > f.maxBytes
}

// rotate moves the file to path.1, that to path.2, and so on. The oldest is lost.
func (f *logFile) rotate() error {
	for n := f.backups; n > 0; n-- {
		from := f.path
		if n > 1 {
			from = fmt.Sprintf("%s.%d", f.path, n-1)
		}
		if err := os.Rename(from, fmt.Sprintf("%s.%d", f.path, n)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return f.open()
}

func (f *logFile) close() error {
	file := f.file
	if f.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
