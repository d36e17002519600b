package jinja

import (
	"slices"

	"github.com/brine/brine/framing/value"
)

// builtinTests are what may follow "is".
func builtinTests() Funcs {
	test := func(holds func(s *State, v any) bool) *Func {
		return Def("value", func(s *State, a []any) any { return holds(s, a[0]) })
	}
	ofType := func(names ...string) *Func {
		return test(func(_ *State, v any) bool { return slices.Contains(names, TypeName(v)) }).peeking()
	}
	comparison := func(op string) *Func {
		return Def("a b", func(s *State, a []any) any { return s.holds(op, a[0], a[1]) })
	}
	leaves := func(s *State, v, divisor any, rest int64) bool { return s.Equal(s.Arith("%", v, divisor), rest) }
	return Funcs{
		"defined":   test(func(_ *State, v any) bool { return !isUndefined(v) }).peeking(),
		"undefined": ofType("Undefined"),
		"none":      ofType("NoneType"),
		"boolean":   ofType("bool"),
		"integer":   ofType("int"),
		"float":     ofType("float"),
		"number":    ofType("int", "float", "bool"),
		"string":    ofType("str"),
		"mapping":   ofType("dict"),
		"callable":  ofType("function", "Macro", "LoopContext", "Undefined"),
		"sequence": test(func(_ *State, v any) bool {
			if u, ok := v.(*Undefined); ok {
				return !u.strict
			}
			return slices.Contains([]string{"str", "bytes", "list", "tuple", "dict", kindRange}, TypeName(v))
		}).peeking(),
		"iterable":    test((*State).Iterable).peeking(),
		"true":        test(func(_ *State, v any) bool { return v == true }),
		"false":       test(func(_ *State, v any) bool { return v == false }),
		"odd":         test(func(s *State, v any) bool { return leaves(s, v, int64(2), 1) }),
		"even":        test(func(s *State, v any) bool { return leaves(s, v, int64(2), 0) }),
		"divisibleby": Def("value num", func(s *State, a []any) any { return leaves(s, a[0], a[1], 0) }),
		"lower":       test(func(s *State, v any) bool { return isLower(s.Str(v)) }),
		"upper":       test(func(s *State, v any) bool { return isUpper(s.Str(v)) }),
		"filter":      test(func(s *State, v any) bool { return s.env.ext.Filters[s.Str(s.Key(v))] != nil }),
		"test":        test(func(s *State, v any) bool { return s.env.ext.Tests[s.Str(s.Key(v))] != nil }),
		"sameas":      Def("value other", func(_ *State, a []any) any { return same(a[0], a[1]) }),
		"in":          Def("value seq", func(s *State, a []any) any { return s.Contains(a[1], a[0]) }),

		"== eq equalto":    comparison("=="),
		"!= ne":            comparison("!="),
		"< lt lessthan":    comparison("<"),
		"<= le":            comparison("<="),
		"> gt greaterthan": comparison(">"),
		">= ge":            comparison(">="),
	}
}

func isUndefined(v any) bool {
	_, ok := v.(*Undefined)
	return ok
}

// same is Python's "is". Equal scalars of one type count as one object.
func same(a, b any) bool {
	switch x := a.(type) {
	case value.Tuple:
		y, ok := b.(value.Tuple)
		return ok && len(x) == len(y) && (len(x) == 0 || &x[0] == &y[0])
	case []byte:
		return value.Equal(a, b)
	}
	return a == b
}
