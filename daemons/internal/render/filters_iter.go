package render

import (
	"slices"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/framing/value"
)

// slotCost is charged for each place in a tuple that these filters build.
const slotCost = 24

// iterFilters come from Python's itertools.
func iterFilters() jinja.Funcs {
	chooser := func(signature string, allowed func(chosen []int, next int) bool) *jinja.Func {
		return serializer(signature, func(s *jinja.State, a []any) any {
			items := s.Items(a[0])
			size := len(items)
			if a[1] != nil {
				size = s.Int(a[1])
			}
			return choose(s, repeated(s, [][]any{items}, size), allowed)
		})
	}
	return jinja.Funcs{
		"combinations":                  chooser("r", func(c []int, next int) bool { return len(c) == 0 || next > c[len(c)-1] }),
		"combinations_with_replacement": chooser("r", func(c []int, next int) bool { return len(c) == 0 || next >= c[len(c)-1] }),
		"permutations":                  chooser("r=None", func(c []int, next int) bool { return !slices.Contains(c, next) }),
		"product": serializer("* **", func(s *jinja.State, a []any) any {
			times := s.Int(onlyKeyword(s, a[2], "repeat", int64(1)))
			return choose(s, repeated(s, pools(s, a), times), func([]int, int) bool { return true })
		}),
		"zip": serializer("*", func(s *jinja.State, a []any) any { return zip(s, pools(s, a), slices.Min, nil) }),
		"zip_longest": serializer("* **", func(s *jinja.State, a []any) any {
			return zip(s, pools(s, a), slices.Max, onlyKeyword(s, a[2], "fillvalue", nil))
		}),
		"compress": serializer("selectors", func(s *jinja.State, a []any) any {
			var out []any
			items, selectors := s.Items(a[0]), s.Items(a[1])
			for i := range min(len(items), len(selectors)) {
				if s.Truth(selectors[i]) {
					out = append(out, items[i])
				}
			}
			return jinja.Generator(out)
		}),
	}
}

// onlyKeyword returns the one keyword argument that may follow a *.
func onlyKeyword(s *jinja.State, named any, name string, fallback any) any {
	for key, v := range s.Dict(named).All() {
		if key != name {
			s.Failf("unexpected keyword argument '%s'", key)
		}
		fallback = v
	}
	return fallback
}

// pools returns the items of the subject and of each further argument.
func pools(s *jinja.State, a []any) [][]any {
	all := [][]any{s.Items(a[0])}
	for _, v := range s.Items(a[1]) {
		all = append(all, s.Items(v))
	}
	return all
}

func repeated(s *jinja.State, pools [][]any, times int) [][]any {
	if times < 0 || times > jinja.MaxDepth {
		s.Failf("the count must be from 0 to %d", jinja.MaxDepth)
	}
	s.Reserve(times*len(pools), slotCost)
	return slices.Repeat(pools, times)
}

// choose yields, in order, every allowed way to take one item from each pool.
func choose(s *jinja.State, pools [][]any, allowed func(chosen []int, next int) bool) any {
	var out []any
	var extend func(chosen []int)
	extend = func(chosen []int) {
		if s.Descend(len(chosen)); len(chosen) < len(pools) {
			for i := range pools[len(chosen)] {
				if allowed(chosen, i) {
					extend(append(chosen, i))
				}
			}
			return
		}
		s.Charge(len(chosen)+2, slotCost)
		row := make(value.Tuple, len(chosen))
		for pool, i := range chosen {
			row[pool] = pools[pool][i]
		}
		out = append(out, row)
	}
	extend(nil)
	return jinja.Generator(out)
}

func zip(s *jinja.State, pools [][]any, length func([]int) int, fill any) any {
	lengths := make([]int, len(pools))
	for i, pool := range pools {
		lengths[i] = len(pool)
	}
	s.Charge(length(lengths), (len(pools)+1)*slotCost)
	rows := make([]any, length(lengths))
	for i := range rows {
		row := make(value.Tuple, len(pools))
		for j, pool := range pools {
			if row[j] = fill; i < len(pool) {
				row[j] = pool[i]
			}
		}
		rows[i] = row
	}
	return jinja.Generator(rows)
}
