// Package inbuf buffers a stream for the frame readers. A buffer grows only
// once it is full of bytes that have arrived, and shrinks back when the
// message that needed it has been taken.
package inbuf

import (
	"bytes"
	"errors"
	"io"
)

// Large is the size above which a message is reported as large.
const Large = 64 << 10

const (
	defaultIdle = 512
	firstGrowth = 4 << 10
	// readAhead bounds what is read past a message whose end is not known.
	readAhead = 32 << 10
)

// A Buffer holds the bytes read from a stream and not yet taken. After an
// error it is intact, so a read that timed out may be tried again.
type Buffer struct {
	// Lend spares Take its copy: what it returns then lasts until the next read.
	Lend bool

	src     io.Reader
	reserve func(size int) error
	idle    []byte // kept for good
	buf     []byte // idle, or larger; buf[start:] is unread
	start   int
	granted int // by reserve, since the last Take
}

// New returns a buffer that keeps idle bytes between messages (0 means 512).
// Before it reads into a larger one, it gives the size to reserve, if not nil.
func New(src io.Reader, idle int, reserve func(size int) error) *Buffer {
	if idle <= 0 {
		idle = defaultIdle
	}
	buf := make([]byte, 0, idle)
	return &Buffer{src: src, reserve: reserve, idle: buf, buf: buf}
}

// Bytes returns the unread bytes, which last until the next call.
func (b *Buffer) Bytes() []byte { return b.buf[b.start:] }

// Need reads until n bytes are unread.
func (b *Buffer) Need(n int) error {
	for len(b.Bytes()) < n {
		if err := b.fill(n, n); err != nil {
			return err
		}
	}
	return nil
}

// More reads at least one more byte of a message that has at most limit bytes,
// of which fewer have come.
func (b *Buffer) More(limit int) error {
	return b.fill(limit, len(b.Bytes())+readAhead)
}

// fill reads once. It grows the buffer to no more than limit, and reads into a
// grown one no further than upTo.
func (b *Buffer) fill(limit, upTo int) error {
	if b.start > 0 {
		b.buf, b.start = append(b.buf[:0], b.Bytes()...), 0
	}
	have, size := len(b.buf), cap(b.buf)
	if have == size {
		size = min(limit, max(2*size, firstGrowth))
	}
	end := size
	if size > cap(b.idle) {
		end = min(size, upTo)
		if b.reserve != nil && size > b.granted {
			if err := b.reserve(size); err != nil {
				return err
			}
			b.granted = size
		}
	}
	if size > cap(b.buf) {
		b.buf = append(make([]byte, 0, size), b.buf...)
	}
	n, err := io.ReadAtLeast(b.src, b.buf[have:end], 1)
	b.buf = b.buf[:have+n]
	if have > 0 && errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Take removes n unread bytes and returns them for the caller to keep.
func (b *Buffer) Take(n int) []byte {
	taken, rest := b.Bytes()[:n:n], b.Bytes()[n:]
	b.granted = 0
	grown := cap(b.buf) > cap(b.idle)
	handOver := grown && 2*n > cap(b.buf)
	if !handOver && !b.Lend {
		taken = bytes.Clone(taken)
	}
	switch {
	case grown && len(rest) <= cap(b.idle):
		b.buf, b.start = append(b.idle, rest...), 0
	case handOver:
		b.buf, b.start = append(make([]byte, 0, len(rest)), rest...), 0
	default:
		b.start += n
	}
	return taken
}
