package jinja

import "github.com/brine/brine/framing/value"

func builtinGlobals() Funcs {
	return Funcs{
		"range": Def("*", makeRange),
		"dict":  NewDict(),
		"namespace": Variadic("namespace", func(s *State, a Args) any {
			s.Charge(1, entryCost)
			return &namespace{s.update(value.NewMap(), a)}
		}),
		"cycler": Def("first *", func(s *State, a []any) any {
			items := append([]any{a[0]}, s.Items(a[1])...)
			s.Charge(len(items), itemCost)
			return &cycler{items: items}
		}),
		"joiner": Def("*", func(s *State, a []any) any {
			var sep, next any = ", ", ""
			if given := s.Items(a[0]); len(given) > 0 {
				sep = given[0]
			}
			s.Charge(2, entryCost)
			return Def("", func(*State, []any) any {
				v := next
				next = sep
				return v
			}).Picks().holding(sep)
		}),
	}
}

// NewDict returns Python's dict constructor.
func NewDict() *Func {
	return Variadic("dict", func(s *State, a Args) any {
		s.Charge(1, entryCost)
		return s.update(value.NewMap(), a)
	})
}

func makeRange(s *State, a []any) any {
	span, count := s.rangeOf(s.Items(a[0]))
	r := &view{kind: kindRange, span: span, items: make([]any, count)}
	for i := range r.items {
		r.items[i] = int64(span[0] + i*span[2])
	}
	return r
}

// rangeOf returns the start, stop and step that range's arguments mean, and its length.
func (s *State) rangeOf(args []any) (span [3]int, length int) {
	if len(args) == 0 || len(args) > 3 {
		s.Failf("range expected 1 to 3 arguments, got %d", len(args))
	}
	if len(args) == 1 {
		args = []any{int64(0), args[0]}
	}
	span[2] = 1
	for i, v := range args {
		span[i] = s.Int(v)
	}
	start, stop, step := span[0], span[1], span[2]
	// Unsigned, the distance between any two bounds fits.
	var count uint
	switch {
	case step == 0:
		s.Failf("range() arg 3 must not be zero")
	case step > 0 && start < stop:
		count = uint(stop-start-1)/uint(step) + 1
	case step < 0 && start > stop:
		count = uint(start-stop-1)/uint(-step) + 1
	}
	if count > maxRange {
		panic(&Error{Message: "Range too big. The sandbox blocks ranges larger than MAX_RANGE (100000).", Cause: ErrTooLarge})
	}
	return span, int(count)
}

type cycler struct {
	items []any
	pos   int
}

func (c *cycler) TypeName() string { return "Cycler" }

func (c *cycler) Attr(_ *State, name string) (any, bool) {
	switch name {
	case "current":
		return c.items[c.pos], true
	case "next":
		return Def("", func(*State, []any) any {
			v := c.items[c.pos]
			c.pos = (c.pos + 1) % len(c.items)
			return v
		}).Picks().holding(c), true
	case "reset":
		return Def("", func(*State, []any) any {
			c.pos = 0
			return nil
		}).holding(c), true
	}
	return nil, false
}
