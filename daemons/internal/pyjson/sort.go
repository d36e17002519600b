package pyjson

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/brine/brine/framing/value"
)

// SortKeys sorts a map's keys in place as Python's sorted would. Where Python
// refuses to compare two of them it fails too, leaving the order unspecified.
func SortKeys(keys []any) (err error) {
	slices.SortStableFunc(keys, func(a, b any) int {
		order, ok := Compare(a, b)
		if !ok && err == nil {
			err = fmt.Errorf("'<' not supported between instances of '%s' and '%s'", value.TypeName(a), value.TypeName(b))
		}
		return order
	})
	return err
}

// Compare orders two keys, and reports whether Python could.
func Compare(a, b any) (order int, ok bool) {
	switch x := a.(type) {
	case string:
		y, ok := b.(string)
		return cmp.Compare(x, y), ok
	case []byte:
		y, ok := b.([]byte)
		return bytes.Compare(x, y), ok
	case time.Time:
		y, ok := b.(time.Time)
		return x.Compare(y), ok
	case value.Tuple:
		y, ok := b.(value.Tuple)
		for i := range min(len(x), len(y)) {
			if !value.Equal(x[i], y[i]) {
				return Compare(x[i], y[i])
			}
		}
		return cmp.Compare(len(x), len(y)), ok
	}
	if x, y := number(a), number(b); x != nil && y != nil {
		return x.Cmp(y), true
	}
	return 0, false
}

// number returns v without rounding, or nil if it is not a number. NaN, which
// has no place in an order, goes last.
func number(v any) *big.Float {
	switch x := v.(type) {
	case bool:
		if x {
			return big.NewFloat(1)
		}
		return big.NewFloat(0)
	case int64:
		return new(big.Float).SetInt64(x)
	case *big.Int:
		return new(big.Float).SetInt(x)
	case float64:
		if math.IsNaN(x) {
			x = math.Inf(1)
		}
		return big.NewFloat(x)
	}
	return nil
}
