package gitrepo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// The first read of a file also unpacks the small files that follow it, within
// these bounds, since a state run soon asks for them.
const (
	smallBlob       = 256 << 10
	readAheadBytes  = 16 << 20
	readAheadBlobs  = 256
	readAheadWindow = 4096
)

// Open returns the content of a regular file of the snapshot. Only the first
// read of that content runs git. The caller closes the file.
func (s *Snapshot) Open(ctx context.Context, e Entry) (*os.File, error) {
	r := s.repo
	if f, err := r.openCached(e); err == nil {
		return f, nil
	}
	ids := []string{e.ID}
	if e.Size <= smallBlob { // a long unpacking must not hold up the other readers
		if err := r.beginReading(ctx); err != nil {
			return nil, err
		}
		defer r.endReading()
		if f, err := r.openCached(e); err == nil {
			return f, nil
		}
		ids = append(ids, s.readAhead(e)...)
	}
	if err := os.MkdirAll(r.blobDir(), 0o700); err != nil {
		return nil, r.wrap(err)
	}
	if err := r.readBlobs(ctx, ids, r.cacheBlob); err != nil {
		return nil, r.wrap(fmt.Errorf("%s: %w", e.Path, err))
	}
	return r.openCached(e)
}

// openCached checks the length, as the cache is not synced and a crash can
// leave a file short.
func (r *Repo) openCached(e Entry) (*os.File, error) {
	f, err := os.Open(filepath.Join(r.blobDir(), e.ID))
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || info.Size() != e.Size {
		return nil, errors.Join(fmt.Errorf("the cached copy of %s is damaged", e.Path), f.Close())
	}
	return f, nil
}

func (s *Snapshot) readAhead(first Entry) (ids []string) {
	at, _ := s.search(first.Path)
	seen := map[string]bool{first.ID: true}
	var size int64
	for i := range min(len(s.entries), readAheadWindow) {
		e := s.entries[(at+i)%len(s.entries)]
		if e.Mode&modeType != modeFile || e.Size > smallBlob || seen[e.ID] {
			continue
		}
		seen[e.ID] = true
		if _, err := os.Lstat(filepath.Join(s.repo.blobDir(), e.ID)); err == nil {
			continue
		}
		if size += e.Size; size > readAheadBytes || len(ids) == readAheadBlobs {
			break
		}
		ids = append(ids, e.ID)
	}
	return ids
}

func (r *Repo) cacheBlob(id string, content io.Reader) error {
	f, err := os.CreateTemp(r.blobDir(), "part-")
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), filepath.Join(r.blobDir(), id))
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}

// readBlobs streams each blob to take, which reads all of it, from one git.
func (r *Repo) readBlobs(ctx context.Context, ids []string, take func(id string, content io.Reader) error) error {
	if len(ids) == 0 {
		return nil
	}
	from, to := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		_, err := r.git(ctx, call{args: []string{"cat-file", "--batch", "--buffer"}, stdin: []byte(strings.Join(ids, "\n") + "\n"), stdout: to})
		to.CloseWithError(err)
		ended <- err
	}()
	err := splitBatch(bufio.NewReader(from), ids, take)
	from.CloseWithError(err)
	if gitErr := <-ended; err == nil {
		return gitErr
	}
	return err
}

func splitBatch(in *bufio.Reader, ids []string, take func(string, io.Reader) error) error {
	for _, id := range ids {
		header, err := in.ReadString('\n')
		if err != nil {
			return err
		}
		size, err := strconv.ParseInt(strings.TrimSpace(strings.TrimPrefix(header, id+" blob ")), 10, 64)
		if err != nil {
			return fmt.Errorf("git cat-file: %s", strings.TrimSpace(header))
		}
		if err := take(id, io.LimitReader(in, size)); err != nil {
			return err
		}
		if _, err := in.Discard(1); err != nil {
			return err
		}
	}
	return nil
}
