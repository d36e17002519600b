package jinja

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/framing/value"
)

// Args are the arguments of a call. Named may be nil.
type Args struct {
	Pos   []any
	Named *value.Map
}

// Func is a filter, test, method or global function. A filter's or test's
// subject, or a method's receiver, is its first argument.
type Func struct {
	name  string
	run   func(s *State, a Args) any
	picks bool
	holds any  // the template's value that run keeps alive, if any
	peeks bool // its first argument may be a *borrowed
}

// Funcs is a table of functions by name.
type Funcs map[string]*Func

// Merge joins tables, of which the later win. A key may list several names
// with spaces between them.
func Merge(tables ...Funcs) Funcs {
	all := Funcs{}
	for _, table := range tables {
		for names, fn := range table {
			for name := range strings.FieldsSeq(names) {
				named := *fn
				named.name = name
				all[name] = &named
			}
		}
	}
	return all
}

// Variadic returns a function that takes its arguments as they come, and whose
// result is not charged to the budget.
func Variadic(name string, run func(s *State, a Args) any) *Func {
	return &Func{name: name, run: run, picks: true}
}

// Def returns a function whose arguments are bound as Python binds them. The
// signature is like "text width=4 fill='x' * **": a default is None, True,
// False, a number or quoted text without spaces. run gets one value for each
// word, with a value.Tuple for * and a *value.Map for **. The top level of its
// result is charged to the budget.
func Def(signature string, run func(s *State, a []any) any) *Func {
	sig := parseSignature(signature)
	return &Func{run: func(s *State, a Args) any { return run(s, sig.bind(s, a)) }}
}

// Picks marks a function that returns a value which already exists, or that
// does its own charging.
func (f *Func) Picks() *Func {
	f.picks = true
	return f
}

func (f *Func) holding(v any) *Func {
	f.holds = v
	return f
}

func (f *Func) peeking() *Func {
	f.peeks = true
	return f
}

func (f *Func) call(s *State, a Args) any {
	s.Tick()
	caller := s.running
	s.running = f
	result := value.Of(f.run(s, a))
	s.running = caller
	if !f.picks {
		s.chargeFor(result)
	}
	if len(a.Pos) > 0 {
		if subject, ok := a.Pos[0].(string); ok && len(subject) > detachFrom {
			return s.detach(subject, result)
		}
	}
	return result
}

// Call calls a function, macro or recursive loop.
func (s *State) Call(callee any, a Args) any {
	fn, ok := s.defined(callee).(callable)
	if !ok {
		s.Failf("'%s' object is not callable", TypeName(callee))
	}
	s.pushFrame()
	result := fn.call(s, a)
	s.frames--
	return result
}

type callable interface{ call(s *State, a Args) any }

type signature struct {
	names          []string
	defaults       []any
	required       int
	star, starStar bool
}

func parseSignature(text string) *signature {
	sig := &signature{}
	for word := range strings.FieldsSeq(text) {
		name, literal, optional := strings.Cut(word, "=")
		switch {
		case word == "*":
			sig.star = true
			continue
		case word == "**":
			sig.starStar = true
			continue
		case !optional:
			sig.required++
		}
		var v any
		if n, err := strconv.ParseInt(literal, 10, 64); err == nil {
			v = n
		} else if f, err := strconv.ParseFloat(literal, 64); err == nil {
			v = f
		} else if literal == "True" || literal == "False" {
			v = literal == "True"
		} else if literal != "None" {
			v = strings.Trim(literal, "'")
		}
		sig.names, sig.defaults = append(sig.names, name), append(sig.defaults, v)
	}
	return sig
}

func (sig *signature) bind(s *State, a Args) []any {
	n := len(sig.names)
	if len(a.Pos) == n && a.Named == nil && !sig.star && !sig.starStar {
		return a.Pos
	}
	fn := cmp.Or(s.running.name, "function")
	if len(a.Pos) > n && !sig.star {
		s.Failf("%s() takes at most %d arguments (%d given)", fn, n, len(a.Pos))
	}
	bound := append(make([]any, 0, n+2), sig.defaults...)
	given := copy(bound, a.Pos)
	for i := given; i < sig.required; i++ {
		if !a.Named.Has(sig.names[i]) {
			s.Failf("%s() missing required argument '%s'", fn, sig.names[i])
		}
	}
	if sig.star {
		bound = append(bound, value.Tuple(a.Pos[given:]))
	}
	var rest *value.Map
	if sig.starStar {
		rest = value.NewMap()
		bound = append(bound, rest)
	}
	for name, v := range a.Named.All() {
		switch i := slices.Index(sig.names, value.Str(name)); {
		case i >= given:
			bound[i] = v
		case i >= 0:
			s.Failf("%s() got multiple values for argument '%s'", fn, name)
		case sig.starStar:
			rest.Set(name, v)
		default:
			s.Failf("%s() got an unexpected keyword argument '%s'", fn, name)
		}
	}
	return bound
}
