// Package pyjson reads and writes JSON as Python's json module does, on Brine's
// value model: objects keep their order, integers have any size, and NaN and
// Infinity are numbers.
package pyjson

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"unicode/utf8"

	"github.com/brine/brine/framing/value"
)

// maxDigits is Python's limit on an integer's text, whose reading is quadratic.
const maxDigits = 4300

// Error says why and where a text was refused.
type Error struct {
	Line, Column int // from 1, in characters
	Char         int // from 0
	Cause        string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s: line %d column %d (char %d)", e.Cause, e.Line, e.Column, e.Char)
}

// Load reads one JSON value. As in Python, the last of a repeated key wins, and
// a byte order mark selects UTF-8, UTF-16 or UTF-32. Every error is an [*Error].
func Load(src []byte) (any, error) {
	src, err := toUTF8(src)
	if err != nil {
		return nil, err
	}
	r := reader{src: src}
	v, err := r.value(0)
	if err != nil {
		return nil, err
	}
	if r.skipSpace(); r.pos < len(src) {
		return nil, r.fail("Extra data")
	}
	return v, nil
}

type reader struct {
	src []byte
	pos int
}

func (r *reader) fail(cause string) error { return errorAfter(r.src[:r.pos], cause) }

// errorAfter places a fault at the end of the text that was read.
func errorAfter(read []byte, cause string) error {
	return &Error{
		Line:   1 + bytes.Count(read, []byte("\n")),
		Column: 1 + utf8.RuneCount(read[bytes.LastIndexByte(read, '\n')+1:]),
		Char:   utf8.RuneCount(read),
		Cause:  cause,
	}
}

// peek returns the next byte, or 0 at the end.
func (r *reader) peek() byte {
	if r.pos < len(r.src) {
		return r.src[r.pos]
	}
	return 0
}

func (r *reader) skipSpace() {
	for c := r.peek(); c == ' ' || c == '\n' || c == '\t' || c == '\r'; c = r.peek() {
		r.pos++
	}
}

// take consumes word if it comes next.
func (r *reader) take(word string) bool {
	if len(r.src)-r.pos < len(word) || string(r.src[r.pos:r.pos+len(word)]) != word {
		return false
	}
	r.pos += len(word)
	return true
}

// token is take, after any white space.
func (r *reader) token(word string) bool {
	r.skipSpace()
	return r.take(word)
}

func (r *reader) value(depth int) (any, error) {
	r.skipSpace()
	switch c := r.peek(); {
	case c == '"':
		return r.text()
	case (c == '{' || c == '[') && depth >= value.MaxDepth:
		return nil, r.fail(fmt.Sprintf("Nested more than %d levels deep", value.MaxDepth))
	case r.take("{"):
		return r.object(depth + 1)
	case r.take("["):
		return r.array(depth + 1)
	case r.take("null"):
		return nil, nil
	case r.take("true"):
		return true, nil
	case r.take("false"):
		return false, nil
	case r.take("NaN"):
		return math.NaN(), nil
	case r.take("Infinity"):
		return math.Inf(1), nil
	case r.take("-Infinity"):
		return math.Inf(-1), nil
	}
	return r.number()
}

func (r *reader) object(depth int) (any, error) {
	m := value.NewMap()
	for !r.token("}") {
		if m.Len() > 0 && !r.take(",") {
			return nil, r.fail("Expecting ',' delimiter")
		}
		if r.skipSpace(); r.peek() != '"' {
			return nil, r.fail("Expecting property name enclosed in double quotes")
		}
		key, err := r.text()
		if err != nil {
			return nil, err
		}
		if !r.token(":") {
			return nil, r.fail("Expecting ':' delimiter")
		}
		val, err := r.value(depth)
		if err != nil {
			return nil, err
		}
		m.Set(key, val)
	}
	return m, nil
}

func (r *reader) array(depth int) (any, error) {
	list := &value.List{}
	for !r.token("]") {
		if len(list.Items) > 0 && !r.take(",") {
			return nil, r.fail("Expecting ',' delimiter")
		}
		item, err := r.value(depth)
		if err != nil {
			return nil, err
		}
		list.Items = append(list.Items, item)
	}
	return list, nil
}

// digits consumes a run of digits and reports whether there was one.
func (r *reader) digits() bool {
	start := r.pos
	for c := r.peek(); c >= '0' && c <= '9'; c = r.peek() {
		r.pos++
	}
	return r.pos > start
}

func (r *reader) number() (any, error) {
	start := r.pos
	r.take("-")
	first := r.pos
	if !r.take("0") && !r.digits() {
		r.pos = start
		return nil, r.fail("Expecting value")
	}
	whole := r.pos
	if r.take(".") && !r.digits() {
		r.pos = whole
	}
	if mantissa := r.pos; r.take("e") || r.take("E") {
		if _ = r.take("+") || r.take("-"); !r.digits() {
			r.pos = mantissa
		}
	}
	text := r.src[start:r.pos]
	if r.pos > whole {
		f, _ := strconv.ParseFloat(string(text), 64) // overflow gives infinity, as in Python
		return f, nil
	}
	if whole-first > maxDigits {
		r.pos = start
		return nil, r.fail(fmt.Sprintf("Integer has more than %d digits", maxDigits))
	}
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		return n, nil
	}
	n, _ := new(big.Int).SetString(string(text), 10)
	return n, nil
}
