package jinja

import (
	"strings"
	"unicode/utf8"

	"github.com/brine/brine/framing/value"
)

// percenter is one evaluation of format % operand.
type percenter struct {
	*State
	rest    string
	operand any
	args    []any
}

func (s *State) percent(format string, operand any) string {
	p := percenter{s, format, operand, []any{operand}}
	if t, ok := operand.(value.Tuple); ok {
		p.args = t
	}
	text := s.capture(func() {
		for more := true; more; {
			var literal string
			literal, p.rest, more = strings.Cut(p.rest, "%")
			if s.write(literal); more {
				s.write(p.directive())
			}
		}
	})
	switch TypeName(operand) {
	case "dict", "list", "bytes", "range", "Undefined":
		// Python takes these for mappings, which need not be used.
	default:
		if len(p.args) > 0 {
			s.Failf("not all arguments converted during string formatting")
		}
	}
	return text
}

func (p *percenter) skip(prefix string) (ok bool) {
	p.rest, ok = strings.CutPrefix(p.rest, prefix)
	return ok
}

func (p *percenter) take(chars string) string {
	taken := p.rest[:len(p.rest)-len(strings.TrimLeft(p.rest, chars))]
	p.rest = p.rest[len(taken):]
	return taken
}

func (p *percenter) arg() any {
	if len(p.args) == 0 {
		p.Failf("not enough arguments for format string")
	}
	v := p.args[0]
	p.args = p.args[1:]
	return v
}

func (p *percenter) size() int {
	if !p.skip("*") {
		return p.count(p.take("0123456789"))
	}
	n := p.Int(p.arg())
	p.Reserve(max(n, -n), 4)
	return n
}

func (p *percenter) directive() string {
	if p.Tick(); p.skip("%") {
		return "%"
	}
	if p.skip("(") {
		var key string
		key, p.rest, _ = strings.Cut(p.rest, ")")
		v, ok := p.Dict(p.operand).Lookup(key)
		if !ok {
			p.Failf("KeyError: %s", p.Repr(key))
		}
		p.args = []any{v}
	}
	flags := p.take("-+ #0")
	sp := spec{width: p.size(), precision: -1, alternate: strings.Contains(flags, "#")}
	if p.skip(".") {
		sp.precision = max(p.size(), 0)
	}
	if p.take("hlL"); p.rest == "" {
		p.Failf("incomplete format")
	}
	sp.verb = substring(p.rest, 0, 1)
	p.rest = p.rest[len(sp.verb):]
	switch {
	case strings.Contains(flags, "-") || sp.width < 0:
		sp.align, sp.width = "<", max(sp.width, -sp.width)
	case strings.Contains(flags, "0") && !strings.Contains("srac", sp.verb):
		sp.align, sp.fill = "=", "0"
	}
	if strings.Contains(flags, "+") {
		sp.sign = "+"
	} else if strings.Contains(flags, " ") {
		sp.sign = " "
	}
	return p.layOutArg(p.arg(), sp)
}

func (p *percenter) layOutArg(v any, sp spec) string {
	switch sp.verb {
	case "s", "r", "a":
		return p.formatText(p.convert(v, sp.verb), sp)
	case "c":
		if text, ok := v.(string); ok && utf8.RuneCountInString(text) == 1 {
			return p.pad("", text, sp)
		}
		return p.pad("", p.char(v), sp)
	case "d", "i", "u":
		return p.formatInt(bigInt(p.Trunc(v)), sp)
	case "o", "x", "X":
		if bigInt(v) == nil {
			p.wrongType("an integer", v)
		}
		return p.formatInt(bigInt(v), sp)
	case "e", "E", "f", "F", "g", "G":
	default:
		p.Failf("unsupported format character '%s'", sp.verb)
	}
	return p.formatFloat(p.Float(v), sp)
}
