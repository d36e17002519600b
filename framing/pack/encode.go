package pack

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"time"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/brine/brine/framing/value"
)

// Encode packs v byte for byte as Python's msgpack does with use_bin_type:
// text as str, bytes as bin, integers in their shortest form. As in Salt, an
// integer beyond 64 bits becomes its decimal text. A string that is not UTF-8
// is packed as bin, since Python's event readers refuse it in a str.
//
// v is anything that [value.Of] takes, and may contain [Raw] values.
func Encode(v any) ([]byte, error) { return Append(nil, v) }

// Append is [Encode] onto the end of dst.
func Append(dst []byte, v any) ([]byte, error) {
	e := encoder{lib: msgpack.GetEncoder(), out: bytes.NewBuffer(dst)}
	defer msgpack.PutEncoder(e.lib)
	e.lib.Reset(e.out)
	if err := e.value(value.Of(v), 0); err != nil {
		return dst, err
	}
	return e.out.Bytes(), nil
}

// MaxBytesHeader is the most that [AppendBytesHeader] appends.
const MaxBytesHeader = 5

// AppendBytesHeader appends what goes before size bytes that are packed as a
// bin, so that they can be packed where they lie.
func AppendBytesHeader(dst []byte, size int) []byte {
	switch {
	case size <= math.MaxUint8:
		return append(dst, msgpcode.Bin8, byte(size))
	case size <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, msgpcode.Bin16), uint16(size))
	}
	return binary.BigEndian.AppendUint32(append(dst, msgpcode.Bin32), uint32(size))
}

// tailRoom is kept free after a large value, or the few fields and the MAC that
// follow it could make the buffer double.
const tailRoom = 512

type encoder struct {
	lib *msgpack.Encoder
	out *bytes.Buffer // lib writes to it without buffering
}

func (e encoder) value(v any, depth int) error {
	switch x := v.(type) {
	case nil:
		return e.lib.EncodeNil()
	case bool:
		return e.lib.EncodeBool(x)
	case int64:
		return e.lib.EncodeInt(x)
	case *big.Int:
		if x.IsUint64() {
			return e.lib.EncodeUint(x.Uint64())
		}
		return e.lib.EncodeString(x.String())
	case float64:
		return e.lib.EncodeFloat64(x)
	case string:
		if utf8.ValidString(x) {
			e.expect(len(x))
			return e.lib.EncodeString(x)
		}
		return e.bytes([]byte(x))
	case []byte:
		return e.bytes(x)
	case Raw:
		e.out.Write(x)
		return nil
	case time.Time:
		return e.ext(datetimeExt, x.Format(datetimeLayout))
	case value.Ext:
		return e.ext(x.Type, x.Data)
	case *value.List:
		return e.list(x.Items, depth)
	case value.Tuple:
		return e.list(x, depth)
	case *value.Map:
		return e.dict(x, depth)
	}
	return fmt.Errorf("msgpack: cannot pack a %T", v)
}

// expect makes room for a value of the given size, if that is large.
func (e encoder) expect(size int) {
	if size > tailRoom {
		e.out.Grow(size + tailRoom)
	}
}

func (e encoder) bytes(b []byte) error {
	e.expect(len(b))
	err := e.lib.EncodeBytesLen(len(b))
	e.out.Write(b)
	return err
}

func (e encoder) ext(kind int8, data string) error {
	err := e.lib.EncodeExtHeader(kind, len(data))
	e.out.WriteString(data)
	return err
}

func (e encoder) list(items []any, depth int) error {
	if depth == value.MaxDepth {
		return ErrTooDeep
	}
	if err := e.lib.EncodeArrayLen(len(items)); err != nil {
		return err
	}
	for _, item := range items {
		if err := e.value(item, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (e encoder) dict(m *value.Map, depth int) error {
	if depth == value.MaxDepth {
		return ErrTooDeep
	}
	if err := e.lib.EncodeMapLen(m.Len()); err != nil {
		return err
	}
	for k, v := range m.All() {
		if err := e.value(k, depth+1); err != nil {
			return err
		}
		if err := e.value(v, depth+1); err != nil {
			return err
		}
	}
	return nil
}
