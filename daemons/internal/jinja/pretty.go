package jinja

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/brine/brine/framing/value"
)

const prettyWidth = 80

// Pretty is Python's pprint.pformat, except that long text stays on one line.
func (s *State) Pretty(v any) string {
	s.Charge(s.Weigh(v, 0), 4)
	v = s.sortDicts(v)
	return s.capture(func() { s.pretty(v, 0, 0) })
}

func (s *State) sortDicts(v any) any {
	each := func(items []any) []any {
		out := make([]any, len(items))
		for i, item := range items {
			out[i] = s.sortDicts(item)
		}
		return out
	}
	switch x := v.(type) {
	case *value.List:
		return &value.List{Items: each(x.Items)}
	case value.Tuple:
		return value.Tuple(each(x))
	case *value.Map:
		keys := x.Keys()
		slices.SortStableFunc(keys, func(a, b any) int {
			_, aIsNumber := number(a)
			if _, bIsNumber := number(b); (!aIsNumber || !bIsNumber) && TypeName(a) != TypeName(b) {
				return cmp.Compare(TypeName(a), TypeName(b))
			}
			c, _ := s.order("<", a, b, 0)
			return c
		})
		sorted := value.MakeMap(len(keys))
		for _, k := range keys {
			sorted.Set(k, s.sortDicts(x.Get(k)))
		}
		return sorted
	}
	return v
}

// pretty writes v from the given column, leaving room for what must follow it.
func (s *State) pretty(v any, column, following int) {
	flat := s.Repr(v)
	items, isSequence := value.Items(v)
	m, isDict := v.(*value.Map)
	if !isSequence && !isDict || utf8.RuneCountInString(flat) <= prettyWidth-column-following {
		s.write(flat)
		return
	}
	closing := flat[len(flat)-1:]
	if isDict {
		items = m.Keys()
	} else if len(items) == 1 && closing == ")" {
		closing = ",)"
	}
	s.write(flat[:1])
	for i, item := range items {
		at, after := column+1, 1
		if i > 0 {
			s.write(",\n" + strings.Repeat(" ", at))
		}
		if i == len(items)-1 {
			after = following + len(closing)
		}
		if isDict {
			label := s.Repr(item) + ": "
			s.write(label)
			item, at = m.Get(item), at+utf8.RuneCountInString(label)
		}
		s.pretty(item, at, after)
	}
	s.write(closing)
}
