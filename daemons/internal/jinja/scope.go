package jinja

import (
	"slices"

	"github.com/brine/brine/framing/value"
)

// scopeIndexFrom is the size at which a scope stops being searched in order.
const scopeIndexFrom = 16

// scope holds the variables assigned in one body.
type scope struct {
	parent *scope
	vars   []variable
	index  map[string]int
	// captured is set once a macro refers to the scope, which then must not be
	// reused for a loop's next turn.
	captured bool
}

type variable struct {
	name     string
	val      any
	imported bool // and so not exported
}

func (sc *scope) find(name string) *variable {
	if sc.index != nil {
		if i, ok := sc.index[name]; ok {
			return &sc.vars[i]
		}
		return nil
	}
	for i := range sc.vars {
		if sc.vars[i].name == name {
			return &sc.vars[i]
		}
	}
	return nil
}

func (sc *scope) set(name string, val any) { sc.put(variable{name: name, val: val}) }

func (sc *scope) put(v variable) {
	if old := sc.find(v.name); old != nil {
		*old = v
		return
	}
	sc.vars = append(sc.vars, v)
	switch {
	case sc.index != nil:
		sc.index[v.name] = len(sc.vars) - 1
	case len(sc.vars) == scopeIndexFrom:
		sc.index = make(map[string]int)
		for i, v := range sc.vars {
			sc.index[v.name] = i
		}
	}
}

// snapshot returns the variables now visible, unaffected by later assignments.
func (s *State) snapshot() *scope {
	flat := &scope{}
	for sc := s.scope; sc != nil; sc = sc.parent {
		s.Charge(len(sc.vars), entryCost)
		for _, v := range sc.vars {
			if flat.find(v.name) == nil {
				flat.put(v)
			}
		}
	}
	return flat
}

// Variables returns the render's variables and the template's top-level ones.
func (s *State) Variables() *value.Map {
	all := s.vars.own().Copy()
	for _, v := range s.page.top.vars {
		all.Set(v.name, v.val)
	}
	return all
}

// lookup may return a *borrowed.
func (s *State) lookup(name string) any {
	for sc := s.scope; sc != nil; sc = sc.parent {
		if v := sc.find(name); v != nil {
			return v.val
		}
	}
	if name == "self" {
		return s.page
	}
	if v, ok := s.vars.get(name); ok {
		return v
	}
	if fn := s.env.ext.Globals[name]; fn != nil {
		return fn
	}
	return &Undefined{key: name, strict: !s.in.AllowUndefined}
}

// Lazy, as one of Input.Vars, stands for a map of which some entries are slow
// to come by. A template that names the keys it reads waits only for those.
type Lazy struct {
	Having func(key any) *value.Map // complete as to key
	All    func() *value.Map
}

// borrowed stands for a map of the caller's while an expression walks a path
// through it. It never becomes a template's value: where the path ends, that
// part alone is copied, and the copy replaces it for the rest of the render.
type borrowed struct {
	shared  *value.Map
	lazy    *Lazy      // in place of shared, until all of it is needed
	reached *value.Map // the containers met below: each a *borrowed or a copy
	private *value.Map // the copy, once it is made
}

func (b *borrowed) current() *value.Map {
	if b.lazy != nil {
		b.shared, b.lazy = b.lazy.All(), nil
	}
	if b.private != nil {
		return b.private
	}
	return b.shared
}

// having is current for a caller that reads one key.
func (b *borrowed) having(key any) *value.Map {
	if b.lazy != nil {
		return b.lazy.Having(key)
	}
	return b.current()
}

func (b *borrowed) get(key any) (any, bool) {
	v, ok := b.having(key).Lookup(key)
	if b.private != nil || !mutable(v) {
		return v, ok
	}
	if child, ok := b.reached.Lookup(key); ok {
		return child, true
	}
	switch x := v.(type) {
	case *value.Map:
		v = &borrowed{shared: x}
	case *Lazy:
		v = &borrowed{lazy: x}
	default:
		v = value.Clone(v)
	}
	if b.reached == nil {
		b.reached = value.NewMap()
	}
	b.reached.Set(key, v)
	return v, true
}

// only returns a map that has the template's own value for key, and no other.
func (b *borrowed) only(key any) *value.Map {
	m := value.NewMap()
	if v, ok := b.get(key); ok {
		m.Set(key, owned(v))
	}
	return m
}

func (b *borrowed) own() *value.Map {
	if b.private == nil {
		private := b.current().Clone()
		for key, v := range b.shared.All() {
			if _, isLazy := v.(*Lazy); isLazy {
				b.get(key)
			}
		}
		for key, child := range b.reached.All() {
			private.Set(key, owned(child))
		}
		b.private = private
	}
	return b.private
}

func owned(v any) any {
	if b, ok := v.(*borrowed); ok {
		return b.own()
	}
	return v
}

func mutable(v any) bool {
	switch x := v.(type) {
	case *value.Map, *value.List, *Lazy:
		return true
	case value.Tuple:
		return slices.ContainsFunc(x, mutable)
	}
	return false
}
