package jinja

import (
	"slices"
	"strings"
)

// statement parses the tag whose name was just read. It returns nil if there
// is no such tag.
func (p *parser) statement(name string) executor {
	switch name {
	case "if":
		return p.ifTag()
	case "for":
		return p.forTag()
	case "set":
		return p.setTag()
	case "do":
		return doStmt{p.tuple(p.expression)}
	case "print":
		return p.printTag()
	case "break", "continue":
		if !p.inLoop {
			p.failf("'%s' outside loop", name)
		}
		if name == "break" {
			return flowBreak
		}
		return flowContinue
	case "with":
		return p.withTag()
	case "filter":
		body := &captureExpr{}
		e := p.filters(p.filter(body))
		body.body, _ = p.scopedBody(false, "endfilter")
		return printStmt{e}
	case "macro":
		m := &macroExpr{name: p.assignable()}
		p.signature(m)
		p.macroBody(m, "endmacro")
		return &setStmt{target{name: m.name}, m}
	case "call":
		return p.callTag()
	case "block":
		return p.blockTag()
	case "extends":
		if p.nested > 0 {
			p.failf("cannot use extend from a non top-level scope")
		}
		return extendsStmt{p.expression()}
	case "include":
		return p.includeTag()
	case "import":
		e, as := p.importAs()
		return &importStmt{module: e, as: as}
	case "from":
		return p.fromTag()
	case "autoescape":
		if c, ok := p.expression().(*constExpr); !ok || c.val != false {
			p.failf("autoescaping is not supported; use the escape filter")
		}
		body, _ := p.scopedBody(p.inLoop, "endautoescape")
		return &withStmt{body: body}
	}
	if tag, ok := p.env.ext.Tags[name]; ok {
		return p.addedTag(tag)
	}
	return nil
}

func (p *parser) addedTag(tag Tag) executor {
	filtered := func(e expr) expr {
		return &applyExpr{kind: "filter", name: tag.Filter, fn: p.env.ext.Filters[tag.Filter], subject: e}
	}
	if tag.Kind == ImportTag {
		e, as := p.importAs()
		return &setStmt{target{name: as}, filtered(concatExpr{e})}
	}
	p.expectWord("as")
	if tag.Kind == LabelTag {
		label := stmt{p.line(), doStmt{p.expression()}}
		body, _ := p.body(tag.End)
		return &ifStmt{otherwise: append([]stmt{label}, body...)}
	}
	to := p.targets(false)
	body, _ := p.scopedBody(false, tag.End)
	return &setStmt{to, filtered(&captureExpr{body})}
}

func (p *parser) ifTag() executor {
	n, known := &ifStmt{}, len(p.unknown)
	end := "elif"
	for end == "elif" {
		b := branch{line: p.line(), test: p.tuple(p.or)}
		b.body, end = p.body("elif", "else", "endif")
		n.branches = append(n.branches, b)
	}
	if end == "else" {
		n.otherwise, _ = p.body("endif")
	}
	p.unknown = p.unknown[:known]
	return n
}

func (p *parser) forTag() executor {
	n := &forStmt{line: p.line(), target: p.targets(false)}
	if n.target.name == "loop" {
		p.failf("Can't assign to special loop variable in for-loop target")
	}
	p.expectWord("in")
	n.over = p.tuple(p.or)
	if p.skipWord("if") {
		n.test = p.expression()
	}
	n.recursive = p.skipWord("recursive")
	var end string
	if n.body, end = p.scopedBody(true, "endfor", "else"); end == "else" {
		n.otherwise, _ = p.scopedBody(p.inLoop && !n.recursive, "endfor")
	}
	return n
}

func (p *parser) setTag() executor {
	to := p.targets(true)
	if p.skipOp("=") {
		return &setStmt{to, p.tuple(p.expression)}
	}
	body := &captureExpr{}
	e := p.filters(body)
	body.body, _ = p.scopedBody(false, "endset")
	return &setStmt{to, e}
}

func (p *parser) filters(e expr) expr {
	defer p.restoreDepth(p.depth)
	for p.skipOp("|") {
		p.deeper()
		e = p.filter(e)
	}
	return e
}

func (p *parser) printTag() executor {
	var body []stmt
	for !p.at(tokBlockEnd) {
		if body != nil {
			p.expectOp(",")
		}
		body = append(body, stmt{p.line(), printStmt{p.expression()}})
	}
	return &ifStmt{otherwise: body}
}

func (p *parser) withTag() executor {
	n := &withStmt{}
	for !p.at(tokBlockEnd) {
		if n.bindings != nil {
			p.expectOp(",")
		}
		to := p.targets(false)
		p.expectOp("=")
		n.bindings = append(n.bindings, setStmt{to, p.expression()})
	}
	n.body, _ = p.scopedBody(p.inLoop, "endwith")
	return n
}

// targets parses the left side of an assignment.
func (p *parser) targets(allowAttr bool) target {
	defer p.restoreDepth(p.deeper())
	one := func() target {
		if p.skipOp("(") {
			t := p.targets(false)
			p.expectOp(")")
			return t
		}
		t := target{name: p.assignable()}
		if allowAttr && p.skipOp(".") {
			t.attr = p.name()
		}
		return t
	}
	first := one()
	if !p.atOp(",") {
		return first
	}
	parts := []target{first}
	for p.skipOp(",") && !p.at(tokBlockEnd) && !p.atOp(")") {
		parts = append(parts, one())
	}
	return target{parts: parts}
}

func (p *parser) assignable() string {
	name := p.name()
	if slices.Contains([]string{"true", "false", "none", "True", "False", "None"}, name) {
		p.failf("can't assign to '%s'", name)
	}
	return name
}

func (p *parser) signature(m *macroExpr) {
	p.expectOp("(")
	p.commaList(")", func() {
		param := link{text: p.assignable()}
		if len(m.params) == MaxDepth || m.declares(param.text) {
			p.failf("too many parameters, or a duplicate, at '%s'", param.text)
		}
		if p.skipOp("=") {
			param.expr = p.expression()
		} else if n := len(m.params); n > 0 && m.params[n-1].expr != nil {
			p.failf("non-default argument follows default argument")
		}
		m.params = append(m.params, param)
	})
}

func (p *parser) macroBody(m *macroExpr, end string) {
	outer := p.uses
	p.uses = &m.uses
	m.body, _ = p.scopedBody(false, end)
	// A mention in a nested macro counts for the enclosing one too.
	*outer = special{outer.varargs || m.uses.varargs, outer.kwargs || m.uses.kwargs, outer.caller || m.uses.caller}
	p.uses = outer
	m.uses.varargs = m.uses.varargs && !m.declares("varargs")
	m.uses.kwargs = m.uses.kwargs && !m.declares("kwargs")
	m.uses.caller = m.uses.caller && !m.declares("caller")
}

func (p *parser) callTag() executor {
	caller := &macroExpr{name: "caller"}
	if p.atOp("(") {
		p.signature(caller)
	}
	call, ok := p.expression().(*callExpr)
	if !ok {
		p.failf("expected call")
	}
	p.macroBody(caller, "endcall")
	call.args.named = append(call.args.named, link{"caller", caller})
	return printStmt{call}
}

func (p *parser) blockTag() executor {
	n := &blockStmt{name: p.name(), scoped: p.skipWord("scoped"), required: p.skipWord("required"), topLevel: p.nested == 0}
	if p.blocks[n.name] != nil {
		p.failf("block '%s' defined twice", n.name)
	}
	p.blocks[n.name] = n
	n.body, _ = p.scopedBody(false, "endblock")
	for _, st := range n.body {
		if text, ok := st.executor.(textStmt); n.required && (!ok || trimLeft(string(text)) != "") {
			p.failf("Required blocks can only contain comments or whitespace")
		}
	}
	p.skipWord(n.name)
	return n
}

func (p *parser) includeTag() executor {
	n := &includeStmt{names: p.expression()}
	if p.atWord("ignore") && p.then(tokName, "missing") {
		p.tokens, n.ignoreMissing = p.tokens[2:], true
	}
	n.withContext = !p.atContext() || p.context()
	return n
}

func (p *parser) atContext() bool {
	return (p.atWord("with") || p.atWord("without")) && p.then(tokName, "context")
}

// context consumes "with context" or "without context", and reports which.
func (p *parser) context() bool {
	with := p.atWord("with")
	p.tokens = p.tokens[2:]
	return with
}

func (p *parser) importAs() (*moduleExpr, string) {
	e := &moduleExpr{name: p.expression()}
	p.expectWord("as")
	as := p.assignable()
	e.withContext = p.atContext() && p.context()
	return e, as
}

func (p *parser) fromTag() executor {
	n := &importStmt{module: &moduleExpr{name: p.expression()}}
	p.expectWord("import")
	for more := true; more && !p.atContext(); more = p.skipOp(",") {
		name := p.assignable()
		if strings.HasPrefix(name, "_") {
			p.failf("names starting with an underline can not be imported")
		}
		as := name
		if p.skipWord("as") {
			as = p.assignable()
		}
		n.names = append(n.names, [2]string{name, as})
	}
	n.module.withContext = p.atContext() && p.context()
	return n
}
