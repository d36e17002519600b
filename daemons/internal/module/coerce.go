package module

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/brine/brine/framing/value"
)

// Coercer is an argument type that converts values itself. Coerce must accept
// nil, and its error completes the phrase "argument 'name' ...".
type Coercer interface {
	Coerce(v any) error
}

// Opt is an argument for which None is not the same as the zero value.
type Opt[T any] struct {
	Value T
	Set   bool // it is not None
	Given bool // the caller passed it, even if as None
}

// Some returns an Opt that holds v.
func Some[T any](v T) Opt[T] { return Opt[T]{Value: v, Set: true, Given: true} }

// Or returns the value, or fallback for None.
func (o Opt[T]) Or(fallback T) T {
	if o.Set {
		return o.Value
	}
	return fallback
}

// Coerce implements Coercer.
func (o *Opt[T]) Coerce(v any) error {
	o.Set = v != nil
	return coerce(&o.Value, v)
}

func (o *Opt[T]) markGiven() { o.Given = true }

// coerce stores v through the pointer dst. None leaves the zero value.
func coerce(dst, v any) (err error) {
	switch d := dst.(type) {
	case Coercer:
		return d.Coerce(v)
	case *any:
		*d = v
	case *bool:
		*d = value.Truthy(v)
	case *string:
		*d, err = toText(v)
	case *int64:
		*d, err = toInt(v)
	case *int:
		var n int64
		n, err = toInt(v)
		*d = int(n)
	case *float64:
		*d, err = toFloat(v)
	case *[]string:
		*d, err = toTexts(v)
	case *[]any:
		var ok bool
		if *d, ok = value.Items(v); !ok && v != nil {
			return mismatch("a list", v)
		}
	case **value.Map:
		var ok bool
		if *d, ok = v.(*value.Map); !ok && v != nil {
			return mismatch("a dictionary", v)
		}
	default:
		return fmt.Errorf("cannot be stored in a %T", dst)
	}
	return err
}

// mismatch names the type and not the value, which may be a secret.
func mismatch(want string, v any) error {
	return fmt.Errorf("must be %s, not %s", want, value.TypeName(v))
}

// toText takes any scalar, since the command line turns 42 into a number.
func toText(v any) (string, error) {
	switch v := v.(type) {
	case nil:
		return "", nil
	case []byte:
		return string(v), nil
	case *value.List, value.Tuple, *value.Map, value.Ext:
		return "", mismatch("a string", v)
	}
	return value.Str(v), nil
}

// toTexts takes a list of scalars, or one scalar as a list of one.
func toTexts(v any) ([]string, error) {
	if v == nil {
		return nil, nil
	}
	items, ok := value.Items(v)
	if !ok {
		items = []any{v}
	}
	texts := make([]string, len(items))
	for i, item := range items {
		var err error
		if texts[i], err = toText(item); err != nil {
			return nil, mismatch("a string or a list of strings", item)
		}
	}
	return texts, nil
}

func toInt(v any) (int64, error) {
	switch v := v.(type) {
	case nil:
		return 0, nil
	case int64:
		return v, nil
	case bool:
		if v {
			return 1, nil
		}
		return 0, nil
	case *big.Int:
		return 0, fmt.Errorf("is too large")
	case float64:
		if v == math.Trunc(v) && math.Abs(v) < 1<<63 {
			return int64(v), nil
		}
	case string:
		if n, err := strconv.ParseInt(strings.TrimSpace(v), 10, 64); err == nil {
			return n, nil
		}
	}
	return 0, mismatch("an integer", v)
}

func toFloat(v any) (float64, error) {
	switch v := v.(type) {
	case float64:
		return v, nil
	case string:
		if f, err := strconv.ParseFloat(strings.TrimSpace(v), 64); err == nil {
			return f, nil
		}
	}
	n, err := toInt(v)
	if err != nil {
		return 0, mismatch("a number", v)
	}
	return float64(n), nil
}
