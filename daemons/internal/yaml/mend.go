package yaml

import (
	"bytes"
	"strings"
	"unicode/utf8"

	syntax "go.yaml.in/yaml/v3"
)

// mend corrects two things that the library reads otherwise than Salt, without
// complaint: a lone "!" is empty text and not null, and {a:} is an error and not
// a map with the key "a:".
func mend(root *syntax.Node, src []byte) error {
	m := mender{line: 1, column: 1}
	if bytes.IndexByte(src, '!') >= 0 && !isUTF16(src) {
		m.rest = bytes.TrimPrefix(src, []byte("\ufeff"))
	}
	return m.walk(root)
}

// mender reads through the source once, beside a walk of the tree.
type mender struct {
	rest         []byte
	line, column int
}

func (m *mender) walk(n *syntax.Node) error {
	if isPlain(n) && n.Value == "" && m.bareTagAt(n) {
		n.Style = syntax.SingleQuotedStyle
	}
	for i, child := range n.Content {
		if n.Style&syntax.FlowStyle != 0 && isPlain(child) && strings.HasSuffix(child.Value, ":") && !hasValue(n, i) {
			return errorAt(child, "found unexpected ':': put a space after it, or %s in quotes", child.Value)
		}
		if err := m.walk(child); err != nil {
			return err
		}
	}
	return nil
}

func isPlain(n *syntax.Node) bool { return n.Kind == syntax.ScalarNode && n.Style == 0 }

// hasValue reports whether child i of n is a key with something after its colon.
func hasValue(n *syntax.Node, i int) bool {
	return n.Kind == syntax.MappingNode && i%2 == 0 && (!isPlain(n.Content[i+1]) || n.Content[i+1].Value != "")
}

func (m *mender) bareTagAt(n *syntax.Node) bool {
	for len(m.rest) > 0 && (m.line < n.Line || m.line == n.Line && m.column < n.Column) {
		r, size := utf8.DecodeRune(m.rest)
		m.rest = m.rest[size:]
		if m.column++; isBreak(r) && (r != '\r' || !bytes.HasPrefix(m.rest, []byte("\n"))) {
			m.line, m.column = m.line+1, 1
		}
	}
	after, ok := bytes.CutPrefix(m.rest, []byte("!"))
	return ok && (len(after) == 0 || after[0] <= ' ')
}
