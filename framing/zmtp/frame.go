// Package zmtp reads and writes ZeroMQ's wire protocol, ZMTP 3.1, with the NULL
// mechanism. It also understands peers that speak 3.0.
//
// Each side sends a greeting, then a READY command, then any mix of messages
// and commands.
package zmtp

import (
	"encoding/binary"
	"errors"
	"math"
)

// The ways in which input is refused. Returned errors wrap one of them.
var (
	ErrProtocol = errors.New("zmtp: protocol error")
	ErrTooLarge = errors.New("zmtp: message too large")
)

// MaxHeader is the most that a frame adds to its content.
const MaxHeader = 9

const (
	flagMore    = 1
	flagLong    = 2
	flagCommand = 4
)

// A Message is either a command or the parts of an ordinary message.
type Message struct {
	Command string   // empty for an ordinary message
	Data    []byte   // of a command
	Parts   [][]byte // of an ordinary message; at least one
}

// AppendMessage appends a message of the given parts to dst.
func AppendMessage(dst []byte, parts ...[]byte) []byte {
	for i, part := range parts {
		dst = append(AppendHeader(dst, len(part), i < len(parts)-1), part...)
	}
	return dst
}

// AppendHeader appends what goes before one part of a message, so that a large
// part can be written without being copied. more says that another follows it.
func AppendHeader(dst []byte, size int, more bool) []byte {
	if more {
		return appendHeader(dst, flagMore, size)
	}
	return appendHeader(dst, 0, size)
}

// AppendCommand appends a command, whose name has 1 to 255 bytes, to dst.
func AppendCommand(dst []byte, name string, data []byte) []byte {
	dst = appendHeader(dst, flagCommand, 1+len(name)+len(data))
	return append(append(append(dst, byte(len(name))), name...), data...)
}

func appendHeader(dst []byte, flags byte, size int) []byte {
	if size > math.MaxUint8 {
		return binary.BigEndian.AppendUint64(append(dst, flags|flagLong), uint64(size))
	}
	return append(dst, flags, byte(size))
}
