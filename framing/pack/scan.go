// Package pack reads and writes Salt's dialect of msgpack.
//
// No input reaches the msgpack library until a [Scanner] has checked its
// depth, its node count and every length it declares, so the memory that a
// decode allocates is in proportion to bytes that really arrived.
package pack

import (
	"errors"
	"fmt"
	"math"

	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/brine/brine/framing/value"
)

// DefaultMaxNodes bounds the values in one message when [Limits] does not.
const DefaultMaxNodes = 4 << 20

// The ways in which input is refused. Returned errors wrap one of them.
var (
	ErrTruncated = errors.New("msgpack: message ends early")
	ErrMalformed = errors.New("msgpack: malformed message")
	ErrTooDeep   = fmt.Errorf("msgpack: nesting deeper than %d", value.MaxDepth)
	ErrTooMany   = errors.New("msgpack: too many values")
	ErrTooLarge  = errors.New("msgpack: message too large")
)

// Limits bounds one message. Nesting is always bounded by [value.MaxDepth].
type Limits struct {
	MaxBytes int // 0 means 2 GiB
	MaxNodes int // keys, values and containers; 0 means DefaultMaxNodes
}

// A Scanner finds where a message ends, without decoding it, while its bytes
// are still arriving. The zero value has the default limits.
type Scanner struct {
	Limits Limits

	pos   int64 // start of the next header; may lie beyond the bytes seen
	nodes int64 // declared so far, the root aside
	owed  int64 // values declared and not yet met, the root aside
	begun bool
	depth int
	left  [value.MaxDepth]uint32 // values still to come in each open container
}

// Scan returns the length of the message at the start of data. It returns
// [ErrTruncated] when it needs more: call it again with the same bytes and
// those that followed, and it resumes where it stopped. After any other result
// it is ready for a new message. A declared size that breaks a limit is refused
// at once, before the bytes for it arrive.
func (s *Scanner) Scan(data []byte) (int, error) {
	n, err := s.scan(data)
	if !errors.Is(err, ErrTruncated) {
		s.pos, s.nodes, s.owed, s.begun, s.depth = 0, 0, 0, false, 0
	}
	return n, err
}

func (s *Scanner) scan(data []byte) (int, error) {
	maxBytes, maxNodes := int64(s.Limits.MaxBytes), int64(s.Limits.MaxNodes)
	if maxBytes <= 0 {
		maxBytes = math.MaxInt32
	}
	if maxNodes <= 0 {
		maxNodes = DefaultMaxNodes
	}
	for !s.begun || s.depth > 0 {
		if s.pos >= int64(len(data)) {
			return 0, ErrTruncated
		}
		size, children, err := header(data[s.pos:])
		if err != nil {
			return 0, err
		}
		if s.begun {
			s.owed--
			s.left[s.depth-1]--
		}
		s.begun = true
		s.pos += size
		if children >= 0 {
			if s.depth == value.MaxDepth {
				return 0, ErrTooDeep
			}
			s.nodes += children
			s.owed += children
			if s.nodes >= min(maxNodes, math.MaxInt32) {
				return 0, fmt.Errorf("%w: more than %d", ErrTooMany, maxNodes)
			}
			s.left[s.depth] = uint32(children)
			s.depth++
		}
		if s.pos+s.owed > maxBytes { // every value owed takes a byte at least
			return 0, fmt.Errorf("%w: more than %d bytes", ErrTooLarge, maxBytes)
		}
		for s.depth > 0 && s.left[s.depth-1] == 0 {
			s.depth--
		}
	}
	if s.pos > int64(len(data)) {
		return 0, ErrTruncated
	}
	return int(s.pos), nil
}

// header reads the header at the start of b. For a container it returns the
// header's size and the number of values inside; for anything else the size of
// the whole value, and -1.
func header(b []byte) (size, children int64, err error) {
	c := b[0]
	switch {
	case msgpcode.IsFixedNum(c):
		return 1, -1, nil
	case msgpcode.IsFixedString(c):
		return 1 + int64(c&msgpcode.FixedStrMask), -1, nil
	case msgpcode.IsFixedMap(c):
		return 1, 2 * int64(c&msgpcode.FixedMapMask), nil
	case msgpcode.IsFixedArray(c):
		return 1, int64(c & msgpcode.FixedArrayMask), nil
	}
	f := formats[c-msgpcode.Nil]
	if f.fixed == 0 {
		return 0, 0, fmt.Errorf("%w: unknown type byte %#x", ErrMalformed, c)
	}
	if len(b) <= int(f.lenBytes) {
		return 0, 0, ErrTruncated
	}
	var n int64
	for _, digit := range b[1 : 1+f.lenBytes] {
		n = n<<8 | int64(digit)
	}
	size = int64(f.fixed + f.lenBytes)
	if f.perItem > 0 {
		return size, n * int64(f.perItem), nil
	}
	return size + n, -1, nil
}

// formats describes the type bytes from 0xc0 to 0xdf: the bytes each always
// takes, the width of its length field, and the values in each counted item.
var formats = [32]struct{ fixed, lenBytes, perItem uint8 }{
	{1, 0, 0}, {}, {1, 0, 0}, {1, 0, 0}, // nil, unused, false, true
	{1, 1, 0}, {1, 2, 0}, {1, 4, 0}, // bin
	{2, 1, 0}, {2, 2, 0}, {2, 4, 0}, // ext
	{5, 0, 0}, {9, 0, 0}, // float
	{2, 0, 0}, {3, 0, 0}, {5, 0, 0}, {9, 0, 0}, // uint
	{2, 0, 0}, {3, 0, 0}, {5, 0, 0}, {9, 0, 0}, // int
	{3, 0, 0}, {4, 0, 0}, {6, 0, 0}, {10, 0, 0}, {18, 0, 0}, // fixext
	{1, 1, 0}, {1, 2, 0}, {1, 4, 0}, // str
	{1, 2, 1}, {1, 4, 1}, // array
	{1, 2, 2}, {1, 4, 2}, // map
}

// Check returns an error unless data is exactly one message within limits.
func Check(data []byte, limits Limits) error {
	s := Scanner{Limits: limits}
	n, err := s.Scan(data)
	if err == nil && n < len(data) {
		return fmt.Errorf("%w: %d bytes follow it", ErrMalformed, len(data)-n)
	}
	return err
}
