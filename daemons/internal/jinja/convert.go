package jinja

import (
	"errors"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/brine/brine/framing/value"
)

func (s *State) wrongType(want string, v any) {
	s.Failf("expected %s, not '%s'", want, TypeName(s.defined(v)))
}

// Text returns v, which must be a str.
func (s *State) Text(v any) string {
	text, ok := v.(string)
	if !ok {
		s.wrongType("str", v)
	}
	return text
}

// Int returns v, which must be an int that fits 64 bits, or a bool.
func (s *State) Int(v any) int {
	n, ok := smallInt(v)
	if !ok {
		s.wrongType("an integer of at most 64 bits", v)
	}
	return n
}

// Dict returns v, which must be a dict.
func (s *State) Dict(v any) *value.Map {
	m, ok := v.(*value.Map)
	if !ok {
		s.wrongType("dict", v)
	}
	return m
}

// Float returns the number v as a float.
func (s *State) Float(v any) float64 {
	n, _ := number(v)
	switch x := n.(type) {
	case float64:
		return x
	case int64:
		return float64(x)
	case *big.Int:
		f, _ := x.Float64()
		if math.IsInf(f, 0) {
			s.Failf("int too large to convert to float")
		}
		return f
	}
	s.wrongType("a number", v)
	return 0
}

// Truth is Python's bool(v).
func (s *State) Truth(v any) bool {
	switch x := v.(type) {
	case bool:
		return x
	case *Undefined:
		return !s.lenient(x)
	case *borrowed:
		return x.current().Len() > 0
	case *view:
		return len(x.items) > 0 || x.kind == kindGenerator
	}
	return value.Truthy(v)
}

// Iterable reports whether [State.Items] takes v.
func (s *State) Iterable(v any) bool {
	switch v.(type) {
	case string, []byte, *value.List, value.Tuple, *value.Map, *borrowed, *view:
		return true
	}
	return s.lenient(v)
}

// Items returns what iterating over v yields. The caller must not change it.
func (s *State) Items(v any) []any {
	switch x := v.(type) {
	case *value.List:
		return x.Items
	case value.Tuple:
		return x
	case *value.Map:
		s.Charge(x.Len(), itemCost/2)
		return x.Keys()
	case *view:
		items := x.items
		if x.kind == kindGenerator {
			x.items = nil
		}
		return items
	case string:
		s.Charge(len(x), itemCost)
		items := make([]any, 0, len(x))
		for c := range strings.SplitSeq(x, "") {
			items = append(items, s.part(x, c))
		}
		return items
	case []byte:
		s.Charge(len(x), itemCost)
		items := make([]any, len(x))
		for i, c := range x {
			items[i] = int64(c)
		}
		return items
	}
	if !s.lenient(v) {
		s.Failf("'%s' object is not iterable", TypeName(v))
	}
	return nil
}

// Len is Python's len(v).
func (s *State) Len(v any) int {
	switch x := v.(type) {
	case string:
		return utf8.RuneCountInString(x)
	case []byte:
		return len(x)
	case *value.List:
		return len(x.Items)
	case value.Tuple:
		return len(x)
	case *value.Map:
		return x.Len()
	case *borrowed:
		return x.current().Len()
	case *loop:
		return x.length(s)
	case *view:
		if x.kind != kindGenerator {
			return len(x.items)
		}
	}
	if !s.lenient(v) {
		s.Failf("object of type '%s' has no len()", TypeName(v))
	}
	return 0
}

// Key returns v as a key of a dict. Only plain data can be one.
func (s *State) Key(v any) any {
	if s.lenient(v) {
		return value.Ext{Data: "Undefined"}
	}
	if !s.hashable(v) {
		s.Failf("unhashable type: '%s'", TypeName(v))
	}
	return v
}

func (s *State) hashable(v any) bool {
	switch x := v.(type) {
	case string, int64, nil, bool, float64, *big.Int, []byte, time.Time, value.Ext:
		return true
	case value.Tuple:
		// A map spells out such a key, so it must be of bounded size.
		s.Charge(s.Weigh(x, 0), 1)
		return s.allHashable(x)
	}
	return false
}

func (s *State) allHashable(t value.Tuple) bool {
	return !slices.ContainsFunc(t, func(item any) bool {
		if inner, ok := item.(value.Tuple); ok {
			return !s.allHashable(inner)
		}
		return s.lenient(item) || !s.hashable(item)
	})
}

// Put is Python's m[key] = v.
func (s *State) Put(m *value.Map, key, v any) {
	s.Tick()
	before := m.Len()
	m.Set(s.Key(key), v)
	s.Charge(m.Len()-before, entryCost)
}

// number returns v as an int64, *big.Int or float64, if it is a number.
func number(v any) (any, bool) {
	switch x := v.(type) {
	case int64, float64, *big.Int:
		return v, true
	case bool:
		if x {
			return int64(1), true
		}
		return int64(0), true
	}
	return nil, false
}

func smallInt(v any) (int, bool) {
	n, _ := number(v)
	i, ok := n.(int64)
	return int(i), ok
}

// bigInt returns an int or bool, which the caller must not change, or nil.
func bigInt(v any) *big.Int {
	if n, ok := smallInt(v); ok {
		return big.NewInt(int64(n))
	}
	n, _ := v.(*big.Int)
	return n
}

// Trunc is Python's int(v) for a number.
func (s *State) Trunc(v any) any {
	if n := bigInt(v); n != nil {
		return value.Of(n)
	}
	f := s.Float(v)
	if math.IsNaN(f) || math.IsInf(f, 0) {
		s.Failf("cannot convert float %s to integer", value.Repr(f))
	}
	n, _ := big.NewFloat(f).Int(nil)
	return value.Of(n)
}

// ParseInt is Python's int(text, base).
func ParseInt(text string, base int) (any, bool) {
	text = strings.ToLower(strings.TrimFunc(text, isSpace))
	sign := ""
	if text != "" && (text[0] == '-' || text[0] == '+') {
		sign, text = text[:1], text[1:]
	}
	if len(text) > 2 && text[0] == '0' {
		if i := strings.IndexByte("box", text[1]); i >= 0 && (base == 0 || base == []int{2, 8, 16}[i]) {
			base, text = []int{2, 8, 16}[i], strings.TrimPrefix(text[2:], "_")
		}
	}
	if base == 0 {
		if base = 10; strings.HasPrefix(text, "0") && strings.Trim(text, "0_") != "" {
			return nil, false
		}
	}
	if base < 2 || base > 36 || len(text) > maxIntBits || strings.ContainsAny(text, "+-") ||
		strings.Trim(text, "_") != text || strings.Contains(text, "__") {
		return nil, false
	}
	text = sign + strings.ReplaceAll(text, "_", "")
	if n, err := strconv.ParseInt(text, base, 64); err == nil {
		return n, true
	}
	n, ok := new(big.Int).SetString(text, base)
	if !ok || n.BitLen() > maxIntBits {
		return nil, false
	}
	return n, true
}

// ParseFloat is Python's float(text).
func ParseFloat(text string) (float64, bool) {
	text = strings.TrimFunc(text, isSpace)
	isDigit := func(i int) bool { return i >= 0 && i < len(text) && text[i] >= '0' && text[i] <= '9' }
	for i, c := range text {
		if c == 'x' || c == 'X' || c == '_' && (!isDigit(i-1) || !isDigit(i+1)) {
			return 0, false
		}
	}
	f, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	return f, err == nil || errors.Is(err, strconv.ErrRange)
}
