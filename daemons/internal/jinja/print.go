package jinja

import (
	"fmt"
	"strconv"
	"time"

	"github.com/brine/brine/framing/value"
)

// Str is Python's str(v).
func (s *State) Str(v any) string {
	switch x := v.(type) {
	case string:
		return x
	case int64:
		return strconv.FormatInt(x, 10)
	case time.Time:
		return value.Str(x)
	case *module:
		return x.output
	}
	if s.lenient(v) {
		return ""
	}
	return s.Repr(v)
}

// Repr is Python's repr(v). A value that contains itself is an error.
func (s *State) Repr(v any) string {
	return s.capture(func() { printer{State: s}.repr(v, 0) })
}

// print writes v as {{ }} does.
func (s *State) print(v any) {
	switch v.(type) {
	case *value.Map, *value.List, value.Tuple:
		printer{s, s.env.ext.QuoteInDict}.repr(v, 0)
	default:
		s.write(s.Str(v))
	}
}

// printer writes piece by piece, so that the budget stops a value whose shared
// parts make it far larger in print than in memory.
type printer struct {
	*State
	quoteInDict func(string) (string, bool)
}

func (p printer) repr(v any, depth int) {
	p.Descend(depth)
	switch x := v.(type) {
	case *value.List:
		p.items("[", x.Items, "]", depth)
	case value.Tuple:
		if len(x) == 1 {
			p.items("(", x, ",)", depth)
		} else {
			p.items("(", x, ")", depth)
		}
	case *value.Map:
		p.dict(x, depth)
	case *view:
		p.view(x, depth)
	case *Undefined:
		p.write("Undefined")
	case *namespace:
		p.write("<Namespace ")
		p.dict(x.attrs, depth)
		p.write(">")
	case *macro:
		p.write("<Macro '" + x.name + "'>")
	case *loop:
		p.write(fmt.Sprintf("<LoopContext %d/%d>", x.index+1, x.length(p.State)))
	case Object, *Func:
		p.write("<" + TypeName(v) + " object>")
	default:
		p.write(value.Repr(v))
	}
}

func (p printer) items(open string, items []any, closing string, depth int) {
	p.write(open)
	for i, item := range items {
		if i > 0 {
			p.write(", ")
		}
		p.repr(item, depth+1)
	}
	p.write(closing)
}

func (p printer) dict(m *value.Map, depth int) {
	p.write("{")
	sep := ""
	for k, v := range m.All() {
		p.write(sep)
		sep = ", "
		p.repr(k, depth+1)
		p.write(": ")
		if p.quoteInDict == nil || !p.printedValue(v, depth) {
			p.repr(v, depth+1)
		}
	}
	p.write("}")
}

// printedValue writes a dict's value if {{ }} does not show its repr.
func (p printer) printedValue(v any, depth int) bool {
	switch x := v.(type) {
	case string:
		quoted, ok := p.quoteInDict(x)
		if ok {
			p.write(quoted)
		}
		return ok
	case time.Time, *Undefined, *module:
		if depth == 0 {
			p.write(p.Str(v))
			return true
		}
	}
	return false
}

func (p printer) view(v *view, depth int) {
	p.quoteInDict = nil
	switch {
	case v.kind == kindGenerator:
		p.write("<generator object>")
	case v.kind == kindRange && v.span[2] == 1:
		p.write(fmt.Sprintf("range(%d, %d)", v.span[0], v.span[1]))
	case v.kind == kindRange:
		p.write(fmt.Sprintf("range(%d, %d, %d)", v.span[0], v.span[1], v.span[2]))
	case v.kind != kindSet:
		p.items(v.kind+"([", v.items, "])", depth)
	case len(v.items) == 0:
		p.write("set()")
	default:
		p.items("{", v.items, "}", depth)
	}
}
