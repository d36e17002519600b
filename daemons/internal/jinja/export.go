package jinja

import (
	"math/big"
	"slices"
	"time"

	"github.com/brine/brine/framing/value"
)

// Weigh returns about how many bytes v takes when written out with every
// shared part repeated and each level indented by indent. It fails if that
// would not fit the budget, or if v nests too deeply, so a value that has been
// weighed is safe to walk.
func (s *State) Weigh(v any, indent int) int {
	total := 0
	s.Reserve(indent, 1)
	s.walk(v, 0, func(v any, depth int) {
		total += 8 + depth*max(indent, 0)
		switch x := v.(type) {
		case string:
			total += len(x)
		case []byte:
			total += len(x)
		case *big.Int:
			total += x.BitLen() / 3
		}
		s.Reserve(total, 1)
	})
	return total
}

func (s *State) walk(v any, depth int, visit func(v any, depth int)) {
	s.Descend(depth)
	visit(v, depth)
	items, _ := value.Items(v)
	switch x := v.(type) {
	case *view:
		items = x.items
	case *value.Map:
		for k, item := range x.All() {
			s.walk(k, depth+1, visit)
			s.walk(item, depth+1, visit)
		}
	}
	for _, item := range items {
		s.walk(item, depth+1, visit)
	}
}

// StrictUndefinedIn returns a strictly undefined value within v, or nil.
func (s *State) StrictUndefinedIn(v any) *Undefined {
	var found *Undefined
	s.Weigh(v, 0)
	s.walk(v, 0, func(v any, _ int) {
		if u, ok := v.(*Undefined); ok && u.strict && found == nil {
			found = u
		}
	})
	return found
}

// Export returns v in the value model alone, for code outside the engine. Other
// iterables become lists. A container that needs no such change is returned
// itself, so that changes made to it reach the template.
func (s *State) Export(v any) any {
	s.Weigh(v, 0)
	v, _ = s.export(v)
	return v
}

func (s *State) export(v any) (_ any, changed bool) {
	switch x := v.(type) {
	case nil, bool, int64, *big.Int, float64, string, []byte, time.Time, value.Ext:
	case *view:
		items, _ := s.exportItems(s.Items(x))
		s.Charge(len(items), itemCost)
		return &value.List{Items: slices.Clone(items)}, true
	case value.Tuple:
		items, changed := s.exportItems(x)
		return value.Tuple(items), changed
	case *value.List:
		if items, changed := s.exportItems(x.Items); changed {
			return &value.List{Items: items}, true
		}
	case *value.Map:
		out := x
		for k, item := range x.All() {
			if item, changed := s.export(item); changed {
				if out == x {
					s.Charge(x.Len(), entryCost)
					out = x.Copy()
				}
				out.Set(k, item)
			}
		}
		return out, out != x
	case *module:
		return x.output, true
	default:
		s.wrongType("plain data", v)
	}
	return v, false
}

func (s *State) exportItems(items []any) (_ []any, changed bool) {
	for i, item := range items {
		if item, differs := s.export(item); differs {
			if !changed {
				s.Charge(len(items), itemCost)
				items, changed = slices.Clone(items), true
			}
			items[i] = item
		}
	}
	return items, changed
}

// Import returns a private copy of a value from outside the engine, and charges
// for all of it.
func (s *State) Import(v any) any {
	v = value.Of(v)
	s.walk(v, 0, func(v any, _ int) { s.chargeFor(v) })
	return value.Clone(v)
}
