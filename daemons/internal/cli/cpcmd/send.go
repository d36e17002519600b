package cpcmd

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
	"unicode/utf8"

	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/framing/value"
)

// maxWholeBytes bounds the files that are sent in one job.
const maxWholeBytes = 64 << 20

type sender struct {
	client    *client.Client
	target    roster.Target
	timeout   time.Duration
	chunkSize int
	compress  bool

	results map[string]any // by minion
}

// run passes each minion's return to take, and False for one that is silent.
// Arguments go by name, since a minion would read a positional one that holds
// an equals sign, as base64 does, as a keyword.
func (s *sender) run(ctx context.Context, t roster.Target, fun string, kwargs *value.Map, take func(minion string, result any)) error {
	job, err := s.client.Start(ctx, client.Request{Target: t, Fun: fun, Arg: value.NewList(args.Join(nil, kwargs)...), Timeout: s.timeout})
	if err != nil {
		return err
	}
	defer job.Close()
	for ret, err := range job.Returns(ctx) {
		if err != nil {
			return err
		}
		if ret.Load == nil {
			take(ret.Minion, false)
		} else {
			take(ret.Minion, ret.Load.Get("return"))
		}
	}
	return nil
}

func (s *sender) sendWhole(ctx context.Context, items []item, dest string) error {
	files, size := value.NewMap(), int64(0)
	for _, it := range items {
		if size += it.info.Size(); size > maxWholeBytes {
			return fmt.Errorf("more than %d MiB need --chunked", maxWholeBytes>>20)
		}
		content, err := os.ReadFile(it.source)
		if err != nil {
			return err
		} else if !utf8.Valid(content) {
			return fmt.Errorf("%s is not UTF-8 text, and so needs --chunked", it.source)
		}
		files.Set(it.source, string(content))
	}
	return s.run(ctx, s.target, "cp.recv", value.NewMap("files", files, "dest", dest), func(minion string, result any) {
		s.results[minion] = result
	})
}

func (s *sender) sendChunked(ctx context.Context, items []item) error {
	for _, it := range items {
		var err error
		if it.info.IsDir() {
			_, err = s.sendPiece(ctx, s.target, it, value.NewMap("chunk", nil))
		} else {
			err = s.sendFile(ctx, it)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sendFile sends each piece only to the minions that have written all before it,
// so that none is left with a file that lacks its middle.
func (s *sender) sendFile(ctx context.Context, it item) error {
	f, err := os.Open(it.source)
	if err != nil {
		return err
	}
	defer f.Close()
	var writing []string
	buffer, to := make([]byte, s.chunkSize), s.target
	for first := true; first || len(writing) > 0; first = false {
		n, err := io.ReadFull(f, buffer)
		if errors.Is(err, io.EOF) && !first {
			return nil
		}
		var chunk string
		if err == nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			chunk, err = s.encode(buffer[:n])
		}
		before := writing
		if err == nil {
			writing, err = s.sendPiece(ctx, to, it, value.NewMap("chunk", chunk, "append", !first, "compressed", s.compress, "mode", int64(it.mode())))
		}
		if err != nil {
			for _, minion := range append(before, writing...) {
				s.record(minion, it, "File partially transferred.")
			}
			return err
		}
		to = roster.Target{Expr: value.Of(writing), Type: "list"}
	}
	return nil
}

// sendPiece returns the minions that wrote the piece.
func (s *sender) sendPiece(ctx context.Context, to roster.Target, it item, kwargs *value.Map) (wrote []string, err error) {
	kwargs.Set("dest", it.dest)
	err = s.run(ctx, to, "cp.recv_chunked", kwargs, func(minion string, result any) {
		if s.record(minion, it, result); result == true {
			wrote = append(wrote, minion)
		}
	})
	return wrote, err
}

func (s *sender) record(minion string, it item, result any) {
	files, ok := s.results[minion].(*value.Map)
	if !ok {
		files = value.NewMap()
		s.results[minion] = files
	}
	files.Set(it.dest, result)
}

func (s *sender) encode(piece []byte) (string, error) {
	if s.compress {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		if _, err := w.Write(piece); err != nil {
			return "", err
		} else if err := w.Close(); err != nil {
			return "", err
		}
		piece = packed.Bytes()
	}
	return base64.StdEncoding.EncodeToString(piece), nil
}
