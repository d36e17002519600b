package output

import (
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/framing/value"
)

const pageWidth = 80

func pprintOut(data any, opts Options) (string, error) {
	if opts.Indent != nil && *opts.Indent >= 0 {
		return pformat(data, *opts.Indent), nil
	}
	return pformat(data, 1), nil
}

// pformat is Python's pprint.pformat, except that bytes are never wrapped.
func pformat(v any, step int) string {
	p := prettyPrinter{step: step}
	p.print(withSortedKeys(v), 0, 0, true)
	return p.String()
}

// withSortedKeys returns a copy of v whose maps are in order. Keys that cannot
// be compared go by the name of their type.
func withSortedKeys(v any) any {
	if m, ok := v.(*value.Map); ok {
		keys := m.Keys()
		slices.SortStableFunc(keys, func(a, b any) int {
			if order, ok := pyjson.Compare(a, b); ok {
				return order
			}
			return strings.Compare(value.TypeName(a), value.TypeName(b))
		})
		sorted := value.MakeMap(len(keys))
		for _, key := range keys {
			sorted.Set(key, withSortedKeys(m.Get(key)))
		}
		return sorted
	}
	items, ok := value.Items(v)
	if !ok {
		return v
	}
	copied := make([]any, len(items))
	for i, item := range items {
		copied[i] = withSortedKeys(item)
	}
	if _, ok := v.(value.Tuple); ok {
		return value.Tuple(copied)
	}
	return &value.List{Items: copied}
}

type prettyPrinter struct {
	strings.Builder
	step int
}

// print writes v from column indent, leaving room for after more characters.
func (p *prettyPrinter) print(v any, indent, after int, top bool) {
	flat := value.Repr(v)
	if length(flat) <= pageWidth-indent-after || v == "" {
		p.WriteString(flat)
		return
	}
	switch x := v.(type) {
	case string:
		p.text(x, indent, after, top)
	case *value.List:
		p.items("[", "]", x.Items, nil, indent, after)
	case value.Tuple:
		if len(x) == 1 {
			p.items("(", ",)", x, nil, indent, after)
		} else {
			p.items("(", ")", x, nil, indent, after)
		}
	case *value.Map:
		p.items("{", "}", x.Keys(), x, indent, after)
	default:
		p.WriteString(flat)
	}
}

// items writes one item a line. With m, the items are its keys.
func (p *prettyPrinter) items(left, right string, items []any, m *value.Map, indent, after int) {
	p.WriteString(left + spaces(p.step-1))
	indent += p.step
	for i, item := range items {
		if i > 0 {
			p.WriteString(",\n" + spaces(indent))
		}
		label, room := "", 1
		if m != nil {
			label, item = value.Repr(item)+": ", m.Get(item)
		}
		if i == len(items)-1 {
			room = after + len(right)
		}
		p.WriteString(label)
		p.print(item, indent+length(label), room, false)
	}
	p.WriteString(right)
}

// text writes a long string as adjacent literals, split at lines, then words.
func (p *prettyPrinter) text(s string, indent, after int, top bool) {
	if top {
		indent, after = indent+1, after+1
	}
	var chunks []string
	for s != "" {
		line, end, rest := cutLine(s)
		s, line = rest, line+end
		for start, at := 0, 0; at < len(line); {
			next := len(line) - len(strings.TrimLeftFunc(strings.TrimLeftFunc(line[at:], notSpace), isSpace))
			room := pageWidth - indent
			if next == len(line) && s == "" {
				room -= after
			}
			if at > start && length(value.Repr(line[start:next])) > room {
				chunks, start = append(chunks, value.Repr(line[start:at])), at
			}
			if at = next; at == len(line) {
				chunks = append(chunks, value.Repr(line[start:]))
			}
		}
	}
	joined := strings.Join(chunks, "\n"+spaces(indent))
	if top && len(chunks) > 1 {
		joined = "(" + joined + ")"
	}
	p.WriteString(joined)
}

func notSpace(r rune) bool { return !isSpace(r) }
