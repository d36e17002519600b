package value

import (
	"bytes"
	"math"
	"math/big"
	"slices"
	"time"
)

// Equal reports what Python's a == b would: numbers compare by value across
// types, maps ignore order, and text never equals bytes. Distinct values that
// nest deeper than [MaxDepth] are unequal.
func Equal(a, b any) bool { return equal(a, b, 0) }

func equal(a, b any, depth int) bool {
	if depth > MaxDepth {
		return false
	}
	same := func(x, y any) bool { return equal(x, y, depth+1) }
	switch x := a.(type) {
	case nil:
		return b == nil
	case string:
		return a == b
	case int64:
		if y, ok := b.(int64); ok {
			return x == y
		}
		return sameNumber(a, b)
	case bool, float64, *big.Int:
		return sameNumber(a, b)
	case []byte:
		y, ok := b.([]byte)
		return ok && bytes.Equal(x, y)
	case time.Time:
		y, ok := b.(time.Time)
		return ok && x.Equal(y)
	case Ext:
		return a == b
	case Tuple:
		y, ok := b.(Tuple)
		return ok && slices.EqualFunc(x, y, same)
	case *List:
		y, ok := b.(*List)
		return ok && (x == y || slices.EqualFunc(x.Items, y.Items, same))
	case *Map:
		y, ok := b.(*Map)
		if !ok || x.Len() != y.Len() {
			return false
		}
		if x == y {
			return true
		}
		for k, v := range x.All() {
			if w, ok := y.Lookup(k); !ok || !same(v, w) {
				return false
			}
		}
		return true
	}
	return false
}

func sameNumber(a, b any) bool {
	x, y := exact(a), exact(b)
	return x != nil && y != nil && x.Cmp(y) == 0
}

// exact returns a number without rounding, or nil for NaN and other types.
func exact(v any) *big.Float {
	switch x := v.(type) {
	case bool:
		return exact(hashKey(x))
	case int64:
		return new(big.Float).SetInt64(x)
	case *big.Int:
		return new(big.Float).SetInt(x)
	case float64:
		if !math.IsNaN(x) {
			return big.NewFloat(x)
		}
	}
	return nil
}
