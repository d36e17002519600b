package render

import (
	"context"
	"fmt"
	"strings"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/framing/value"
)

// functions is the variable salt or, with a prefix, one module of it.
type functions struct {
	call   func(context.Context, string, []any, *value.Map) (any, error)
	find   func(context.Context, string) error
	prefix string
}

func (f *functions) TypeName() string { return "salt" }

func (f *functions) Contains(s *jinja.State, item any) bool {
	name, _ := item.(string)
	name = f.prefix + name
	return f.call != nil && strings.Contains(name, ".") && (f.find == nil || f.find(s.Context(), name) == nil)
}

// lack words the absence of a function, with the reason if there is more to say.
func (f *functions) lack(s *jinja.State, name string) string {
	text := fmt.Sprintf("'salt' has no function '%s'", name)
	if f.find != nil {
		if err := f.find(s.Context(), name); err != nil && !strings.HasSuffix(err.Error(), "' is not available.") {
			return text + ": " + err.Error()
		}
	}
	return text
}

func (f *functions) Attr(s *jinja.State, name string) (any, bool) {
	switch {
	case f.Contains(s, name):
		return f.function(f.prefix + name), true
	case f.prefix != "" || strings.Contains(name, "."):
		return s.Undefined(f.lack(s, f.prefix+name)), true
	case name == "get":
		return jinja.Def("key default=None", func(s *jinja.State, a []any) any {
			if f.Contains(s, a[0]) {
				return f.function(s.Text(a[0]))
			}
			return a[1]
		}).Picks(), true
	}
	return &functions{f.call, f.find, name + "."}, true
}

func (f *functions) function(name string) *jinja.Func {
	return jinja.Variadic(name, func(s *jinja.State, a jinja.Args) any { return f.run(s, name, a) })
}

func (f *functions) run(s *jinja.State, name string, a jinja.Args) any {
	args := make([]any, len(a.Pos))
	for i, v := range a.Pos {
		args[i] = s.Export(v)
	}
	result, err := f.call(s.Context(), name, args, s.Dict(s.Export(value.Of(a.Named))))
	if s.Tick(); err != nil {
		s.Check(fmt.Errorf("problem running salt function %s: %w", name, err))
	}
	return s.Import(result)
}
