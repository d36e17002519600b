package zmtp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/brine/brine/framing/internal/inbuf"
)

const (
	defaultMaxBytes = 64 << 20
	defaultMaxParts = 8
	maxCommand      = 2 << 10
)

// Options bounds a [Reader]. A command is always bounded by 2 KiB.
type Options struct {
	MaxBytes int // of all parts of one message; 0 means 64 MiB
	MaxParts int // of one message; 0 means 8

	// Reserve, if set, is told how many bytes the current message needs before
	// the reader uses more than its small idle buffer. large says that the
	// message is known to exceed 64 KiB. It may block, and its error ends the read.
	Reserve func(size int, large bool) error
}

// A Reader reads one side of a connection. Its memory follows the bytes that
// have arrived, never a length that was declared.
type Reader struct {
	in       *inbuf.Buffer
	maxBytes int
	maxParts int

	// The message so far. A command may come between its parts.
	parts [][]byte
	size  int

	declared int // by the frame being read
}

// NewReader returns a reader of src.
func NewReader(src io.Reader, opts Options) *Reader {
	r := &Reader{maxBytes: defaultMaxBytes, maxParts: defaultMaxParts}
	if opts.MaxBytes > 0 {
		r.maxBytes = min(opts.MaxBytes, math.MaxInt32-MaxHeader)
	}
	if opts.MaxParts > 0 {
		r.maxParts = opts.MaxParts
	}
	var reserve func(int) error
	if opts.Reserve != nil {
		reserve = func(size int) error { return opts.Reserve(r.size+size, r.size+r.declared > inbuf.Large) }
	}
	r.in = inbuf.New(src, 0, reserve)
	return r
}

// Begun reports whether bytes of a further message have been read.
func (r *Reader) Begun() bool { return len(r.parts) > 0 || len(r.in.Bytes()) > 0 }

// Next returns the next command or whole message, which is the caller's to
// keep. The error is [io.EOF] only between messages. After an error of the
// source, such as a timeout, Next may be called again and loses nothing; after
// any other the stream must be abandoned.
func (r *Reader) Next() (Message, error) {
	for {
		flags, body, err := r.frame()
		if errors.Is(err, io.EOF) && r.Begun() {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return Message{}, err
		}
		if flags&flagCommand != 0 {
			return parseCommand(body)
		}
		r.parts, r.size = append(r.parts, body), r.size+len(body)
		if flags&flagMore == 0 {
			m := Message{Parts: r.parts}
			r.parts, r.size = nil, 0
			return m, nil
		}
		if len(r.parts) == r.maxParts {
			return Message{}, fmt.Errorf("%w: more than %d parts", ErrTooLarge, r.maxParts)
		}
	}
}

func (r *Reader) frame() (flags byte, body []byte, err error) {
	if err := r.in.Need(2); err != nil {
		return 0, nil, err
	}
	flags = r.in.Bytes()[0]
	if flags > flagCommand|flagLong || flags == flagCommand|flagMore {
		return 0, nil, fmt.Errorf("%w: frame flags %#x", ErrProtocol, flags)
	}
	header, size := 2, uint64(r.in.Bytes()[1])
	if flags&flagLong != 0 {
		if err := r.in.Need(MaxHeader); err != nil {
			return 0, nil, err
		}
		header, size = MaxHeader, binary.BigEndian.Uint64(r.in.Bytes()[1:])
	}
	room := r.maxBytes - r.size
	if flags&flagCommand != 0 {
		room = maxCommand
	}
	if size > uint64(room) {
		return 0, nil, fmt.Errorf("%w: a frame declares %d bytes, and there is room for %d", ErrTooLarge, size, room)
	}
	r.declared = int(size)
	if err := r.in.Need(header + r.declared); err != nil {
		return 0, nil, err
	}
	return flags, r.in.Take(header + r.declared)[header:], nil
}

func parseCommand(body []byte) (Message, error) {
	if len(body) == 0 || body[0] == 0 || len(body) <= int(body[0]) {
		return Message{}, fmt.Errorf("%w: a command has no name", ErrProtocol)
	}
	end := 1 + int(body[0])
	return Message{Command: string(body[1:end]), Data: body[end:]}, nil
}
