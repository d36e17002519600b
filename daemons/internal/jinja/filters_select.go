package jinja

// selectFilters apply another filter or a test to each item.
func selectFilters() Funcs {
	return Funcs{
		"map":        Variadic("map", mapFilter),
		"select":     selector(true, false),
		"reject":     selector(false, false),
		"selectattr": selector(true, true),
		"rejectattr": selector(false, true),
	}
}

// applier returns the function that calls the filter or test named by the first
// of a on an item, with the rest of a.
func (s *State) applier(kind string, table Funcs, a Args) func(any) any {
	name := s.Str(a.Pos[0])
	return func(item any) any {
		if table[name] == nil {
			s.Failf("No %s named '%s'.", kind, name)
		}
		s.Charge(len(a.Pos)-1, itemCost)
		return s.Call(table[name], Args{append([]any{item}, a.Pos[1:]...), a.Named})
	}
}

func mapFilter(s *State, a Args) any {
	if !s.Truth(a.Pos[0]) {
		return Generator(nil)
	}
	var change func(any) any
	if len(a.Pos) > 1 {
		change = s.applier("filter", s.env.ext.Filters, Args{a.Pos[1:], a.Named})
	} else {
		named := a.Named.Copy()
		attribute, ok := named.Delete("attribute")
		fallback, _ := named.Delete("default")
		if !ok || named.Len() > 0 {
			s.Failf("map takes a filter's name, or attribute and default")
		}
		change = s.getter(attribute, fallback, true)
	}
	items := s.Items(a.Pos[0])
	s.Charge(len(items)+2, itemCost)
	out := make([]any, len(items))
	for i, item := range items {
		out[i] = change(item)
	}
	return Generator(out)
}

func selector(keep, byAttribute bool) *Func {
	return &Func{run: func(s *State, a Args) any {
		subject, rest := a.Pos[0], a.Pos[1:]
		if !s.Truth(subject) {
			return Generator(nil)
		}
		get := s.getter(nil, nil, true)
		test := get
		if byAttribute {
			if len(rest) == 0 {
				s.Failf("Missing parameter for attribute name")
			}
			get, rest = s.getter(rest[0], nil, true), rest[1:]
		}
		if len(rest) > 0 {
			test = s.applier("test", s.env.ext.Tests, Args{rest, a.Named})
		}
		var out []any
		for _, item := range s.Items(subject) {
			if s.Truth(test(get(item))) == keep {
				out = append(out, item)
			}
		}
		return Generator(out)
	}}
}
