// Package yaml reads and writes YAML 1.1 as Salt does, on Brine's value model.
//
// The library supplies only the syntax tree. Scalars, tags, merge keys and
// limits are decided here, because Salt's rules differ from the library's.
package yaml

import (
	"bytes"
	"fmt"

	syntax "go.yaml.in/yaml/v3"
)

// Error says why a document was refused.
type Error struct {
	Line  int // from 1; 0 when the fault has no known place
	Cause string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Cause
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Cause)
}

func errorAt(n *syntax.Node, format string, a ...any) error {
	return &Error{Line: n.Line, Cause: fmt.Sprintf(format, a...)}
}

// Load reads one document by Salt's rules: 0644 is decimal, dates are text and
// a repeated key is an error. An empty document is nil. An alias shares its
// anchor's list or map, as in Python. Every error is an [*Error].
func Load(src []byte) (any, error) { return new(builder).load(src, maxAliased) }

// LoadUntrusted is [Load] for text that anybody may send, many times over. What
// it costs, to load and to spell out, stays in proportion to its length.
func LoadUntrusted(src []byte) (any, error) { return new(builder).load(src, untrustedGrowth*len(src)) }

// LoadLines is [Load], and also gives the line of each top-level text key.
func LoadLines(src []byte) (any, map[string]int, error) {
	b := builder{lines: map[string]int{}}
	v, err := b.load(src, maxAliased)
	return v, b.lines, err
}

// LoadPlain reads one document by the rules of PyYAML's safe_load, which Salt's
// serializers use: 0644 is octal, and the last of a repeated key wins. Dates
// are still text, since the value model has no type for them.
func LoadPlain(src []byte) (any, error) { return (&builder{plain: true}).load(src, maxAliased) }

func (b *builder) load(src []byte, aliasLimit int) (any, error) {
	root, err := parse(src)
	if root == nil || err != nil {
		return nil, err
	}
	if err := checkTree(root, aliasLimit); err != nil {
		return nil, err
	}
	if bytes.IndexByte(src, '&') >= 0 {
		b.built = map[*syntax.Node]any{}
	}
	v, err := b.build(root)
	if err == nil && b.lines != nil && root.Kind == syntax.MappingNode {
		for i := 0; i < len(root.Content); i += 2 {
			b.lines[target(root.Content[i]).Value] = root.Content[i].Line
		}
	}
	return v, err
}
