package fileserver

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"strings"

	"github.com/brine/brine/daemons/internal/stamp"
	"github.com/brine/brine/framing/value"
)

var hashTypes = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
}

// requested returns the file that a request names, or nil. A hash has no room
// to tell of a remote that cannot be read, so that is logged and has no file.
func (s *Server) requested(ctx context.Context, load *value.Map) (*File, error) {
	env, ok := saltenv(load)
	if !ok {
		return nil, nil
	}
	f, _, err := s.Find(ctx, env, string(load.Bytes("path")))
	return f, s.unlessMissing(env, err)
}

func (s *Server) unlessMissing(env string, err error) error {
	if errors.Is(err, ErrUnavailable) {
		s.log.Error("A file is not served", "saltenv", env, "error", err)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s *Server) fileFind(ctx context.Context, load *value.Map) (any, error) {
	env := baseEnv
	if load.Has("saltenv") {
		env, _ = saltenv(load)
	}
	f, backend, err := s.Find(ctx, env, string(load.Bytes("path")))
	if err != nil {
		reply := value.NewMap("path", "", "rel", "")
		if errors.Is(err, ErrUnavailable) { // the remote and the cause are for the log alone
			reply.Set("error", ErrUnavailable.Error()+"; see the master's log")
		}
		return reply, s.unlessMissing(env, err)
	}
	return value.NewMap("path", f.Path, "rel", f.Rel, "stat", f.statValue(), "back", backend), nil
}

func (f *File) statValue() *value.List {
	list := value.NewList()
	for _, n := range f.Stat {
		list.Append(n)
	}
	return list
}

func (s *Server) fileHash(ctx context.Context, load *value.Map) (any, error) {
	f, err := s.requested(ctx, load)
	if f == nil {
		return "", err
	}
	return s.hash(ctx, f)
}

func (s *Server) fileHashAndStat(ctx context.Context, load *value.Map) (any, error) {
	f, err := s.requested(ctx, load)
	if f == nil {
		return value.NewList("", nil), err
	}
	sum, err := s.hash(ctx, f)
	return value.NewList(sum, f.statValue()), err
}

// A knownHash is kept under a blob's id or a file's path, so that a file that
// keeps changing takes one entry.
type knownHash struct {
	of  contentID
	sum string
}

func (s *Server) hash(ctx context.Context, f *File) (*value.Map, error) {
	key := cmp.Or(f.content.blob, f.Path)
	known, ok := s.hashes.Get(key)
	sum := known.sum
	if !ok || known.of != f.content {
		in, err := f.open(ctx)
		if err != nil {
			return nil, err
		}
		defer in.Close()
		h := hashTypes[s.common.HashType]()
		if _, err := io.Copy(h, cancellable{ctx, in}); err != nil {
			return nil, err
		}
		sum = hex.EncodeToString(h.Sum(nil))
		// What was read may not be what was found, if the file changed in between.
		if info, err := in.Stat(); f.content.blob != "" || err == nil && stamp.Of(info) == f.content.stamp {
			s.hashes.Put(strings.Clone(key), knownHash{contentID{f.content.stamp, strings.Clone(f.content.blob)}, sum}, len(key))
		}
	}
	return value.NewMap("hash_type", s.common.HashType, "hsum", sum), nil
}

// cancellable lets a shutdown end the reading of a huge file.
type cancellable struct {
	ctx context.Context
	io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(p)
}

func (s *Server) serveFile(ctx context.Context, load *value.Map) (any, error) {
	return s.ServeFile(ctx, load, func(size int) []byte { return make([]byte, size) })
}

// ServeFile is the command _serve_file, for a caller that supplies the buffer
// into which the piece is read. It need not be zeroed.
func (s *Server) ServeFile(ctx context.Context, load *value.Map, buffer func(size int) []byte) (any, error) {
	env, ok := saltenv(load)
	f, _, err := s.Find(ctx, env, string(load.Bytes("path")))
	if !ok || !load.Has("loc") || errors.Is(err, fs.ErrNotExist) {
		return value.NewMap("data", "", "dest", ""), nil
	} else if err != nil {
		return nil, err // an empty piece would pass for the end of the file
	}
	loc, ok := load.Get("loc").(int64)
	if !ok || loc < 0 {
		return nil, errors.New("loc is not a position in a file")
	}
	if load.Bool("gzip") { // the reply then holds other bytes than those read
		buffer = func(size int) []byte { return make([]byte, size) }
	}
	data, err := f.chunk(ctx, loc, s.cfg.FileBufferSize, buffer)
	if err != nil {
		return nil, err
	}
	if !load.Bool("gzip") || len(data) == 0 {
		return value.NewMap("data", data, "dest", f.Rel), nil
	}
	data, err = compress(data, load.Get("gzip"))
	return value.NewMap("data", data, "dest", f.Rel, "gzip", load.Get("gzip")), err
}

func (f *File) chunk(ctx context.Context, loc, limit int64, buffer func(int) []byte) ([]byte, error) {
	in, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	size, err := in.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	data := buffer(int(max(0, min(limit, size-loc))))
	n, err := in.ReadAt(data, loc)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

func compress(data []byte, setting any) ([]byte, error) {
	level, _ := setting.(int64)
	if setting == true {
		level = gzip.BestSpeed
	}
	if level < gzip.DefaultCompression || level == 0 || level > gzip.BestCompression {
		return nil, fmt.Errorf("gzip is %.20s, not a level from 1 to 9", value.Repr(setting))
	}
	var out bytes.Buffer
	w, err := gzip.NewWriterLevel(&out, int(level))
	if err != nil {
		return nil, err
	}
	_, err = w.Write(data)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}
