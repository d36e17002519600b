package engine

import (
	"cmp"
	"container/heap"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// rank decides between steps that are free to run: the least goes first.
type rank struct {
	urgency float64 // its own order, or that of a dependent which is due sooner
	order   float64
	label   string
	step    *step
}

type rankHeap []rank

func (h rankHeap) Len() int      { return len(h) }
func (h rankHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *rankHeap) Push(r any)   { *h = append(*h, r.(rank)) }

func (h rankHeap) Less(i, j int) bool {
	a, b := &h[i], &h[j]
	if c := cmp.Or(cmp.Compare(a.urgency, b.urgency), cmp.Compare(a.order, b.order)); c != 0 {
		return c < 0
	}
	return cmp.Or(cmp.Compare(a.label, b.label), cmp.Compare(a.step.tag, b.step.tag)) < 0
}

func (h *rankHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// sort puts each step after those it depends on, or reports a cycle.
func (g *graph) sort(rankOf func(*step) rank) []string {
	var free rankHeap
	for _, s := range g.steps {
		if s.waiting = len(s.in); s.waiting == 0 {
			heap.Push(&free, rankOf(s))
		}
	}
	sorted := make([]*step, 0, len(g.steps))
	for len(free) > 0 {
		s := heap.Pop(&free).(rank).step
		s.position, sorted = len(sorted), append(sorted, s)
		for _, e := range s.out {
			if e.to.waiting--; e.to.waiting == 0 {
				heap.Push(&free, rankOf(e.to))
			}
		}
	}
	if len(sorted) < len(g.steps) {
		return []string{"Recursive requisites were found: " + describe(g.cycle())}
	}
	g.steps = sorted
	return nil
}

// givenOrder ranks steps by their place in chunks. Of a chunk that is there
// twice, the first is the rehearsal.
func givenOrder(chunks []*value.Map, g *graph) func(*step) rank {
	place := map[*step]int{}
	for i, low := range chunks {
		s := g.byTag[tagOf(identified(low))]
		if _, seen := place[s]; !seen && s.rehearsal != nil {
			place[s.rehearsal] = i
		}
		place[s] = i
	}
	return func(s *step) rank { return rank{urgency: float64(place[s]), step: s} }
}

// declaredOrder ranks steps by their order argument, which it settles as a number.
func declaredOrder(g *graph) func(*step) rank {
	var o orders = 1
	for _, s := range g.steps {
		if n, ok := s.low.Get("order").(int64); ok && s.real == nil && n >= int64(o) {
			o = orders(n + 100)
		}
	}
	return func(s *step) rank {
		r := rank{order: o.settle(s.low), step: s}
		r.label = s.low.Text("state") + value.Str(s.low.Get("name")) + s.low.Text("fun")
		r.urgency = r.order
		strongest := requisite(0)
		for _, e := range s.out {
			for _, kind := range e.kinds {
				if kind >= strongest {
					strongest = kind
					if e.to.low.Has("order") {
						r.urgency = math.Min(r.urgency, o.number(e.to.low))
					}
				}
			}
		}
		return r
	}
}

// orders is the order of a chunk that has none: one beyond all that are given.
type orders int64

// last is the order of "last", from which negative orders count back.
func (o orders) last() int64 { return int64(o) + 1_000_000 }

// number returns a chunk's order, having replaced a word with its number.
func (o orders) number(low *value.Map) float64 {
	switch order := low.Get("order").(type) {
	case int64:
		return float64(order)
	case float64:
		return order
	case bool:
		if order {
			return 1
		}
		return 0
	}
	n := int64(o)
	switch low.Text("order") {
	case "first":
		n = 0
	case "last":
		n = o.last()
	}
	low.Set("order", n)
	return float64(n)
}

// settle gives a chunk its final order.
func (o orders) settle(low *value.Map) float64 {
	order := o.number(low)
	if nth := low.Int("name_order"); nth != 0 {
		order += float64(nth) / 10000
		low.Set("order", order)
	}
	low.Delete("name_order")
	if order < 0 {
		order += float64(o.last())
		if n, whole := low.Get("order").(int64); whole {
			low.Set("order", n+o.last())
		} else {
			low.Set("order", order)
		}
	}
	return order
}

// cycle returns the edges of the first cycle that a depth-first walk meets.
func (g *graph) cycle() []*edge {
	followed := map[*step]int{} // how many of its edges
	onPath := map[*step]bool{}
	for _, at := range g.steps {
		var path []*edge
		for {
			onPath[at] = true
			if n := followed[at]; n < len(at.out) {
				followed[at]++
				path, at = append(path, at.out[n]), at.out[n].to
				if onPath[at] {
					return path[slices.IndexFunc(path, func(e *edge) bool { return e.from == at }):]
				}
				continue
			}
			if onPath[at] = false; len(path) == 0 {
				break
			}
			path, at = path[:len(path)-1], path[len(path)-1].from
		}
	}
	return nil
}

func describe(cycle []*edge) string {
	show := func(low *value.Map) *value.Map {
		m := value.NewMap("SLS", low.Get("__sls__"), "ID", low.Get("__id__"))
		if !value.Equal(low.Get("__id__"), low.Get("name")) {
			m.Set("NAME", low.Get("name"))
		}
		return m
	}
	parts := make([]string, len(cycle))
	for i, e := range cycle {
		kind := e.kinds[0]
		if kind == require && !e.to.low.Has("require") {
			kind = prereq
		}
		parts[i] = fmt.Sprintf("(%s, '%s', %s)", show(e.to.low), kind, show(e.from.low))
	}
	return strings.Join(parts, ", ")
}

// needed returns the steps of an ID, each after all that it depends on.
func (g *graph) needed(id string) (steps []*step) {
	followed, taken := map[*step]int{}, map[*step]bool{}
	for _, s := range g.steps {
		if s.low.Get("__id__") != id {
			continue
		}
		for stack := []*step{s}; len(stack) > 0; {
			at := stack[len(stack)-1]
			if n := followed[at]; n < len(at.in) {
				followed[at]++
				stack = append(stack, at.in[n].from)
				continue
			}
			if stack = stack[:len(stack)-1]; !taken[at] {
				taken[at], steps = true, append(steps, at)
			}
		}
	}
	return steps
}
