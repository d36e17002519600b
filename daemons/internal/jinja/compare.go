package jinja

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/framing/value"
)

// holds applies a comparison operator. b may be a *borrowed.
func (s *State) holds(op string, a, b any) bool {
	switch op {
	case "in":
		return s.Contains(b, a)
	case "not in":
		return !s.Contains(b, a)
	case "==":
		return s.Equal(a, owned(b))
	case "!=":
		return !s.Equal(a, owned(b))
	}
	c, ordered := s.order(op, a, owned(b), 0)
	return ordered && (c < 0 && op[0] == '<' || c > 0 && op[0] == '>' || c == 0 && len(op) == 2)
}

// Equal is Python's a == b. Unlike value.Equal it knows the engine's own types
// and stops when the render must.
func (s *State) Equal(a, b any) bool { return s.equal(a, b, 0) }

func (s *State) equal(a, b any, depth int) bool {
	s.Descend(depth)
	if x, y := s.lenient(a), s.lenient(b); x || y {
		return x && y
	}
	same := func(x, y any) bool { return s.equal(x, y, depth+1) }
	switch x := a.(type) {
	case value.Tuple:
		y, ok := b.(value.Tuple)
		return ok && slices.EqualFunc(x, y, same)
	case *value.List:
		y, ok := b.(*value.List)
		return ok && (x == y || slices.EqualFunc(x.Items, y.Items, same))
	case *value.Map:
		y, ok := b.(*value.Map)
		if !ok || x == y || x.Len() != y.Len() {
			return x == y
		}
		for k, v := range x.All() {
			if w, ok := y.Lookup(k); !ok || !same(v, w) {
				return false
			}
		}
		return true
	case *view:
		y, ok := b.(*view)
		if !ok || x == y || len(x.items) != len(y.items) {
			return x == y
		}
		if x.setLike() && y.setLike() {
			return !slices.ContainsFunc(x.items, func(item any) bool { return s.indexOf(y.items, item, depth+1) < 0 })
		}
		return x.kind == kindRange && y.kind == kindRange && slices.EqualFunc(x.items, y.items, same)
	case Object, *Func:
		return a == b
	}
	return value.Equal(a, b)
}

func (s *State) indexOf(items []any, wanted any, depth int) int {
	return slices.IndexFunc(items, func(item any) bool { return s.equal(item, wanted, depth) })
}

// Contains is Python's item in container.
func (s *State) Contains(container, item any) bool {
	switch x := container.(type) {
	case string:
		return strings.Contains(x, s.Text(item))
	case *value.Map:
		return x.Has(s.Key(item))
	case *borrowed:
		key := s.Key(item)
		return x.having(key).Has(key)
	case []byte:
		if part, ok := item.([]byte); ok {
			return bytes.Contains(x, part)
		}
		s.Int(item)
	case *view:
		if x.kind == kindKeys || x.kind == kindSet {
			s.Key(item)
		}
	case Container:
		return x.Contains(s, item)
	}
	return s.indexOf(s.Items(container), item, 0) >= 0
}

// Less is Python's a < b.
func (s *State) Less(a, b any) bool { return s.holds("<", a, b) }

// order compares a with b. They are unordered if a NaN decides.
func (s *State) order(op string, a, b any, depth int) (c int, ordered bool) {
	s.Descend(depth)
	switch x := s.defined(a).(type) {
	case string:
		if y, ok := b.(string); ok {
			return strings.Compare(x, y), true
		}
	case []byte:
		if y, ok := b.([]byte); ok {
			return bytes.Compare(x, y), true
		}
	case time.Time:
		if y, ok := b.(time.Time); ok {
			return x.Compare(y), true
		}
	case value.Tuple:
		if y, ok := b.(value.Tuple); ok {
			return s.orderItems(op, x, y, depth+1)
		}
	case *value.List:
		if y, ok := b.(*value.List); ok {
			return s.orderItems(op, x.Items, y.Items, depth+1)
		}
	}
	x, ok1 := number(a)
	y, ok2 := number(s.defined(b))
	if !ok1 || !ok2 {
		s.Failf("'%s' not supported between instances of '%s' and '%s'", op, TypeName(a), TypeName(b))
	}
	if i, ok := x.(int64); ok {
		if j, ok := y.(int64); ok {
			return cmp.Compare(i, j), true
		}
	}
	if p, q := exact(x), exact(y); p != nil && q != nil {
		return p.Cmp(q), true
	}
	return 0, false
}

func (s *State) orderItems(op string, a, b []any, depth int) (int, bool) {
	for i := range min(len(a), len(b)) {
		if !s.equal(a[i], b[i], depth) {
			return s.order(op, a[i], b[i], depth)
		}
	}
	return cmp.Compare(len(a), len(b)), true
}

// exact returns a number without rounding, or nil for NaN.
func exact(n any) *big.Float {
	f, ok := n.(float64)
	switch {
	case !ok:
		return new(big.Float).SetInt(bigInt(n))
	case math.IsNaN(f):
		return nil
	}
	return big.NewFloat(f)
}

// Sorted is Python's sorted, with a key that may be nil.
func (s *State) Sorted(items []any, key func(any) any, reverse bool) []any {
	s.Reserve(len(items), 2*itemCost)
	pairs := make([][2]any, len(items))
	for i, item := range items {
		if pairs[i] = [2]any{item, item}; key != nil {
			pairs[i][0] = key(item)
		}
	}
	slices.SortStableFunc(pairs, func(a, b [2]any) int {
		c, _ := s.order("<", a[0], b[0], 0)
		if reverse {
			return -c
		}
		return c
	})
	out := make([]any, len(pairs))
	for i, pair := range pairs {
		out[i] = pair[1]
	}
	return out
}
