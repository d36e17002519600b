package hostfile

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/brine/brine/daemons/internal/sys"
)

// MaxText bounds a file that is edited or compared in memory.
const MaxText = 32 << 20

// Open opens a regular file. It refuses pipes and devices, which could hold a job for ever.
func Open(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|noWait, 0)
	if err != nil {
		return nil, err
	}
	return onlyRegular(f)
}

const noWait = syscall.O_NONBLOCK | syscall.O_NOCTTY

// OpenChecked is Open, with the flags of os.OpenFile, that follows links only as Follow does.
func OpenChecked(path string, flags int) (*os.File, error) {
	path, err := Follow(path)
	if err != nil {
		return nil, err
	}
	var fd int
	err = Pinned(path, func(pinned string) (err error) {
		if fd, err = sys.Open(pinned, flags|noWait|sys.O_NOFOLLOW|syscall.O_CLOEXEC, 0); err != nil {
			return &os.PathError{Op: "open", Path: path, Err: err}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return onlyRegular(os.NewFile(uintptr(fd), path))
}

func onlyRegular(f *os.File) (*os.File, error) {
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		f.Close()
		return nil, cmp.Or(err, fmt.Errorf("%s is not a regular file", f.Name()))
	}
	return f, nil
}

// Read returns the content of a regular file of at most limit bytes.
func Read(path string, limit int) ([]byte, error) {
	f, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadAll(f, limit)
}

// ReadAll is Read for an open file.
func ReadAll(f *os.File, limit int) ([]byte, error) {
	var content bytes.Buffer
	content.Grow(sizeHint(f, limit) + bytes.MinRead)
	_, err := content.ReadFrom(io.LimitReader(f, int64(limit)+1))
	if content.Len() > limit {
		return nil, fmt.Errorf("%s is larger than %d bytes", f.Name(), limit)
	}
	return content.Bytes(), err
}

// Head returns a file's first bytes, up to limit of them.
func Head(ctx context.Context, path string, limit int) (string, error) {
	f, err := Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	var head strings.Builder
	head.Grow(sizeHint(f, limit))
	err = Copy(ctx, &head, io.LimitReader(f, int64(limit)))
	return head.String(), err
}

// sizeHint guesses how much will be read: the file may change, or lie in /proc.
func sizeHint(f *os.File, limit int) int {
	info, err := f.Stat()
	if err != nil {
		return 0
	}
	return int(min(info.Size(), int64(limit)))
}

var copyBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// Copy is io.Copy that stops when ctx ends.
func Copy(ctx context.Context, w io.Writer, r io.Reader) error {
	buffer := copyBuffers.Get().(*[32 << 10]byte)
	defer copyBuffers.Put(buffer)
	_, err := io.CopyBuffer(w, cancellable{ctx, r}, buffer[:])
	return err
}

type cancellable struct {
	ctx context.Context
	r   io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

// Sum is a hash, with Salt's name for its kind.
type Sum struct{ Type, Hex string }

var hashes = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
}

// NewHash returns a hash of the kind that Salt calls name.
func NewHash(name string) (hash.Hash, error) {
	if start := hashes[name]; start != nil {
		return start(), nil
	}
	return nil, fmt.Errorf("the hash type %q is none of md5, sha1, sha224, sha256, sha384 and sha512", name)
}

// Hash hashes a regular file.
func Hash(ctx context.Context, path, kind string) (Sum, error) {
	h, err := NewHash(kind)
	if err != nil {
		return Sum{}, err
	}
	f, err := Open(path)
	if err != nil {
		return Sum{}, err
	}
	defer f.Close()
	err = Copy(ctx, h, f)
	return Sum{kind, hex.EncodeToString(h.Sum(nil))}, err
}
