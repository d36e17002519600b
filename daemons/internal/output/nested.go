package output

import (
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/framing/value"
)

func nested(data any, opts Options) (string, error) { return nestedAt(data, 0, opts), nil }

func nestedAt(data any, indent int, opts Options) string {
	n := nester{opts: opts, keyColor: cyan, listColor: green}
	if opts.Retcode != 0 {
		n.keyColor, n.listColor = red, red
	}
	n.print(data, indent, "")
	return strings.TrimRightFunc(n.out.String(), isSpace)
}

type nester struct {
	out                 strings.Builder
	opts                Options
	keyColor, listColor color
}

func (n *nester) line(indent int, c color, text, suffix string) {
	n.out.WriteString(spaces(indent))
	n.out.WriteString(n.opts.show(c, text))
	n.out.WriteString(suffix)
	n.out.WriteByte('\n')
}

func (n *nester) print(v any, indent int, prefix string) {
	switch x := decoded(v).(type) {
	case string:
		for _, line := range splitLines(x) {
			n.line(indent, green, prefix+line, "")
			prefix = spaces(len(prefix))
		}
	case *value.List:
		n.list(x.Items, indent)
	case value.Tuple:
		n.list(x, indent)
	case *value.Map:
		if indent > 0 {
			n.line(indent, n.keyColor, "----------", "")
		}
		for _, key := range sortedKeys(x) {
			n.line(indent, n.keyColor, value.Str(key), ":")
			n.print(x.Get(key), indent+4, "")
		}
	default:
		n.line(indent, lightYellow, prefix+value.Str(x), "")
	}
}

func (n *nester) list(items []any, indent int) {
	for _, item := range items {
		switch item.(type) {
		case *value.List, value.Tuple, *value.Map:
			n.line(indent, n.listColor, "|_", "")
			n.print(item, indent+2, "")
		default:
			n.print(item, indent, "- ")
		}
	}
}

// sortedKeys orders keys as Python does, or by their text where it cannot.
func sortedKeys(m *value.Map) []any {
	keys := m.Keys()
	if pyjson.SortKeys(keys) != nil {
		slices.SortStableFunc(keys, func(a, b any) int { return strings.Compare(value.Str(a), value.Str(b)) })
	}
	return keys
}
