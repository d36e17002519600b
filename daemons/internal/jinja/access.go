package jinja

import (
	"time"
	"unicode/utf8"

	"github.com/brine/brine/framing/value"
)

// attr is of.name: an attribute, or else an item. It and item accept and may
// return a *borrowed.
func (s *State) attr(of any, name string) any {
	if v, ok := s.Attribute(of, name); ok {
		return v
	}
	if v, ok := s.element(of, name); ok {
		return v
	}
	return s.missing(of, name)
}

// item is of[key]: an item, or else an attribute.
func (s *State) item(of, key any) any {
	if v, ok := s.element(s.defined(of), key); ok {
		return v
	}
	if name, ok := key.(string); ok {
		if v, ok := s.Attribute(of, name); ok {
			return v
		}
	}
	return s.missing(of, key)
}

func (s *State) method(of any, name string) *Func {
	if _, ok := of.(Object); ok {
		return nil
	}
	return s.env.methods[TypeName(of)][name]
}

// Attribute is Python's getattr, and reports whether there is such a one.
func (s *State) Attribute(of any, name string) (any, bool) {
	switch x := s.defined(of).(type) {
	case Object:
		return x.Attr(s, name)
	case time.Time:
		if n, ok := timeField(x, name); ok {
			return int64(n), true
		}
	case value.Tuple:
		if isGroup(x) && name == "grouper" {
			return x[0], true
		}
		if isGroup(x) && name == "list" {
			return x[1], true
		}
	}
	fn := s.method(of, name)
	if fn == nil {
		return nil, false
	}
	if b, ok := of.(*borrowed); ok && name == "get" { // which needs no copy of the rest
		return Variadic(name, func(s *State, a Args) any {
			receiver := value.NewMap()
			if len(a.Pos) > 0 {
				receiver = b.only(s.Key(a.Pos[0]))
			}
			return fn.call(s, Args{append([]any{receiver}, a.Pos...), a.Named})
		}).holding(b), true
	}
	receiver := owned(of)
	return Variadic(name, func(s *State, a Args) any {
		return fn.call(s, Args{append([]any{receiver}, a.Pos...), a.Named})
	}).holding(receiver), true
}

func (s *State) element(of, key any) (any, bool) {
	switch x := of.(type) {
	case *value.Map:
		if !s.lenient(key) && s.hashable(key) {
			return x.Lookup(key)
		}
	case *borrowed:
		if !s.lenient(key) && s.hashable(key) {
			return x.get(key)
		}
	case *value.List:
		return at(x.Items, key)
	case value.Tuple:
		return at(x, key)
	case *view:
		if x.kind == kindRange {
			return at(x.items, key)
		}
	case []byte:
		c, ok := at(x, key)
		return int64(c), ok
	case string:
		if i, ok := position(utf8.RuneCountInString(x), key); ok {
			return s.part(x, substring(x, i, i+1)), true
		}
	}
	return nil, false
}

func position(length int, key any) (int, bool) {
	i, ok := smallInt(key)
	if i < 0 {
		i += length
	}
	return i, ok && i >= 0 && i < length
}

func at[T any](items []T, key any) (item T, ok bool) {
	i, ok := position(len(items), key)
	if ok {
		item = items[i]
	}
	return item, ok
}

// offset returns where the nth code point of text begins, or its length.
func offset(text string, n int) int {
	for i := range text {
		if n <= 0 {
			return i
		}
		n--
	}
	return len(text)
}

func substring(text string, start, stop int) string {
	text = text[offset(text, start):]
	return text[:offset(text, stop-start)]
}

// span is a slice resolved against a length.
type span struct{ start, count, step int }

func (s *State) span(length int, start, stop, step any) span {
	by := 1
	if step != nil {
		if by = max(-length-1, min(s.Int(step), length+1)); by == 0 {
			s.Failf("slice step cannot be zero")
		}
	}
	low, high := 0, length
	if by < 0 {
		low, high = -1, length-1
	}
	bound := func(v any, absent int) int {
		if v == nil {
			return absent
		}
		i := s.Int(v)
		if i < 0 {
			i += length
		}
		return max(low, min(i, high))
	}
	if by > 0 {
		from := bound(start, low)
		return span{from, max(0, (bound(stop, high)-from+by-1)/by), by}
	}
	from := bound(start, high)
	return span{from, max(0, (from-bound(stop, low)-by-1)/-by), by}
}

func pick[T any](items []T, sp span) []T {
	out := make([]T, sp.count)
	for i := range out {
		out[i] = items[sp.start+i*sp.step]
	}
	return out
}

func (s *State) slice(of, start, stop, step any) any {
	sp := s.span(s.Len(s.defined(of)), start, stop, step)
	var result any
	switch x := of.(type) {
	case string:
		if sp.step == 1 {
			return s.part(x, substring(x, sp.start, sp.start+sp.count))
		}
		s.Reserve(len(x), 8)
		result = string(pick([]rune(x), sp))
	case []byte:
		result = pick(x, sp)
	case *value.List:
		result = &value.List{Items: pick(x.Items, sp)}
	case value.Tuple:
		result = value.Tuple(pick(x, sp))
	case *view:
		if x.kind == kindRange {
			first, by := x.span[0]+sp.start*x.span[2], x.span[2]*sp.step
			result = &view{kindRange, pick(x.items, sp), [3]int{first, first + sp.count*by, by}}
		}
	}
	if result == nil {
		s.Failf("'%s' object cannot be sliced", TypeName(of))
	}
	s.chargeFor(result)
	return result
}
