package journal

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/brine/brine/daemons/internal/atomicfile"
)

// content says how much of a record a file has.
type content int

const (
	nothing content = iota
	jobOnly
	jobAndResult
)

// Entry is one job's file. One goroutine may use it at a time.
type Entry struct {
	journal *Journal
	name    string
	has     content
	size    int
	end     int // of the file
}

func (e *Entry) path() string { return filepath.Join(e.journal.dir, e.name) }

// Size returns the bytes of the record that was last read or given to Save,
// whether or not they could be written.
func (e *Entry) Size() int { return e.size }

// Save writes a job, adds its result, or replaces that. Adding a result keeps the
// job as it was first written. After an error the file is as it was.
func (e *Entry) Save(r *Record) error {
	data, resultAt, err := r.encode()
	e.size = len(data)
	if err := errors.Join(err, e.journal.unusable); err != nil {
		return err
	}
	end := len(data)
	switch e.has {
	case nothing:
		err = e.write(os.O_CREATE|os.O_EXCL, data, 0)
	case jobOnly:
		end += e.end - resultAt
		err = e.write(0, data[resultAt:], e.end)
	case jobAndResult:
		err = atomicfile.Write(e.path(), data, 0o600)
	}
	if errors.Is(err, fs.ErrNotExist) { // someone cleared the cache
		end = len(data)
		if err = os.MkdirAll(e.journal.dir, 0o700); err == nil {
			err = e.write(os.O_CREATE|os.O_EXCL, data, 0)
		}
	}
	if err == nil {
		e.note(r, end)
	}
	return err
}

func (e *Entry) note(r *Record, end int) {
	if e.has, e.end = jobOnly, end; r.Result != nil {
		e.has = jobAndResult
	}
}

// write writes data at an offset, or else nothing.
func (e *Entry) write(flags int, data []byte, from int) error {
	f, err := os.OpenFile(e.path(), os.O_WRONLY|flags, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, int64(from))
	switch err = errors.Join(err, f.Close()); {
	case err == nil:
		return nil
	case from == 0:
		return errors.Join(err, os.Remove(e.path()))
	}
	return errors.Join(err, os.Truncate(e.path(), int64(from)))
}

// Read returns the record. If only its result is damaged, it returns the rest
// with the error.
func (e *Entry) Read() (*Record, error) {
	info, err := os.Lstat(e.path())
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > math.MaxInt32 {
		return nil, errors.New("it is not a regular file of at most 2 GiB")
	}
	data, err := os.ReadFile(e.path())
	if err != nil {
		return nil, err
	}
	r, err := decode(data)
	if err == nil {
		e.size = len(data)
		e.note(r, len(data))
	}
	return r, err
}

// Sync returns once the file would outlive a loss of power.
func (e *Entry) Sync() error { return errors.Join(syncPath(e.path()), syncPath(e.journal.dir)) }

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// Remove deletes the file, if there is one.
func (e *Entry) Remove() {
	e.has = nothing
	if err := os.Remove(e.path()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		e.journal.log.Error("Cannot remove a job's file", "error", err)
	}
}
