package jinja

import (
	"fmt"
	"math/big"
	"math/bits"
	"strings"

	"github.com/brine/brine/framing/value"
)

// What the size budget charges beyond the bytes of text.
const (
	itemCost  = 32 // a slot in a list, and the box of its value
	entryCost = 96 // a dict's entry, with its share of the index
)

// budget bounds the memory that a render holds. Every value is charged when it
// is built. So that a long loop may build and drop more than the limit in all,
// [State.recount] gives back what finished statements have left unreachable.
type budget struct {
	used      int
	unsettled int // of used: charged by statements that are still running
	buffered  int // of used: output, including what is being captured
	recountAt int
}

// Room returns what is left of the budget.
func (s *State) Room() int { return s.in.MaxBytes - s.used }

// Reserve ends the render unless count things of the given size would fit in
// its budget. It is called before building what may be much larger than the
// values it is built from.
func (s *State) Reserve(count, size int) {
	if overflow, n := bits.Mul(uint(max(count, 0)), uint(max(size, 0))); overflow != 0 || n > uint(s.Room()) {
		s.tooLarge()
	}
}

func (s *State) tooLarge() {
	panic(&Error{Message: fmt.Sprintf("the render needs more than %d bytes", s.in.MaxBytes), Cause: ErrTooLarge})
}

// Charge takes count things of the given size from the budget.
func (s *State) Charge(count, size int) {
	s.Reserve(count, size)
	n := max(count, 0) * max(size, 0)
	s.used += n
	s.unsettled += n
}

func (s *State) write(text string) {
	if len(text) > s.Room() {
		s.tooLarge()
	}
	s.used += len(text)
	s.buffered += len(text)
	s.out.Grow(len(text)) // this doubles; WriteString alone would copy a long output five times over
	s.out.WriteString(text)
}

// capture returns what body writes.
func (s *State) capture(body func()) string {
	outer := s.out
	s.out = new(strings.Builder)
	body()
	text := s.out.String()
	s.out = outer
	s.buffered -= len(text)
	s.unsettled += len(text)
	return text
}

// ownSize is the cost of v without that of the values in it.
func ownSize(v any) int {
	switch x := v.(type) {
	case string:
		return len(x)
	case []byte:
		return len(x)
	case *big.Int:
		return 8 * len(x.Bits())
	case *value.List:
		return (max(len(x.Items), cap(x.Items)/2) + 1) * itemCost
	case value.Tuple:
		return (len(x) + 1) * itemCost
	case *view:
		return (len(x.items) + 2) * itemCost
	case *value.Map:
		return (x.Len() + 1) * entryCost
	case *scope:
		return (len(x.vars) + 1) * entryCost
	case *Undefined:
		return len(x.hint) + entryCost
	case *Func, Object:
		return entryCost
	}
	return 0
}

func (s *State) chargeFor(v any) { s.Charge(ownSize(v), 1) }

// recount runs between statements, where whatever is not unsettled is either
// reachable from a scope or garbage.
func (s *State) recount() {
	live := s.unsettled + s.buffered
	seen := map[any]bool{}
	var queue []any
	visit := func(v any) {
		id := identity(v)
		if id == nil {
			live += ownSize(v)
		} else if !seen[id] {
			seen[id] = true
			live += ownSize(v)
			queue = append(queue, v)
		}
	}
	visit(s.vars)
	visit(s.scope)
	for _, caller := range s.callers[1:] { // the first called the main template
		visit(caller)
	}
	for _, m := range s.modules {
		visit(m)
	}
	for _, file := range s.loaded {
		if live += entryCost; file != nil {
			live += file.Template.Size()
		}
	}
	for len(queue) > 0 && live < s.used {
		s.Tick()
		v := queue[len(queue)-1]
		queue = queue[:len(queue)-1]
		eachReference(v, visit)
	}
	// Text is counted once for each reference, so live may be the worse guess.
	s.used = min(s.used, live)
	s.recountAt = s.used + max(s.Room()/4, s.in.MaxBytes/32)
}

// identity returns a key for a value that refers to others, or nil.
func identity(v any) any {
	switch x := v.(type) {
	case value.Tuple:
		if len(x) > 0 {
			return &x[0]
		}
	case *value.List, *value.Map, *view, *borrowed, *scope, *Undefined, *Func, Object:
		return v
	}
	return nil
}

func eachReference(v any, visit func(any)) {
	items, _ := value.Items(v)
	switch x := v.(type) {
	case *value.Map:
		for k, item := range x.All() {
			visit(k)
			visit(item)
		}
	case *scope:
		for _, held := range x.vars {
			visit(held.val)
		}
		if x.parent != nil {
			visit(x.parent)
		}
	case *view:
		items = x.items
	case *cycler:
		items = x.items
	case *borrowed:
		items = []any{x.reached, x.private}
	case *namespace:
		items = []any{x.attrs}
	case *macro:
		items = []any{x.home.scope}
	case *module:
		items = []any{x.top, x.output}
	case *page:
		items = []any{x.top}
	case *loop:
		items = []any{x.source, x.scope, x.lastChanged, value.Tuple(x.passed)}
	case *Func:
		items = []any{x.holds}
	case *Undefined:
		items = []any{x.key}
	}
	for _, item := range items {
		visit(item)
	}
}

// detachFrom is the length of text above which its parts are copied out of it,
// since a part would keep the whole alive while being counted as small.
const detachFrom = 256

func (s *State) part(whole, part string) string {
	if len(whole) <= detachFrom || len(part) >= len(whole) {
		return part
	}
	s.Charge(len(part), 1)
	return strings.Clone(part)
}

// detach applies part to the result of a function of whole.
func (s *State) detach(whole string, result any) any {
	var items []any
	switch x := result.(type) {
	case string:
		return s.part(whole, x)
	case *value.List:
		items = x.Items
	case value.Tuple:
		items = append(items, x...)
		result = value.Tuple(items)
	}
	for i, item := range items {
		if text, ok := item.(string); ok {
			items[i] = s.part(whole, text)
		}
	}
	return result
}
