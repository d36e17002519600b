package jinja

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

func sequenceFilters() Funcs {
	return Funcs{
		"length count": Def("value", func(s *State, a []any) any { return s.Len(a[0]) }).peeking(),
		"list":         Def("value", func(s *State, a []any) any { return s.Items(a[0]) }),
		"first": Def("seq", func(s *State, a []any) any {
			items := s.Items(a[0])
			if len(items) == 0 {
				return s.Undefined("No first item, sequence was empty.")
			}
			if g, ok := a[0].(*view); ok && g.kind == kindGenerator {
				g.items = items[1:]
			}
			return items[0]
		}).Picks(),
		"last": Def("seq", func(s *State, a []any) any {
			if s.Len(a[0]) == 0 {
				return s.Undefined("No last item, sequence was empty.")
			}
			items := s.Items(a[0])
			return items[len(items)-1]
		}).Picks(),
		"random": Def("seq", func(s *State, a []any) any {
			if s.Len(a[0]) == 0 {
				return s.Undefined("No random item, sequence was empty.")
			}
			items := s.Items(a[0])
			return items[rand.IntN(len(items))]
		}).Picks(),
		"reverse": Def("value", func(s *State, a []any) any {
			items := slices.Clone(s.Items(a[0]))
			slices.Reverse(items)
			switch TypeName(a[0]) {
			case "str":
				return s.joinText("", items, s.Text)
			case kindGenerator, kindSet:
				return items
			}
			return Generator(items)
		}),
		"join": Def("value d='' attribute=None", func(s *State, a []any) any {
			get := s.getter(a[2], nil, true)
			return s.joinText(s.Str(a[1]), s.Items(a[0]), func(item any) string { return s.Str(get(item)) })
		}).Picks(),
		"sum": Def("iterable attribute=None start=0", func(s *State, a []any) any {
			get, total := s.getter(a[1], nil, true), a[2]
			if _, ok := total.(string); ok {
				s.Failf("sum() can't sum strings [use ''.join(seq) instead]")
			}
			for _, item := range s.Items(a[0]) {
				total = s.Arith("+", total, get(item))
			}
			return total
		}).Picks(),
		"items": Def("value", func(s *State, a []any) any {
			if isUndefined(a[0]) {
				return Generator(nil)
			}
			return Generator(s.pairs(s.Dict(a[0])))
		}),
		"min":      extreme("<"),
		"max":      extreme(">"),
		"sort":     Def("value reverse=False case_sensitive=False attribute=None", sortFilter),
		"dictsort": Def("value case_sensitive=False by='key' reverse=False", dictSort),
		"groupby":  Def("value attribute default=None case_sensitive=False", groupBy),
		"batch":    Def("value linecount fill_with=None", batch),
		"slice":    Def("value slices fill_with=None", columns),
		"unique": Def("value case_sensitive=False attribute=None", func(s *State, a []any) any {
			get, seen := s.getter(a[2], nil, s.Truth(a[1])), value.NewMap()
			return Generator(slices.DeleteFunc(slices.Clone(s.Items(a[0])), func(item any) bool {
				before := seen.Len()
				s.Put(seen, get(item), nil)
				return seen.Len() == before
			}))
		}),
	}
}

// getter returns the function that follows a dotted path, if any, from an item.
func (s *State) getter(attribute, fallback any, keepCase bool) func(any) any {
	var path []any
	if dotted, ok := attribute.(string); ok {
		path = s.split(dotted, ".", -1, false).Items
		for i, part := range path {
			if n, ok := ParseInt(s.Text(part), 10); ok && strings.Trim(s.Text(part), "0123456789") == "" {
				path[i] = n
			}
		}
	} else if attribute != nil {
		path = []any{attribute}
	} else if keepCase {
		return func(v any) any { return v }
	}
	return func(v any) any {
		for _, key := range path {
			s.Tick()
			if v = s.item(v, key); fallback != nil && isUndefined(v) {
				v = fallback
			}
		}
		if text, ok := v.(string); ok && !keepCase {
			s.Charge(len(text), 1)
			return strings.ToLower(text)
		}
		return v
	}
}

func extreme(op string) *Func {
	return Def("value case_sensitive=False attribute=None", func(s *State, a []any) any {
		items, key := s.Items(a[0]), s.getter(a[2], nil, s.Truth(a[1]))
		if len(items) == 0 {
			return s.Undefined("No aggregated item, sequence was empty.")
		}
		best := items[0]
		for _, item := range items[1:] {
			if s.holds(op, key(item), key(best)) {
				best = item
			}
		}
		return best
	}).Picks()
}

func sortFilter(s *State, a []any) any {
	attributes := a[3:]
	if list, ok := a[3].(string); ok {
		attributes = s.split(list, ",", -1, false).Items
	}
	s.Charge(len(attributes), entryCost)
	getters := make([]func(any) any, len(attributes))
	for i, attribute := range attributes {
		getters[i] = s.getter(attribute, nil, s.Truth(a[2]))
	}
	items := s.Items(a[0])
	s.Reserve(len(items), len(getters)*itemCost)
	return s.Sorted(items, func(item any) any {
		key := make(value.Tuple, len(getters))
		for i, get := range getters {
			key[i] = get(item)
		}
		return key
	}, s.Truth(a[1]))
}

func dictSort(s *State, a []any) any {
	half := slices.Index([]string{"key", "value"}, s.Text(a[2]))
	if half < 0 {
		s.Failf(`You can only sort by either "key" or "value"`)
	}
	return s.Sorted(s.pairs(s.Dict(a[0])), s.getter(int64(half), nil, s.Truth(a[1])), s.Truth(a[3]))
}

func groupBy(s *State, a []any) any {
	key, label := s.getter(a[1], a[2], s.Truth(a[3])), s.getter(a[1], a[2], true)
	var groups []any
	var members *value.List
	for _, item := range s.Sorted(s.Items(a[0]), key, false) {
		if s.Charge(1, entryCost); members == nil || !s.Equal(key(members.Items[0]), key(item)) {
			members = value.NewList()
			groups = append(groups, newGroup(label(item), members))
		}
		members.Append(item)
	}
	return groups
}

func batch(s *State, a []any) any {
	size, items := s.Int(a[1]), s.Items(a[0])
	if size <= 0 {
		s.Failf("batch needs a positive count")
	}
	s.Charge(len(items), itemCost)
	var rows []any
	for chunk := range slices.Chunk(items, size) {
		row := value.NewList(chunk...)
		if a[2] != nil {
			row.Append(s.Items(s.repeat(value.Tuple{a[2]}, size-len(chunk)))...)
		}
		rows = append(rows, row)
	}
	return Generator(rows)
}

func columns(s *State, a []any) any {
	count, items := s.Int(a[1]), s.Items(a[0])
	if count == 0 {
		s.Failf("division by zero")
	}
	s.Charge(count, entryCost)
	s.Charge(len(items), itemCost)
	size, longer := len(items)/count, len(items)%count
	var out []any
	for i := range count {
		n := size
		if i < longer {
			n++
		}
		column := value.NewList(items[:n]...)
		if items = items[n:]; a[2] != nil && i >= longer {
			column.Append(a[2])
		}
		out = append(out, column)
	}
	return Generator(out)
}
