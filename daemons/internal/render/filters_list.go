package render

import (
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/framing/value"
)

// hashable is the test by which Salt's list filters choose to return a set.
func hashable(v any) bool {
	return !slices.Contains([]string{"list", "dict", "set", "dict_keys", "dict_items"}, jinja.TypeName(v))
}

func isIterable(s *jinja.State, v any) bool { return jinja.TypeName(v) != "str" && s.Iterable(v) }

// sequenceOf returns the items of v, taking text as one item.
func sequenceOf(s *jinja.State, v any) []any {
	if _, ok := v.(string); ok {
		return []any{v}
	}
	return s.Items(v)
}

// distinct returns the first of each group of equal items.
func distinct(s *jinja.State, items []any) []any {
	var out value.List
	seen := map[string]bool{} // spares a search for the usual kind of item
	for _, item := range items {
		if text, ok := item.(string); ok && !seen[text] {
			seen[text] = true
		} else if ok || s.Contains(&out, item) {
			continue
		}
		out.Items = append(out.Items, item)
	}
	return out.Items
}

// keep returns the items whose presence in other is as wanted.
func keep(s *jinja.State, items []any, other any, present bool) []any {
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool { return s.Contains(other, item) != present })
}

func listFilters() jinja.Funcs {
	combine := func(op func(s *jinja.State, x, y any) []any) *jinja.Func {
		return jinja.Def("lst1 lst2", func(s *jinja.State, a []any) any {
			if hashable(a[0]) && hashable(a[1]) {
				return s.Set(op(s, value.Tuple(s.Items(a[0])), value.Tuple(s.Items(a[1]))))
			}
			return distinct(s, op(s, a[0], a[1]))
		})
	}
	extreme := func(beats func(s *jinja.State, x, y any) bool) *jinja.Func {
		return jinja.Def("obj", func(s *jinja.State, a []any) any {
			items := s.Items(a[0])
			if len(items) == 0 {
				s.Failf("an empty sequence has no least or greatest item")
			}
			best := items[0]
			for _, item := range items[1:] {
				if beats(s, item, best) {
					best = item
				}
			}
			return best
		}).Picks()
	}
	return jinja.Funcs{
		"min":        extreme((*jinja.State).Less),
		"max":        extreme(func(s *jinja.State, x, y any) bool { return s.Less(y, x) }),
		"union":      combine(func(s *jinja.State, x, y any) []any { return s.Items(s.Arith("+", x, y)) }),
		"intersect":  combine(func(s *jinja.State, x, y any) []any { return keep(s, s.Items(x), y, true) }),
		"difference": combine(func(s *jinja.State, x, y any) []any { return keep(s, s.Items(x), y, false) }),
		"symmetric_difference": combine(func(s *jinja.State, x, y any) []any {
			return keep(s, s.Items(s.Arith("+", x, y)), value.Tuple(keep(s, s.Items(x), y, true)), false)
		}),
		"unique": jinja.Def("values", func(s *jinja.State, a []any) any {
			if hashable(a[0]) {
				return s.Set(s.Items(a[0]))
			}
			return distinct(s, s.Items(a[0]))
		}),
		"avg":     jinja.Def("lst", average),
		"is_list": jinja.Def("value", isList),
		"is_iter": jinja.Def("thing", func(s *jinja.State, a []any) any { return isIterable(s, a[0]) }),
		"sequence": jinja.Def("data", func(_ *jinja.State, a []any) any {
			if slices.Contains([]string{"list", "tuple", "set", "dict"}, jinja.TypeName(a[0])) {
				return a[0]
			}
			return value.NewList(a[0])
		}),
		"sorted_ignorecase": jinja.Def("to_sort", func(s *jinja.State, a []any) any {
			return s.Sorted(s.Items(a[0]), func(item any) any {
				s.Charge(len(s.Text(item)), 1)
				return strings.ToLower(s.Text(item))
			}, false)
		}),
		"substring_in_list": jinja.Def("string_to_search_for list_to_search", func(s *jinja.State, a []any) any {
			return slices.ContainsFunc(s.Items(a[1]), func(item any) bool {
				s.Tick()
				return s.Contains(item, a[0])
			})
		}),
		"exactly_n_true":   jinja.Def("iterable amount=1", func(s *jinja.State, a []any) any { return countTrue(s, a[0]) == s.Int(a[1]) }),
		"exactly_one_true": jinja.Def("iterable", func(s *jinja.State, a []any) any { return countTrue(s, a[0]) == 1 }),
		"flatten": jinja.Def("data levels=None preserve_nulls=False", func(s *jinja.State, a []any) any {
			levels := jinja.MaxDepth + 1
			if a[1] != nil {
				levels = s.Int(a[1])
			}
			s.Reserve(s.Weigh(a[0], 0), 4)
			return flatten(s, nil, a[0], levels, s.Truth(a[2]))
		}),
		"compare_lists": jinja.Def("old new", func(s *jinja.State, a []any) any {
			changes := value.NewMap()
			for i, label := range []string{"new", "old"} {
				if items := keep(s, s.Items(a[1-i]), a[i], false); len(items) > 0 {
					changes.Set(label, items)
				}
			}
			return s.Import(s.Export(changes))
		}).Picks(),
		"random_shuffle": jinja.Def("value seed=None", func(s *jinja.State, a []any) any { return sample(s, a[0], s.Len(a[0]), a[1]) }),
		"random_sample":  jinja.Def("value size seed=None", func(s *jinja.State, a []any) any { return sample(s, a[0], s.Int(a[1]), a[2]) }),
	}
}

func average(s *jinja.State, a []any) any {
	if text, ok := a[0].(string); ok {
		if f, ok := jinja.ParseFloat(text); ok {
			return f
		}
	}
	if hashable(a[0]) {
		return s.Float(a[0])
	}
	var total any = int64(0)
	for _, item := range s.Items(a[0]) {
		total = s.Arith("+", total, item)
	}
	return s.Arith("/", total, int64(s.Len(a[0])))
}

func countTrue(s *jinja.State, v any) (n int) {
	for _, item := range s.Items(v) {
		if s.Truth(item) {
			n++
		}
	}
	return n
}

// flatten needs v to have been weighed.
func flatten(s *jinja.State, out []any, v any, levels int, keepNulls bool) []any {
	for _, item := range s.Items(v) {
		switch {
		case !keepNulls && (item == nil || item == "None" || item == "null"):
		case levels > 0 && isIterable(s, item):
			out = flatten(s, out, item, levels-1, keepNulls)
		default:
			out = append(out, item)
		}
	}
	return out
}
