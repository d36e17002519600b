package pyjson

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The characters that have a short escape, and the letter of each.
const (
	shortEscaped = "\"\\\b\f\n\r\t/"
	shortLetters = `"\bfnrt/`
)

// text reads the string whose opening quote comes next.
func (r *reader) text() (any, error) {
	quote := r.pos
	r.pos++
	var out []byte // what precedes run, once there has been an escape
	for run := r.pos; r.pos < len(r.src); {
		switch c := r.src[r.pos]; {
		case c == '"':
			tail := r.src[run:r.pos]
			if r.pos++; out != nil {
				tail = append(out, tail...)
			}
			return string(tail), nil
		case c == '\\' && r.pos+1 < len(r.src):
			out = append(out, r.src[run:r.pos]...)
			char, err := r.escape()
			if err != nil {
				return nil, err
			}
			out, run = utf8.AppendRune(out, char), r.pos
		case c < ' ':
			return nil, r.fail("Invalid control character at")
		default:
			r.pos++
		}
	}
	r.pos = quote
	return nil, r.fail("Unterminated string starting at")
}

// escape reads one escape, or a surrogate pair. Half a pair becomes U+FFFD when
// appended, since text in the value model is UTF-8.
func (r *reader) escape() (rune, error) {
	if i := strings.IndexByte(shortLetters, r.src[r.pos+1]); i >= 0 {
		r.pos += 2
		return rune(shortEscaped[i]), nil
	}
	if r.src[r.pos+1] != 'u' {
		return 0, r.fail(`Invalid \escape`)
	}
	char, ok := codeUnit(r.src[r.pos:])
	if !ok || r.pos+len(`\uXXXX`) == len(r.src) {
		r.pos++
		return 0, r.fail(`Invalid \uXXXX escape`)
	}
	r.pos += len(`\uXXXX`)
	if low, ok := codeUnit(r.src[r.pos:]); ok {
		if joined := utf16.DecodeRune(char, low); joined != utf8.RuneError {
			r.pos += len(`\uXXXX`)
			return joined, nil
		}
	}
	return char, nil
}

func codeUnit(b []byte) (rune, bool) {
	if len(b) < len(`\uXXXX`) || b[0] != '\\' || b[1] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(b[2:6]), 16, 16)
	return rune(n), err == nil
}

// toUTF8 returns src as valid UTF-8 without a byte order mark.
func toUTF8(src []byte) ([]byte, error) {
	switch {
	case bytes.HasPrefix(src, []byte("\xff\xfe\x00\x00")):
		return widen(src[4:], 4, binary.LittleEndian)
	case bytes.HasPrefix(src, []byte("\x00\x00\xfe\xff")):
		return widen(src[4:], 4, binary.BigEndian)
	case bytes.HasPrefix(src, []byte("\xff\xfe")):
		return widen(src[2:], 2, binary.LittleEndian)
	case bytes.HasPrefix(src, []byte("\xfe\xff")):
		return widen(src[2:], 2, binary.BigEndian)
	}
	src = bytes.TrimPrefix(src, []byte("\ufeff"))
	if utf8.Valid(src) {
		return src, nil
	}
	for i := 0; ; {
		char, size := utf8.DecodeRune(src[i:])
		if char == utf8.RuneError && size <= 1 {
			return nil, errorAfter(src[:i], "Invalid UTF-8")
		}
		i += size
	}
}

// widen converts UTF-16 or UTF-32, whose units have the given size.
func widen(src []byte, size int, order binary.ByteOrder) ([]byte, error) {
	out := make([]byte, 0, len(src)/size)
	for len(src) >= size {
		char, used := rune(order.Uint16(src)), size
		if size == 4 {
			char = rune(order.Uint32(src))
		} else if len(src) >= 4 {
			if joined := utf16.DecodeRune(char, rune(order.Uint16(src[2:]))); joined != utf8.RuneError {
				char, used = joined, 4
			}
		}
		if !utf8.ValidRune(char) {
			break
		}
		out, src = utf8.AppendRune(out, char), src[used:]
	}
	if len(src) > 0 {
		return nil, errorAfter(out, "Invalid UTF-"+strconv.Itoa(8*size))
	}
	return out, nil
}
