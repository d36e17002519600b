package pack

import (
	"bytes"
	"fmt"
	"io"
	"time"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/brine/brine/framing/value"
)

// Salt packs a datetime as an extension that holds its text.
const (
	datetimeExt    = 78
	datetimeLayout = "20060102T15:04:05.000000"
)

// Decode reads exactly one message. A bin is bytes; a str is text, unless it is
// not UTF-8, and then it is bytes. The result shares no memory with data.
func Decode(data []byte, limits Limits) (any, error) { return decode(data, limits, false) }

// DecodeLoose is [Decode] as Salt reads its network channels, where peers do
// not tell text from bytes: whatever is valid UTF-8 is text, even in a bin.
func DecodeLoose(data []byte, limits Limits) (any, error) { return decode(data, limits, true) }

// AsMap wraps a call of [Decode] or [DecodeLoose] whose result must be a map.
func AsMap(v any, err error) (*value.Map, error) {
	if err != nil {
		return nil, err
	}
	m, ok := v.(*value.Map)
	if !ok {
		return nil, fmt.Errorf("%w: want a map, got %s", ErrMalformed, value.TypeName(v))
	}
	return m, nil
}

func decode(data []byte, limits Limits, loose bool) (any, error) {
	if err := Check(data, limits); err != nil {
		return nil, err
	}
	d := decoder{lib: msgpack.GetDecoder(), data: data, src: bytes.NewReader(data), loose: loose}
	defer msgpack.PutDecoder(d.lib)
	d.lib.Reset(d.src)
	return d.value()
}

// decoder walks a message that Check has passed, so it may trust every length.
type decoder struct {
	lib   *msgpack.Decoder
	data  []byte
	src   *bytes.Reader // over data; lib reads it without buffering
	loose bool
}

func (d *decoder) value() (any, error) {
	c, err := d.lib.PeekCode()
	switch {
	case err != nil:
		return nil, err
	case msgpcode.IsString(c), msgpcode.IsBin(c):
		return d.text(d.loose || !msgpcode.IsBin(c))
	case isMap(c):
		return d.dict()
	case isArray(c):
		return d.list()
	case msgpcode.IsExt(c):
		return d.ext()
	case c == msgpcode.Nil:
		return nil, d.lib.DecodeNil()
	case c == msgpcode.False, c == msgpcode.True:
		return d.lib.DecodeBool()
	case c == msgpcode.Float, c == msgpcode.Double:
		return d.lib.DecodeFloat64()
	case c == msgpcode.Uint64:
		n, err := d.lib.DecodeUint64()
		return value.Of(n), err
	}
	return d.lib.DecodeInt64()
}

// take returns the next n bytes as a slice of the input.
func (d *decoder) take(n int) ([]byte, error) {
	end, err := d.src.Seek(int64(n), io.SeekCurrent)
	if err != nil {
		return nil, err
	}
	return d.data[end-int64(n) : end], nil
}

func (d *decoder) text(mayBeText bool) (any, error) {
	n, err := d.lib.DecodeBytesLen()
	if err != nil {
		return nil, err
	}
	b, err := d.take(n)
	if mayBeText && utf8.Valid(b) {
		return string(b), err
	}
	return bytes.Clone(b), err
}

func (d *decoder) list() (any, error) {
	n, err := d.lib.DecodeArrayLen()
	if err != nil {
		return nil, err
	}
	l := &value.List{Items: make([]any, n)}
	for i := range l.Items {
		if l.Items[i], err = d.value(); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (d *decoder) dict() (any, error) {
	n, err := d.lib.DecodeMapLen()
	if err != nil {
		return nil, err
	}
	m := value.MakeMap(n)
	for range n {
		k, err := d.value()
		if err != nil {
			return nil, err
		}
		if !value.Hashable(k) {
			return nil, fmt.Errorf("%w: a %s as a map key", ErrMalformed, value.TypeName(k))
		}
		v, err := d.value()
		if err != nil {
			return nil, err
		}
		m.Set(k, v)
	}
	return m, nil
}

func (d *decoder) ext() (any, error) {
	kind, n, err := d.lib.DecodeExtHeader()
	if err != nil {
		return nil, err
	}
	b, err := d.take(n)
	if err != nil || kind != datetimeExt {
		return value.Ext{Type: kind, Data: string(b)}, err
	}
	t, err := time.Parse(datetimeLayout, string(b))
	if err != nil {
		return nil, fmt.Errorf("%w: %.40q is not a datetime", ErrMalformed, b)
	}
	return t, nil
}
