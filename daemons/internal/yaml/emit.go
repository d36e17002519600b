package yaml

import (
	"math"
	"strings"
	"unicode/utf8"
)

// maxSimpleKey is the longest key, in bytes, that is written without "? ".
const maxSimpleKey = 128

// emitter lays nodes out as libyaml does. The library's own emitter indents and
// folds differently, and a file that changes by a byte makes a state report a change.
type emitter struct {
	out         []byte
	step, width int
	ascii       bool

	column    int  // in characters
	spaced    bool // the next token needs no space before it
	indenting bool // the line holds only indentation and the marks - ? :
}

// place is where a node is written.
type place struct {
	indent    int // of the enclosing node; -1 at the root
	inFlow    bool
	inMap     bool
	simpleKey bool // must fit on one line
}

func emit(root *node, opts Options) []byte {
	e := emitter{step: opts.Indent, width: opts.Width, ascii: opts.ASCII, spaced: true, indenting: true}
	if e.step < 2 || e.step > 9 {
		e.step = 2
	}
	if e.width < 0 {
		e.width = math.MaxInt
	} else if e.width <= 2*e.step {
		e.width = 80
	}
	if opts.ExplicitStart {
		e.token("---")
	}
	e.node(root, place{indent: -1})
	e.startLine(0)
	if opts.ExplicitEnd {
		e.write("...\n")
	}
	return e.out
}

// write adds text that touches what precedes it.
func (e *emitter) write(s string) {
	e.out = append(e.out, s...)
	e.column += utf8.RuneCountInString(s)
	e.spaced, e.indenting = false, false
}

// token adds text that is set apart from what precedes it.
func (e *emitter) token(s string) {
	if !e.spaced {
		e.write(" ")
	}
	e.write(s)
}

// mark begins an entry of a block, on a line that a nested block may share.
func (e *emitter) mark(s string, indent int) {
	e.startLine(indent)
	e.write(s)
	e.indenting = true
}

func (e *emitter) lineBreak(s string) {
	e.out = append(e.out, s...)
	e.column, e.spaced, e.indenting = 0, true, true
}

// startLine moves to the given column, on a new line unless this one is unused.
func (e *emitter) startLine(indent int) {
	if !e.indenting || e.column > indent || e.column == indent && !e.spaced {
		e.lineBreak("\n")
	}
	for ; e.column < indent; e.column++ {
		e.out = append(e.out, ' ')
	}
	e.spaced = true
}

func (e *emitter) node(n *node, at place) {
	if n.written {
		e.token("*" + n.anchor)
		return
	}
	if n.written = true; n.anchor != "" {
		e.token("&" + n.anchor)
	}
	inner := max(at.indent, 0) + e.step
	switch {
	case n.isScalar():
		e.scalar(n, at, inner)
	case n.flow || at.inFlow:
		e.flow(n, inner)
	case at.indent < 0:
		e.block(n, 0)
	case n.tag == tagSeq && at.inMap && !e.indenting:
		e.block(n, at.indent) // a list's dashes line up with its key
	default:
		e.block(n, inner)
	}
}

func (e *emitter) block(n *node, indent int) {
	at := place{indent: indent, inMap: n.tag == tagMap}
	for i, child := range n.children {
		at.simpleKey = at.inMap && i%2 == 0 && isSimpleKey(child)
		switch {
		case !at.inMap:
			e.mark("-", indent)
		case at.simpleKey:
			e.startLine(indent)
		case i%2 == 0:
			e.mark("?", indent)
		case isSimpleKey(n.children[i-1]):
			e.write(":")
		default:
			e.mark(":", indent)
		}
		e.node(child, at)
	}
}

func (e *emitter) flow(n *node, indent int) {
	at := place{indent: indent, inFlow: true, inMap: n.tag == tagMap}
	left, right := "[", "]"
	if at.inMap {
		left, right = "{", "}"
	}
	e.token(left)
	e.spaced = true
	for i, child := range n.children {
		isKey, isValue := at.inMap && i%2 == 0, at.inMap && i%2 == 1
		at.simpleKey = isKey && isSimpleKey(child)
		if isValue && isSimpleKey(n.children[i-1]) {
			e.write(":")
			e.node(child, at)
			continue
		}
		if i > 0 && !isValue {
			e.write(",")
		}
		if e.column > e.width {
			e.startLine(indent)
		}
		if isValue {
			e.token(":")
		} else if isKey && !at.simpleKey {
			e.token("?")
		}
		e.node(child, at)
	}
	e.write(right)
}

func isSimpleKey(n *node) bool {
	return len(n.children) == 0 && len(n.text) <= maxSimpleKey && !strings.ContainsFunc(n.text, isBreak)
}
