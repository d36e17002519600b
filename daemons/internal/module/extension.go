package module

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// An Extension adds to a table the functions that are not compiled in.
type Extension[E any] interface {
	// Begin returns the context of an outermost call, and what ends it.
	Begin(ctx context.Context) (context.Context, func())
	// Find returns the function that takes the place of t's or, if t has none,
	// fills the gap. It returns neither a function nor an error to leave it to t.
	Find(ctx context.Context, env E, t *Table[E], name string) (*Function[E], error)
	// Names lists its functions. Those that are costly to list need be there only
	// if their module is among modules.
	Names(ctx context.Context, env E, t *Table[E], modules []string) []string
}

// Extend returns a table of t's functions and ext's.
func (t *Table[E]) Extend(ext Extension[E]) *Table[E] {
	extended := *t
	extended.ext = ext
	return &extended
}

// Find is Lookup for a function that is about to be used, and so may be the
// extension's. The error is of the kind Unavailable.
func (t *Table[E]) Find(ctx context.Context, env E, name string) (*Function[E], error) {
	if t.ext != nil && t.allows(name) {
		if f, err := t.ext.Find(ctx, env, t, name); f != nil || err != nil {
			return f, err
		}
	}
	if f, ok := t.funcs[name]; ok {
		return f, nil
	}
	return nil, Errorf(Unavailable, "'%s' is not available.", name)
}

// AllNames is Names with the extension's. patterns are the modules, functions
// or globs that the caller is after; the result is not limited to them.
func (t *Table[E]) AllNames(ctx context.Context, env E, patterns ...any) []string {
	names := t.Names()
	if t.ext == nil {
		return names
	}
	var modules []string
	for _, pattern := range patterns {
		mod, _, _ := strings.Cut(value.Str(pattern), ".")
		modules = append(modules, mod)
	}
	for _, name := range t.ext.Names(ctx, env, t, modules) {
		if t.allows(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// HasModule reports whether any function of a module is compiled in.
func (t *Table[E]) HasModule(name string) bool {
	i, _ := slices.BinarySearch(t.names, name+".")
	return i < len(t.names) && strings.HasPrefix(t.names[i], name+".")
}

func (t *Table[E]) allows(name string) bool { return t.filter == nil || t.filter(name) }

// Foreign describes a function that binds its own arguments. Its name includes
// its module's, and its Doc is the whole of its help. origin is not nil.
func Foreign[E any](name, doc string, origin any, sig Signature, fn func(ctx context.Context, env E, args []any, kwargs *value.Map) (any, error)) *Function[E] {
	sig.name = name
	for _, p := range sig.Params {
		if !p.Keyword {
			sig.positional++
		}
	}
	call := func(ctx context.Context, env E, _ *Signature, args []any, kwargs *value.Map) (any, error) {
		return fn(ctx, env, args, kwargs)
	}
	return &Function[E]{Name: name, Doc: doc, Origin: origin, Signature: sig, call: call}
}

// Accepts reports whether a call's arguments fit, without making it.
func (s *Signature) Accepts(args []any, kwargs *value.Map) bool {
	return s.args == nil || s.bind(reflect.New(s.args).Elem(), args, kwargs) == nil
}
