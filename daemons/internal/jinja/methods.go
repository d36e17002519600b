package jinja

import (
	"math"
	"slices"

	"github.com/brine/brine/framing/value"
)

func builtinMethods() map[string]Funcs {
	return map[string]Funcs{
		"str":      Merge(textMethods(), searchMethods(), classMethods()),
		"bytes":    Merge(bytesMethods()),
		"dict":     Merge(dictMethods()),
		"list":     Merge(sequenceMethods(), listMethods()),
		"tuple":    Merge(sequenceMethods()),
		"datetime": Merge(timeMethods()),
		kindRange:  Merge(sequenceMethods()),
		kindSet:    Merge(setMethods()),
		"int": Merge(Funcs{
			"bit_length": Def("self", func(_ *State, a []any) any { return bigInt(a[0]).BitLen() }),
		}),
		"float": Merge(Funcs{
			"is_integer": Def("self", func(s *State, a []any) any { return math.Mod(s.Float(a[0]), 1) == 0 }),
		}),
	}
}

func dictMethods() Funcs {
	method := func(signature string, run func(s *State, m *value.Map, a []any) any) *Func {
		return Def("self "+signature, func(s *State, a []any) any { return run(s, s.Dict(a[0]), a[1:]) })
	}
	return Funcs{
		"get": Def("self key default=None", func(s *State, a []any) any {
			if v, ok := s.element(a[0], s.Key(a[1])); ok {
				return v
			}
			return a[2]
		}).Picks(),
		"keys":  method("", func(_ *State, m *value.Map, _ []any) any { return &view{kind: kindKeys, items: m.Keys()} }),
		"items": method("", func(s *State, m *value.Map, _ []any) any { return &view{kind: kindItems, items: s.pairs(m)} }),
		"values": method("", func(_ *State, m *value.Map, _ []any) any {
			values := make([]any, 0, m.Len())
			for _, v := range m.All() {
				values = append(values, v)
			}
			return &view{kind: kindValues, items: values}
		}),
		"copy": method("", func(_ *State, m *value.Map, _ []any) any { return m.Copy() }),
		"clear": method("", func(_ *State, m *value.Map, _ []any) any {
			*m = value.Map{}
			return nil
		}),
		"update": Variadic("update", func(s *State, a Args) any {
			s.update(s.Dict(a.Pos[0]), Args{a.Pos[1:], a.Named})
			return nil
		}),
		"setdefault": method("key default=None", func(s *State, m *value.Map, a []any) any {
			key := s.Key(a[0])
			if !m.Has(key) {
				s.Put(m, key, a[1])
			}
			return m.Get(key)
		}).Picks(),
		"pop": method("key *", func(s *State, m *value.Map, a []any) any {
			if v, ok := m.Delete(s.Key(a[0])); ok {
				return v
			}
			fallback := s.Items(a[1])
			if len(fallback) != 1 {
				s.Failf("KeyError: %s", s.Repr(a[0]))
			}
			return fallback[0]
		}).Picks(),
		"popitem": method("", func(s *State, m *value.Map, _ []any) any {
			if m.Len() == 0 {
				s.Failf("popitem(): dictionary is empty")
			}
			key := m.Keys()[m.Len()-1]
			v, _ := m.Delete(key)
			return value.Tuple{key, v}
		}),
		"fromkeys": method("keys value=None", func(s *State, _ *value.Map, a []any) any {
			m := value.NewMap()
			for _, key := range s.Items(a[0]) {
				s.Put(m, key, a[1])
			}
			return m
		}).Picks(),
	}
}

func (s *State) pairs(m *value.Map) []any {
	s.Charge(m.Len(), itemCost)
	pairs := make([]any, 0, m.Len())
	for k, v := range m.All() {
		pairs = append(pairs, value.Tuple{k, v})
	}
	return pairs
}

// update is dict.update, and returns m.
func (s *State) update(m *value.Map, a Args) *value.Map {
	if len(a.Pos) > 1 {
		s.Failf("expected at most 1 positional argument, got %d", len(a.Pos))
	}
	for _, source := range append(slices.Clip(a.Pos), a.Named) {
		if other, ok := source.(*value.Map); ok {
			for k, v := range other.All() {
				s.Put(m, k, v)
			}
			continue
		}
		for i, item := range s.Items(s.defined(source)) {
			pair := s.Items(item)
			if len(pair) != 2 {
				s.Failf("dictionary update sequence element #%d has length %d; 2 is required", i, len(pair))
			}
			s.Put(m, pair[0], pair[1])
		}
	}
	return m
}

func sequenceMethods() Funcs {
	return Funcs{
		"count": Def("self value", func(s *State, a []any) any {
			n := 0
			for _, item := range s.Items(a[0]) {
				if s.Equal(item, a[1]) {
					n++
				}
			}
			return n
		}),
		"index": Def("self value start=None stop=None", func(s *State, a []any) any {
			items := s.Items(a[0])
			sp := s.span(len(items), a[2], a[3], nil)
			return sp.start + s.mustFind(items[sp.start:sp.start+sp.count], a[1])
		}),
	}
}

func (s *State) mustFind(items []any, wanted any) int {
	i := s.indexOf(items, wanted, 0)
	if i < 0 {
		s.Failf("%s is not in list", s.Repr(wanted))
	}
	return i
}

func listMethods() Funcs {
	change := func(signature string, run func(s *State, items, a []any) []any) *Func {
		return Def("self "+signature, func(s *State, a []any) any {
			list := a[0].(*value.List)
			list.Items = run(s, list.Items, a[1:])
			return nil
		})
	}
	return Funcs{
		"append": change("item", func(s *State, items, a []any) []any {
			s.Charge(1, itemCost)
			return append(items, a[0])
		}),
		"extend": change("items", func(s *State, items, a []any) []any {
			more := s.Items(a[0])
			s.Charge(len(more), itemCost)
			return append(items, more...)
		}),
		"insert": change("index item", func(s *State, items, a []any) []any {
			s.Charge(1, itemCost)
			return slices.Insert(items, s.span(len(items), int64(s.Int(a[0])), nil, nil).start, a[1])
		}),
		"remove": change("value", func(s *State, items, a []any) []any {
			i := s.mustFind(items, a[0])
			return slices.Delete(items, i, i+1)
		}),
		"clear": change("", func(*State, []any, []any) []any { return nil }),
		"reverse": change("", func(_ *State, items, _ []any) []any {
			slices.Reverse(items)
			return items
		}),
		"sort": change("key=None reverse=False", func(s *State, items, a []any) []any {
			var key func(any) any
			if a[0] != nil {
				key = func(item any) any { return s.Call(a[0], Args{Pos: []any{item}}) }
			}
			return s.Sorted(items, key, s.Truth(a[1]))
		}),
		"copy": Def("self", func(s *State, a []any) any { return s.Items(a[0]) }),
		"pop": Def("self index=-1", func(s *State, a []any) any {
			list := a[0].(*value.List)
			i, ok := position(len(list.Items), a[1])
			if !ok {
				s.Failf("pop index out of range")
			}
			item := list.Items[i]
			list.Items = slices.Delete(list.Items, i, i+1)
			return item
		}).Picks(),
	}
}

func setMethods() Funcs {
	without := func(s *State, a, b any) any { return s.subtractSets(s.Set(s.Items(a)), b) }
	return Funcs{
		"union":        Def("self other", func(s *State, a []any) any { return s.Set(slices.Concat(s.Items(a[0]), s.Items(a[1]))) }),
		"difference":   Def("self other", func(s *State, a []any) any { return without(s, a[0], a[1]) }),
		"intersection": Def("self other", func(s *State, a []any) any { return without(s, a[0], without(s, a[0], a[1])) }),
		"issubset":     Def("self other", func(s *State, a []any) any { return !s.Truth(without(s, a[0], a[1])) }),
		"issuperset":   Def("self other", func(s *State, a []any) any { return !s.Truth(without(s, a[1], a[0])) }),
	}
}
