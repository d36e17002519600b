// Package ipc reads and writes the {head, body} msgpack frames of Salt's event
// bus and of its TCP transport.
//
// A frame travels either bare or after a 4-byte big-endian length. A bare
// frame starts with a msgpack map header, whose top bit is set, and a length
// is below 2 GiB, so the first byte of each frame tells which it is.
package ipc

import (
	"encoding/binary"
	"errors"

	"github.com/brine/brine/framing/pack"
)

// Framing is how frames are set apart in a stream.
type Framing int

// The two framings.
const (
	Bare     Framing = iota // back to back
	Prefixed                // each after its length
)

const (
	prefixSize = 4
	emptyMap   = "\x80"
	headKey    = "\x82\xa4head"
	bodyKey    = "\xa4body"
)

// Overhead is the most that [AppendBytes] adds to its content.
const Overhead = prefixSize + len(headKey) + len(emptyMap) + len(bodyKey) + pack.MaxBytesHeader

// ErrNotFrame reports sound msgpack that is not a map with a body.
var ErrNotFrame = errors.New("ipc: message is not a map with a body")

// A Frame is one message, with its two fields still packed.
type Frame struct {
	Head pack.Raw // nil stands for an empty map
	Body pack.Raw
}

// Append appends the frame, which must be smaller than 2 GiB, to dst.
func Append(dst []byte, framing Framing, f Frame) []byte {
	return append(AppendHeader(dst, framing, f.Head, len(f.Body)), f.Body...)
}

// AppendHeader appends all that goes before a packed body of the given size,
// so that a large body can be written without being copied.
func AppendHeader(dst []byte, framing Framing, head pack.Raw, size int) []byte {
	if head == nil {
		head = pack.Raw(emptyMap)
	}
	if framing == Prefixed {
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(headKey)+len(head)+len(bodyKey)+size))
	}
	return append(append(append(dst, headKey...), head...), bodyKey...)
}

// AppendBytes appends a frame with an empty head whose body is content, packed
// as bytes. Events and publishes travel in this form.
func AppendBytes(dst []byte, framing Framing, content []byte) []byte {
	bin := pack.AppendBytesHeader(make([]byte, 0, pack.MaxBytesHeader), len(content))
	if dst == nil {
		dst = make([]byte, 0, Overhead+len(content))
	}
	dst = AppendHeader(dst, framing, nil, len(bin)+len(content))
	return append(append(dst, bin...), content...)
}
