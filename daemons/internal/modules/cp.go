package modules

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

// maxChunkBytes bounds what one piece from salt-cp may unpack to.
const maxChunkBytes = 64 << 20

func cpModule() module.Module[*Env] {
	return module.New("cp",
		module.Func("recv", "Write the files that salt-cp sends, and return whether each was written.", cpRecv),
		module.Func("recv_chunked", "Write one piece of a file that salt-cp --chunked sends.", cpRecvChunked),
	)
}

func cpRecv(_ context.Context, env *Env, a struct {
	Files *value.Map `salt:"files,required" doc:"The content of each file, by its path at the sender."`
	Dest  string     `salt:"dest,required" doc:"A file, or a folder that exists."`
}) (any, error) {
	isFolder := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.IsDir()
	}
	written := value.NewMap()
	for key := range a.Files.All() {
		source, dest := value.Str(key), a.Dest
		parent, name := filepath.Split(dest)
		if isFolder(dest) {
			dest = filepath.Join(dest, filepath.Base(source))
		} else if name != filepath.Base(source) && !isFolder(parent) {
			return "Destination unavailable", nil
		}
		switch a.Files.Get(key).(type) {
		case string, []byte:
		default:
			return nil, module.Invalidf("The content of %s is not text", source)
		}
		err := writePiece(dest, a.Files.Bytes(source), false, module.Opt[int64]{})
		if err != nil {
			env.Log.Error("Cannot write a file from salt-cp", "error", err)
		}
		written.Set(dest, err == nil)
	}
	return written, nil
}

type chunkArgs struct {
	Dest       string            `salt:"dest,required" doc:"The file. Missing folders above it are made."`
	Chunk      any               `salt:"chunk,required" doc:"The piece in base64, or None to make dest a folder."`
	Append     bool              `salt:"append" default:"false" doc:"Add to the file, rather than replace its content."`
	Compressed bool              `salt:"compressed" default:"true" doc:"The piece is compressed with gzip."`
	Mode       module.Opt[int64] `salt:"mode" doc:"Permission bits, set with the first piece."`
}

func cpRecvChunked(ctx context.Context, _ *Env, a chunkArgs) (any, error) {
	if a.Chunk == nil && isFile(a.Dest) {
		return "Path exists and is a file", nil
	}
	if err := a.receive(); err != nil {
		module.SetRetcode(ctx, 1)
		return err.Error(), nil //nolint:nilerr // salt-cp shows the text in place of True
	}
	return true, nil
}

func (a chunkArgs) receive() error {
	if a.Chunk == nil {
		return os.MkdirAll(a.Dest, 0o777)
	}
	piece, err := a.decode()
	if err != nil {
		return fmt.Errorf("the piece is damaged: %w", err)
	}
	if err := os.MkdirAll(filepath.Dir(a.Dest), 0o777); err != nil {
		return err
	}
	return writePiece(a.Dest, piece, a.Append, a.Mode)
}

func (a chunkArgs) decode() ([]byte, error) {
	text, ok := a.Chunk.([]byte)
	if !ok {
		text = []byte(value.Str(a.Chunk))
	}
	piece, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || !a.Compressed {
		return piece, err
	}
	in, err := gzip.NewReader(bytes.NewReader(piece))
	if err != nil {
		return nil, err
	}
	if piece, err = io.ReadAll(io.LimitReader(in, maxChunkBytes+1)); len(piece) > maxChunkBytes {
		return nil, fmt.Errorf("it unpacks to more than %d bytes", maxChunkBytes)
	}
	return piece, err
}

// writePiece writes in place, so that a file keeps its owner and links. The mode
// is set before any content is there for others to read.
func writePiece(path string, piece []byte, add bool, mode module.Opt[int64]) (err error) {
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND | syscall.O_NONBLOCK | syscall.O_NOCTTY
	f, err := os.OpenFile(path, flags, fs.FileMode(mode.Or(0o666)).Perm())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	if mode.Set && !add {
		if err := sys.Fchmod(int(f.Fd()), uint32(mode.Value&0o7777)); err != nil {
			return &fs.PathError{Op: "chmod", Path: path, Err: err}
		}
	}
	if !add {
		if err := f.Truncate(0); err != nil {
			return err
		}
	}
	_, err = f.Write(piece)
	return err
}
