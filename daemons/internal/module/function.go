// Package module is a static table of typed functions that are called the way
// Salt calls Python ones: by name, with positional and keyword arguments. It
// is generic over the environment E that the functions receive, so execution
// modules, runners and wheel functions share one binder.
//
// A function takes its arguments as a struct. Field order is Python's
// positional order, and embedded structs are flattened. The tag
//
//	salt:"name[,option]" default:"literal" doc:"One sentence."
//
// describes each field, with these options:
//
//	required     the caller must give it
//	keyword      it can only be given by name
//	orfalse      False counts as None, as templates often write it for "not set"
//	unsupported  Salt has it and Brine does not: it keeps its position, and
//	             any value but None or its default is refused; name the field _
//	varargs      a []any that takes *args
//	kwargs       a *value.Map that takes **kwargs, and is never nil
//
// A field is a string, bool, int, int64, float64, []string, []any, *value.Map,
// any, a type whose pointer is a Coercer, or an Opt of one of these. Without a
// default tag its default is None, which binds as the zero value. Lists and
// maps are not copied, so a function may change its argument in place.
package module

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// None is the argument struct of a function that takes no arguments.
type None struct{}

// Function is one entry of a table.
type Function[E any] struct {
	Name      string // "module.function" once it is in a Module
	Doc       string
	Outputter string // the default outputter, if it has one
	AliasOf   string // the function's first name, if this is another
	Origin    any    // where an Extension has it from; nil if it is compiled in
	Signature

	aliases []string
	call    func(ctx context.Context, env E, sig *Signature, args []any, kwargs *value.Map) (any, error)
}

// Func describes fn. Its result goes through value.Of. Func panics if A's tags
// are malformed, which any test that builds the table will show.
func Func[E, A, R any](name, doc string, fn func(context.Context, E, A) (R, error)) Function[E] {
	call := func(ctx context.Context, env E, sig *Signature, args []any, kwargs *value.Map) (any, error) {
		var a A
		if err := sig.bind(reflect.ValueOf(&a).Elem(), args, kwargs); err != nil {
			return nil, err
		}
		r, err := fn(ctx, env, a)
		if err != nil {
			return nil, err
		}
		if m, ok := any(r).(*value.Map); ok && m == nil {
			return value.NewMap(), nil
		}
		return value.Of(r), nil
	}
	return Function[E]{Name: name, Doc: doc, Signature: inspect(name, reflect.TypeFor[A]()), call: call}
}

// Alias returns f with further names in the same module.
func (f Function[E]) Alias(names ...string) Function[E] {
	f.aliases = names
	return f
}

// Positional returns f with only the named arguments positional, in the order
// given. It lets functions that order the same arguments differently share a
// struct. names is separated by spaces.
func (f Function[E]) Positional(names string) Function[E] {
	f.reorder(strings.Fields(names))
	return f
}

// Default returns f with another default for one argument, which lets functions
// that differ only in that share a struct.
func (f Function[E]) Default(name string, v any) Function[E] {
	f.Params = slices.Clone(f.Params)
	f.Params[f.param(name)].Default = v
	return f
}

// Out returns f with a default outputter.
func (f Function[E]) Out(outputter string) Function[E] {
	f.Outputter = outputter
	return f
}

// Help returns the text that sys.doc shows: the summary, then the arguments.
func (f *Function[E]) Help() string {
	if f.Origin != nil {
		return f.Doc
	}
	var b strings.Builder
	fmt.Fprintf(&b, "\n    %s\n\n    Usage: %s\n", f.Doc, strings.TrimSpace(f.Name+" "+f.Usage()))
	for _, p := range f.Params {
		if p.Doc != "" {
			fmt.Fprintf(&b, "\n    %s\n        %s\n", p.Name, p.Doc)
		}
	}
	if names := f.Unsupported(); len(names) > 0 {
		fmt.Fprintf(&b, "\n    Not supported: %s\n", strings.Join(names, ", "))
	}
	return b.String()
}

// Module is a named group of functions.
type Module[E any] struct {
	funcs []*Function[E]
}

// New groups functions under a module's name.
func New[E any](name string, funcs ...Function[E]) Module[E] {
	var m Module[E]
	for _, f := range funcs {
		f.Name = name + "." + f.Name
		m.funcs = append(m.funcs, &f)
		for _, alias := range f.aliases {
			other := f
			other.Name, other.AliasOf = name+"."+alias, f.Name
			m.funcs = append(m.funcs, &other)
		}
	}
	return m
}
