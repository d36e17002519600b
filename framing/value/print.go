package value

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Str returns what Python's str(v) would.
func Str(v any) string {
	switch x := v.(type) {
	case string:
		return x
	case time.Time:
		if x.Nanosecond() < 1000 {
			return x.Format(time.DateTime)
		}
		return x.Format(time.DateTime + ".000000")
	}
	return Repr(v)
}

// Repr returns what Python's repr(v) would. A container inside itself, or
// below [MaxDepth], prints as [...] or {...}.
func Repr(v any) string {
	var p printer
	p.print(v)
	return p.String()
}

// String returns the map's [Repr].
func (m *Map) String() string { return Repr(m) }

// String returns the list's [Repr].
func (l *List) String() string { return Repr(l) }

type printer struct {
	strings.Builder
	open []any // the containers being printed; nil stands for a tuple
}

func (p *printer) print(v any) {
	switch x := v.(type) {
	case nil:
		p.WriteString("None")
	case bool:
		if x {
			p.WriteString("True")
		} else {
			p.WriteString("False")
		}
	case int64:
		p.WriteString(strconv.FormatInt(x, 10))
	case float64:
		p.WriteString(floatRepr(x))
	case string:
		p.text(x)
	case []byte:
		p.bytes(x)
	case time.Time:
		p.datetime(x)
	case Ext:
		fmt.Fprintf(p, "ExtType(code=%d, data=%s)", x.Type, Repr([]byte(x.Data)))
	case *List:
		p.container(v, '[', ']', func() { p.items(x.Items) })
	case Tuple:
		p.container(nil, '(', ')', func() {
			p.items(x)
			if len(x) == 1 {
				p.WriteByte(',')
			}
		})
	case *Map:
		p.container(v, '{', '}', func() { p.entries(x) })
	default:
		fmt.Fprint(p, v)
	}
}

func (p *printer) container(id any, left, right byte, body func()) {
	p.WriteByte(left)
	if len(p.open) > MaxDepth || id != nil && slices.Contains(p.open, id) {
		p.WriteString("...")
	} else {
		p.open = append(p.open, id)
		body()
		p.open = p.open[:len(p.open)-1]
	}
	p.WriteByte(right)
}

func (p *printer) items(items []any) {
	for i, item := range items {
		if i > 0 {
			p.WriteString(", ")
		}
		p.print(item)
	}
}

func (p *printer) entries(m *Map) {
	sep := ""
	for k, v := range m.All() {
		p.WriteString(sep)
		p.print(k)
		p.WriteString(": ")
		p.print(v)
		sep = ", "
	}
}

func (p *printer) text(s string) {
	quote := quoteFor(strings.Contains(s, "'"), strings.Contains(s, `"`))
	p.WriteRune(quote)
	for _, r := range s {
		p.char(r, quote, unicode.IsPrint(r))
	}
	p.WriteRune(quote)
}

func (p *printer) bytes(b []byte) {
	quote := quoteFor(bytes.IndexByte(b, '\'') >= 0, bytes.IndexByte(b, '"') >= 0)
	p.WriteByte('b')
	p.WriteRune(quote)
	for _, c := range b {
		p.char(rune(c), quote, c >= ' ' && c <= '~')
	}
	p.WriteRune(quote)
}

func quoteFor(hasSingle, hasDouble bool) rune {
	if hasSingle && !hasDouble {
		return '"'
	}
	return '\''
}

func (p *printer) char(r, quote rune, printable bool) {
	switch {
	case r == quote || r == '\\':
		p.WriteByte('\\')
		p.WriteRune(r)
	case printable:
		p.WriteRune(r)
	case r == '\n':
		p.WriteString(`\n`)
	case r == '\r':
		p.WriteString(`\r`)
	case r == '\t':
		p.WriteString(`\t`)
	case r <= 0xff:
		fmt.Fprintf(p, `\x%02x`, r)
	case r <= 0xffff:
		fmt.Fprintf(p, `\u%04x`, r)
	default:
		fmt.Fprintf(p, `\U%08x`, r)
	}
}

func (p *printer) datetime(t time.Time) {
	fmt.Fprintf(p, "datetime.datetime(%d, %d, %d, %d, %d", t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute())
	micro := t.Nanosecond() / 1000
	if t.Second() != 0 || micro != 0 {
		fmt.Fprintf(p, ", %d", t.Second())
	}
	if micro != 0 {
		fmt.Fprintf(p, ", %d", micro)
	}
	p.WriteByte(')')
}

func floatRepr(f float64) string {
	switch abs := math.Abs(f); {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case abs != 0 && (abs < 1e-4 || abs >= 1e16):
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	s := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(s, ".") {
		s += ".0"
	}
	return s
}
