package ipc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/brine/brine/framing/internal/inbuf"
	"github.com/brine/brine/framing/pack"
)

const defaultMaxBytes = 64 << 20

// Options bounds a [Reader].
type Options struct {
	MaxBytes  int // of one frame, without its prefix; 0 means 64 MiB
	IdleBytes int // buffer kept between frames; 0 means 512

	// Lend spares a copy of each frame, which then lasts only until the next is asked for.
	Lend bool

	// Reserve, if set, is told the size of the buffer that the current frame
	// needs before the reader uses more than IdleBytes. large says that the
	// frame is known to exceed 64 KiB. It may block, and its error ends the read.
	Reserve func(size int, large bool) error
}

// A Reader reads frames of either framing. Its memory follows the bytes that
// have arrived, never a length that was declared.
type Reader struct {
	in      *inbuf.Buffer
	limits  pack.Limits
	scanner *pack.Scanner // only while a bare frame is part read
}

// NewReader returns a reader of src.
func NewReader(src io.Reader, opts Options) *Reader {
	if opts.MaxBytes <= 0 {
		opts.MaxBytes = defaultMaxBytes
	}
	r := &Reader{limits: pack.Limits{MaxBytes: min(opts.MaxBytes, math.MaxInt32-prefixSize)}}
	var reserve func(int) error
	if opts.Reserve != nil {
		reserve = func(size int) error { return opts.Reserve(size, size > inbuf.Large || r.declaredLarge()) }
	}
	r.in = inbuf.New(src, opts.IdleBytes, reserve)
	r.in.Lend = opts.Lend
	return r
}

// declaredLarge reports whether what has come of a frame shows it to be large.
func (r *Reader) declaredLarge() bool {
	data := r.in.Bytes()
	if len(data) >= prefixSize && data[0] <= math.MaxInt8 {
		return binary.BigEndian.Uint32(data) > inbuf.Large
	}
	return errors.Is(pack.Check(data, pack.Limits{MaxBytes: inbuf.Large}), pack.ErrTooLarge)
}

// Begun reports whether bytes of a further frame have been read.
func (r *Reader) Begun() bool { return len(r.in.Bytes()) > 0 }

// Next returns the next frame, which has passed [pack.Check] and, unless it is
// lent, is the caller's to keep. The error is [io.EOF] only between frames.
// After an error of the source, such as a timeout, Next may be called again and
// loses nothing; after any other the stream must be abandoned.
func (r *Reader) Next() (Frame, error) {
	if err := r.in.Need(1); err != nil {
		return Frame{}, err
	}
	read := r.prefixed
	if r.in.Bytes()[0] > math.MaxInt8 {
		read = r.bare
	}
	msg, err := read()
	if err != nil {
		return Frame{}, err
	}
	f := Frame{Head: msg.Field("head"), Body: msg.Field("body")}
	if f.Body == nil {
		return Frame{}, ErrNotFrame
	}
	return f, nil
}

func (r *Reader) prefixed() (pack.Raw, error) {
	if err := r.in.Need(prefixSize); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(r.in.Bytes()))
	if size > r.limits.MaxBytes {
		return nil, fmt.Errorf("%w: %d bytes declared, and the limit is %d", pack.ErrTooLarge, size, r.limits.MaxBytes)
	}
	if err := r.in.Need(prefixSize + size); err != nil {
		return nil, err
	}
	msg := r.in.Take(prefixSize + size)[prefixSize:]
	return msg, pack.Check(msg, r.limits)
}

func (r *Reader) bare() (pack.Raw, error) {
	if c := r.in.Bytes()[0]; c > 0x8f && c != 0xde && c != 0xdf {
		return nil, ErrNotFrame
	}
	for {
		n, err := r.scan()
		if err == nil {
			return r.in.Take(n), nil
		}
		if !errors.Is(err, pack.ErrTruncated) {
			return nil, err
		}
		if len(r.in.Bytes()) >= r.limits.MaxBytes {
			return nil, fmt.Errorf("%w: more than %d bytes", pack.ErrTooLarge, r.limits.MaxBytes)
		}
		if err := r.in.More(r.limits.MaxBytes); err != nil {
			return nil, err
		}
	}
}

// scan looks for the end of a bare frame. A scanner is a kilobyte, so one is
// kept only for a frame that is too long to scan again from its start.
func (r *Reader) scan() (int, error) {
	const rescanned = 512
	data := r.in.Bytes()
	if r.scanner != nil {
		n, err := r.scanner.Scan(data)
		if !errors.Is(err, pack.ErrTruncated) {
			r.scanner = nil
		}
		return n, err
	}
	s := pack.Scanner{Limits: r.limits}
	n, err := s.Scan(data)
	if len(data) > rescanned && errors.Is(err, pack.ErrTruncated) {
		r.scanner = new(s)
	}
	return n, err
}
