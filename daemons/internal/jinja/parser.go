package jinja

import (
	"fmt"
	"slices"
	"strings"
)

type parser struct {
	env    *Env
	tokens []token // those not yet consumed; the last is tokEOF
	depth  int
	blocks map[string]*blockStmt
	// unknown lists missing filters and tests. Those under a condition are
	// dropped from it, and fail only if they are reached.
	unknown []*Error
	inLoop  bool
	nested  int      // enclosing bodies that have a scope of their own
	uses    *special // of the innermost macro
}

// special records which implicit arguments a macro's body mentions.
type special struct{ varargs, kwargs, caller bool }

func (p *parser) template() []stmt {
	p.uses = &special{}
	body, _ := p.body()
	if len(p.unknown) > 0 {
		panic(p.unknown[0])
	}
	return body
}

// body parses statements up to one of the given tags, whose name it consumes
// and returns. Without any it parses to the end of the template.
func (p *parser) body(ends ...string) ([]stmt, string) {
	defer p.restoreDepth(p.deeper())
	if len(ends) > 0 {
		p.skipOp(":")
		p.expect(tokBlockEnd)
	}
	var body []stmt
	for {
		switch t := p.next(); t.kind {
		case tokData:
			body = append(body, stmt{int(t.line), textStmt(t.text)})
		case tokPrintStart:
			body = append(body, stmt{p.line(), printStmt{p.tuple(p.expression)}})
			p.expect(tokPrintEnd)
		case tokBlockStart:
			line, name := p.line(), p.name()
			if slices.Contains(ends, name) {
				return body, name
			}
			node := p.statement(name)
			if node == nil {
				panic(syntaxError(line, "Encountered unknown tag '%s'.%s", name, lookingFor(ends)))
			}
			body = append(body, stmt{line, node})
			p.expect(tokBlockEnd)
		default:
			if len(ends) > 0 {
				p.failf("Unexpected end of template.%s", lookingFor(ends))
			}
			return body, ""
		}
	}
}

func lookingFor(ends []string) string {
	if len(ends) == 0 {
		return ""
	}
	return " Jinja was looking for the following tags: '" + strings.Join(ends, "' or '") + "'."
}

// scopedBody parses a body that has a scope of its own.
func (p *parser) scopedBody(inLoop bool, ends ...string) ([]stmt, string) {
	outer := p.inLoop
	p.inLoop = inLoop
	p.nested++
	body, end := p.body(ends...)
	p.nested--
	p.inLoop = outer
	return body, end
}

// deeper counts one level of nesting and returns the depth before it.
func (p *parser) deeper() int {
	if p.depth++; p.depth > MaxDepth {
		panic(&Error{Line: p.line(), Message: fmt.Sprintf("the template nests deeper than %d levels", MaxDepth), Cause: ErrTooDeep})
	}
	return p.depth - 1
}

func (p *parser) restoreDepth(depth int) { p.depth = depth }

func (p *parser) line() int { return int(p.tokens[0].line) }

func (p *parser) failf(format string, args ...any) { panic(syntaxError(p.line(), format, args...)) }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != tokEOF {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) at(kind tokenKind) bool { return p.tokens[0].kind == kind }

func (p *parser) atOp(op string) bool { return p.at(tokOp) && p.tokens[0].text == op }

func (p *parser) atWord(word string) bool { return p.at(tokName) && p.tokens[0].text == word }

// then reports whether the token after the current one is the given one.
func (p *parser) then(kind tokenKind, text string) bool {
	return len(p.tokens) > 1 && p.tokens[1].kind == kind && p.tokens[1].text == text
}

func (p *parser) skipOp(op string) bool { return p.atOp(op) && p.next().kind == tokOp }

func (p *parser) skipWord(word string) bool { return p.atWord(word) && p.next().kind == tokName }

func (p *parser) expect(kind tokenKind) token {
	if !p.at(kind) {
		p.expected(token{kind: kind}.describe())
	}
	return p.next()
}

func (p *parser) expectOp(op string) {
	if !p.skipOp(op) {
		p.expected(op)
	}
}

func (p *parser) expectWord(word string) {
	if !p.skipWord(word) {
		p.expected(word)
	}
}

func (p *parser) expected(what string) {
	p.failf("expected token '%s', got '%s'", what, p.tokens[0].describe())
}

func (p *parser) name() string { return p.expect(tokName).text }

// commaList calls item for each entry up to the closing bracket.
func (p *parser) commaList(closing string, item func()) {
	for first := true; !p.skipOp(closing); first = false {
		if !first {
			if p.expectOp(","); p.skipOp(closing) {
				return
			}
		}
		item()
	}
}

func (t token) describe() string {
	if t.text != "" && (t.kind == tokName || t.kind == tokOp) {
		return t.text
	}
	return [...]string{
		"end of template", "template data", "begin of print statement", "end of print statement",
		"begin of statement block", "end of statement block", "name", "string", "integer", "float", "operator",
	}[t.kind]
}
