package jinja

import (
	"slices"

	"github.com/brine/brine/framing/value"
)

// macroExpr defines a macro, or the caller of a call block.
type macroExpr struct {
	name   string
	params []link // each with its default, or nil
	uses   special
	body   []stmt
}

func (e *macroExpr) declares(name string) bool {
	return slices.ContainsFunc(e.params, func(p link) bool { return p.text == name })
}

func (e *macroExpr) eval(s *State) any {
	s.Charge(1, entryCost)
	for sc := s.scope; sc != nil && !sc.captured; sc = sc.parent {
		s.Charge(len(sc.vars)+1, entryCost)
		sc.captured = true
	}
	return &macro{e, s.place}
}

// macro is a definition with the place that it closes over.
type macro struct {
	*macroExpr
	home place
}

func (m *macro) TypeName() string { return "Macro" }

func (m *macro) Attr(_ *State, name string) (any, bool) {
	switch name {
	case "name":
		return m.name, true
	case "arguments":
		names := make(value.Tuple, len(m.params))
		for i, p := range m.params {
			names[i] = p.text
		}
		return names, true
	case "catch_varargs":
		return m.uses.varargs, true
	case "catch_kwargs":
		return m.uses.kwargs, true
	case "caller":
		return m.uses.caller, true
	}
	return nil, false
}

func (m *macro) call(s *State, a Args) any {
	sc, absent := m.bind(s, a)
	back := s.enter()
	s.place = m.home
	s.scope = sc
	for _, p := range absent {
		sc.set(p.text, s.eval(p.expr))
	}
	text := s.capture(func() { s.run(m.body) })
	s.leave(back)
	return text
}

// bind returns the macro's scope, and the parameters that need their defaults.
func (m *macro) bind(s *State, a Args) (*scope, []link) {
	sc := &scope{parent: m.home.scope, vars: make([]variable, 0, len(m.params)+2)}
	named := a.Named.Copy()
	var absent []link
	for i, p := range m.params {
		if i < len(a.Pos) {
			sc.set(p.text, a.Pos[i])
			continue
		}
		v, ok := named.Delete(p.text)
		if !ok {
			v = s.Undefined("parameter '" + p.text + "' was not provided")
			if p.expr != nil {
				absent = append(absent, p)
			}
		}
		sc.set(p.text, v)
	}
	if m.uses.caller {
		caller, _ := named.Delete("caller")
		if caller == nil {
			caller = s.Undefined("No caller defined")
		}
		sc.set("caller", caller)
	}
	if m.uses.kwargs {
		s.Charge(named.Len()+1, entryCost)
		sc.set("kwargs", named)
	} else if named.Len() > 0 {
		s.Failf("macro '%s' takes no keyword argument '%s'", m.name, named.Keys()[0])
	}
	extra := a.Pos[min(len(a.Pos), len(m.params)):]
	if m.uses.varargs {
		s.Charge(len(extra), itemCost)
		sc.set("varargs", value.Tuple(extra))
	} else if len(extra) > 0 {
		s.Failf("macro '%s' takes not more than %d argument(s)", m.name, len(m.params))
	}
	return sc, absent
}
