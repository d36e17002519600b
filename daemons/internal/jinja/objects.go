package jinja

import (
	"fmt"

	"github.com/brine/brine/framing/value"
)

// Object is a value outside the value model that has attributes, which also
// serve as its items. It must be a pointer.
type Object interface {
	TypeName() string
	Attr(s *State, name string) (any, bool)
}

// Container is an [Object] that supports "in".
type Container interface {
	Contains(s *State, item any) bool
}

// Undefined is the result of naming something that does not exist. A strict
// one fails on every use other than a test or a default.
type Undefined struct {
	hint   string // the whole message, if set
	owner  string // the type that lacks key; empty for a variable
	key    any
	strict bool
}

// Undefined returns an undefined value whose use fails with hint.
func (s *State) Undefined(hint string) *Undefined {
	return &Undefined{hint: hint, strict: !s.in.AllowUndefined}
}

func (s *State) missing(owner, key any) *Undefined {
	return &Undefined{owner: TypeName(owner), key: key, strict: !s.in.AllowUndefined}
}

func (u *Undefined) fail(s *State) {
	message := u.hint
	_, isName := u.key.(string)
	switch {
	case message != "":
	case u.owner == "":
		message = s.Repr(u.key) + " is undefined"
	case isName:
		message = fmt.Sprintf("'%s object' has no attribute %s", u.owner, s.Repr(u.key))
	default:
		message = fmt.Sprintf("%s object has no element %s", u.owner, s.Repr(u.key))
	}
	panic(&Error{Message: message, Cause: ErrUndefined})
}

// defined returns v, and fails if it is undefined.
func (s *State) defined(v any) any {
	if u, ok := v.(*Undefined); ok {
		u.fail(s)
	}
	return v
}

// lenient reports whether v is undefined, and fails if it is strictly so.
func (s *State) lenient(v any) bool {
	u, ok := v.(*Undefined)
	if ok && u.strict {
		u.fail(s)
	}
	return ok
}

// The kinds of view, by their names in Python.
const (
	kindKeys      = "dict_keys"
	kindValues    = "dict_values"
	kindItems     = "dict_items"
	kindRange     = "range"
	kindSet       = "set"
	kindGenerator = "generator"
)

// view is one of Python's other iterables, with its items worked out at once.
type view struct {
	kind  string
	items []any
	span  [3]int // a range's start, stop and step
}

func (v *view) setLike() bool { return v.kind == kindSet || v.kind == kindKeys || v.kind == kindItems }

// Generator returns an iterator over items: it has no length, is always true,
// and is used up by reading it.
func Generator(items []any) any { return &view{kind: kindGenerator, items: items} }

// Set returns a set of the items, in the order of their first appearance.
func (s *State) Set(items []any) any {
	seen := value.NewMap()
	for _, item := range items {
		s.Put(seen, item, nil)
	}
	return &view{kind: kindSet, items: seen.Keys()}
}

type namespace struct{ attrs *value.Map }

func (n *namespace) TypeName() string { return "Namespace" }

func (n *namespace) Attr(_ *State, name string) (any, bool) { return n.attrs.Lookup(name) }

// group is an item of groupby's result: a pair whose halves also have names.
// It is a plain tuple whose spare capacity holds this mark.
type group struct{}

func newGroup(key any, items *value.List) value.Tuple { return value.Tuple{key, items, group{}}[:2] }

func isGroup(t value.Tuple) bool {
	if len(t) != 2 || cap(t) != 3 {
		return false
	}
	_, ok := t[:3][2].(group)
	return ok
}

// TypeName returns the name of v's type in Python.
func TypeName(v any) string {
	switch x := v.(type) {
	case *borrowed:
		return "dict"
	case *view:
		return x.kind
	case *Undefined:
		return "Undefined"
	case *Func:
		return "function"
	case Object:
		return x.TypeName()
	}
	return value.TypeName(v)
}
