package pyhost

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"time"
	"unicode/utf8"

	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/framing/value"
)

// A message is a line of JSON, which Python's standard library can read. What
// JSON has no form for is an object with the one key tagKey, whose value is the
// name of a type and then the content. child/brine_wire.py is the other side.
const (
	tagKey     = "\x00"
	timeLayout = "2006-01-02T15:04:05.000000"
)

var errTooDeep = fmt.Errorf("a value is nested more than %d deep", value.MaxDepth)

func encode(m *value.Map) ([]byte, error) {
	plain, err := flatten(m, 0)
	if err != nil {
		return nil, err
	}
	line, err := pyjson.Dump(plain, pyjson.Options{ItemSep: ",", KeySep: ":"})
	return append(line, '\n'), err
}

func tagged(name string, content ...any) *value.Map {
	return value.NewMap(tagKey, &value.List{Items: append([]any{name}, content...)})
}

func flatten(v any, depth int) (any, error) {
	if depth > value.MaxDepth {
		return nil, errTooDeep
	}
	switch x := v.(type) {
	case nil, bool, int64, *big.Int, float64:
		return v, nil
	case string:
		if !utf8.ValidString(x) {
			return flatten([]byte(x), depth)
		}
		return v, nil
	case []byte:
		return tagged("bytes", base64.StdEncoding.EncodeToString(x)), nil
	case time.Time:
		return tagged("datetime", x.Format(timeLayout)), nil
	case *value.List:
		items, err := flattenAll(x.Items, depth)
		return &value.List{Items: items}, err
	case value.Tuple:
		items, err := flattenAll(x, depth)
		return tagged("tuple", items...), err
	case *value.Map:
		return flattenMap(x, depth)
	}
	return nil, fmt.Errorf("a value of the type %s cannot be passed to Python", value.TypeName(v))
}

func flattenAll(items []any, depth int) (flat []any, err error) {
	flat = make([]any, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		flat[i], err = flatten(items[i], depth+1)
	}
	return flat, err
}

func flattenMap(m *value.Map, depth int) (any, error) {
	pairs, plain := make([]any, 0, 2*m.Len()), true
	for key, item := range m.All() {
		text, isText := key.(string)
		pairs, plain = append(pairs, key, item), plain && isText && text != tagKey && utf8.ValidString(text)
	}
	pairs, err := flattenAll(pairs, depth)
	if err != nil || !plain {
		return tagged("dict", pairs...), err
	}
	return value.NewMap(pairs...), nil
}

var errMalformed = errors.New("a message is malformed")

func decode(line []byte) (*value.Map, error) {
	v, err := pyjson.Load(line)
	if err == nil {
		v, err = restore(v)
	}
	m, ok := v.(*value.Map)
	if err == nil && !ok {
		err = errMalformed
	}
	return m, err
}

// restore undoes flatten, in place. The parser has bounded the depth.
func restore(v any) (_ any, err error) {
	switch x := v.(type) {
	case *value.List:
		for i := 0; i < len(x.Items) && err == nil; i++ {
			x.Items[i], err = restore(x.Items[i])
		}
	case *value.Map:
		for key, item := range x.All() {
			if item, err = restore(item); err != nil {
				return nil, err
			}
			x.Set(key, item)
		}
		if x.Has(tagKey) {
			return untag(x.List(tagKey))
		}
	}
	return v, err
}

func untag(parts []any) (any, error) {
	if len(parts) == 0 {
		return nil, errMalformed
	}
	switch name, content := value.Str(parts[0]), parts[1:]; {
	case name == "tuple":
		return value.Tuple(content), nil
	case name == "bytes" && len(content) == 1:
		return base64.StdEncoding.DecodeString(value.Str(content[0]))
	case name == "datetime" && len(content) == 1:
		return time.Parse(timeLayout, value.Str(content[0]))
	case name == "dict" && len(content)%2 == 0:
		m := value.MakeMap(len(content) / 2)
		for i := 0; i < len(content); i += 2 {
			if !value.Hashable(content[i]) {
				return nil, fmt.Errorf("a %s cannot be the key of a dictionary", value.TypeName(content[i]))
			}
			m.Set(content[i], content[i+1])
		}
		return m, nil
	}
	return nil, errMalformed
}
