package jinja

import (
	"slices"
	"strconv"
	"strings"
)

// tuple parses one item, or several that commas make into a tuple.
func (p *parser) tuple(item func() expr) expr {
	first := item()
	if !p.atOp(",") {
		return first
	}
	items := tupleExpr{first}
	for p.skipOp(",") && !p.at(tokPrintEnd) && !p.at(tokBlockEnd) && !p.atOp(")") {
		items = append(items, item())
	}
	return items
}

func (p *parser) expression() expr {
	defer p.restoreDepth(p.depth)
	known := len(p.unknown)
	e := p.or()
	for p.skipWord("if") {
		p.deeper()
		c := &condExpr{yes: e, test: p.or()}
		if p.skipWord("else") {
			c.no = p.expression()
		}
		e, p.unknown = c, p.unknown[:known]
	}
	return e
}

func (p *parser) or() expr { return p.logic("or", p.and) }

func (p *parser) and() expr { return p.logic("and", p.not) }

func (p *parser) logic(word string, operand func() expr) expr {
	e := operand()
	if !p.atWord(word) {
		return e
	}
	chain := &logicExpr{stopOn: word == "or", operands: []expr{e}}
	for p.skipWord(word) {
		chain.operands = append(chain.operands, operand())
	}
	return chain
}

func (p *parser) not() expr {
	if p.skipWord("not") {
		defer p.restoreDepth(p.deeper())
		return notExpr{p.not()}
	}
	return p.comparison()
}

func (p *parser) comparison() expr {
	e := p.sum()
	var links []link
	for {
		op := p.operator("==", "!=", "<", "<=", ">", ">=")
		switch {
		case op != "":
		case p.skipWord("in"):
			op = "in"
		case p.atWord("not") && p.then(tokName, "in"):
			p.tokens, op = p.tokens[2:], "not in"
		case links == nil:
			return e
		default:
			return &compareExpr{e, links}
		}
		links = append(links, link{op, p.sum()})
	}
}

// operator consumes and returns one of ops, or returns "".
func (p *parser) operator(ops ...string) string {
	if p.at(tokOp) && slices.Contains(ops, p.tokens[0].text) {
		return p.next().text
	}
	return ""
}

func (p *parser) arithmetic(operand func() expr, ops ...string) expr {
	e := operand()
	var links []link
	for op := p.operator(ops...); op != ""; op = p.operator(ops...) {
		links = append(links, link{op, operand()})
	}
	if links == nil {
		return e
	}
	return &arithExpr{e, links}
}

func (p *parser) sum() expr { return p.arithmetic(p.concat, "+", "-") }

func (p *parser) concat() expr {
	e := p.product()
	if !p.atOp("~") {
		return e
	}
	parts := concatExpr{e}
	for p.skipOp("~") {
		parts = append(parts, p.product())
	}
	return parts
}

func (p *parser) product() expr { return p.arithmetic(p.power, "*", "/", "//", "%") }

func (p *parser) power() expr { return p.arithmetic(p.filtered, "**") }

// filtered parses an operand with its filters and tests. Every link of such a
// chain nests the tree, so each counts towards the depth.
func (p *parser) filtered() expr {
	defer p.restoreDepth(p.depth)
	for e := p.unary(); ; p.deeper() {
		switch {
		case p.skipOp("|"):
			e = p.filter(e)
		case p.skipWord("is"):
			e = p.test(e)
		case p.atOp("("):
			e = p.call(e)
		default:
			return e
		}
	}
}

func (p *parser) unary() expr {
	defer p.restoreDepth(p.deeper())
	if op := p.operator("-", "+"); op != "" {
		return p.postfix(&signExpr{op, p.unary()})
	}
	return p.postfix(p.primary())
}

func (p *parser) primary() expr {
	t := p.next()
	switch t.kind {
	case tokName:
		return p.variable(t.text)
	case tokString:
		parts := []string{t.text}
		for p.at(tokString) {
			parts = append(parts, p.next().text)
		}
		return &constExpr{strings.Join(parts, "")}
	case tokInt:
		return p.integer(t.text)
	case tokFloat:
		// An overflow gives infinity, as it does in Python.
		f, _ := strconv.ParseFloat(strings.ReplaceAll(t.text, "_", ""), 64)
		return &constExpr{f}
	case tokOp:
		if e := p.bracketed(t.text); e != nil {
			return e
		}
	}
	panic(syntaxError(int(t.line), "unexpected '%s'", t.describe()))
}

func (p *parser) integer(text string) expr {
	n, ok := ParseInt(text, 0)
	if !ok {
		p.failf("the integer is too large")
	}
	return &constExpr{n}
}

func (p *parser) variable(name string) expr {
	switch name {
	case "true", "True":
		return &constExpr{true}
	case "false", "False":
		return &constExpr{false}
	case "none", "None":
		return &constExpr{nil}
	case "varargs":
		p.uses.varargs = true
	case "kwargs":
		p.uses.kwargs = true
	case "caller":
		p.uses.caller = true
	}
	return &nameExpr{name}
}

func (p *parser) bracketed(open string) expr {
	switch open {
	case "(":
		if p.skipOp(")") {
			return tupleExpr{}
		}
		e := p.tuple(p.expression)
		p.expectOp(")")
		return e
	case "[":
		var items listExpr
		p.commaList("]", func() { items = append(items, p.expression()) })
		return items
	case "{":
		var pairs dictExpr
		p.commaList("}", func() {
			key := p.expression()
			p.expectOp(":")
			pairs = append(pairs, [2]expr{key, p.expression()})
		})
		return pairs
	}
	return nil
}

func (p *parser) postfix(e expr) expr {
	defer p.restoreDepth(p.depth)
	for ; ; p.deeper() {
		switch {
		case p.skipOp("."):
			if p.at(tokInt) {
				e = &itemExpr{e, p.integer(p.next().text)}
			} else {
				e = &attrExpr{e, p.name()}
			}
		case p.skipOp("["):
			e = p.subscript(e)
			p.expectOp("]")
		case p.atOp("("):
			e = p.call(e)
		default:
			return e
		}
	}
}

func (p *parser) subscript(of expr) expr {
	bound := func() expr {
		if p.atOp(":") || p.atOp("]") {
			return &constExpr{nil}
		}
		return p.expression()
	}
	if p.atOp("]") {
		return &itemExpr{of, tupleExpr{}}
	}
	start := bound()
	if p.skipOp(":") {
		stop := bound()
		p.skipOp(":")
		return &sliceExpr{of, start, stop, bound()}
	}
	if !p.atOp(",") {
		return &itemExpr{of, start}
	}
	key := tupleExpr{start}
	for p.skipOp(",") {
		key = append(key, p.expression())
	}
	return &itemExpr{of, key}
}

func (p *parser) call(callee expr) expr {
	return &callExpr{callee: callee, line: p.line(), args: p.arguments()}
}

// arguments parses a parenthesised argument list, if there is one.
func (p *parser) arguments() (a argExprs) {
	if !p.skipOp("(") {
		return a
	}
	p.commaList(")", func() {
		ok := a.starStar == nil
		switch {
		case p.skipOp("*"):
			ok = ok && a.star == nil
			a.star = p.expression()
		case p.skipOp("**"):
			a.starStar = p.expression()
		case p.at(tokName) && p.then(tokOp, "="):
			name := p.name()
			p.next()
			a.named = append(a.named, link{name, p.expression()})
		default:
			ok = ok && a.star == nil && a.named == nil
			a.positional = append(a.positional, p.expression())
		}
		if !ok {
			p.failf("invalid syntax for function call expression")
		}
	})
	return a
}

// applied starts a filter or test of subject by reading its name.
func (p *parser) applied(kind string, table Funcs, subject expr) *applyExpr {
	line, parts := p.line(), []string{p.name()}
	for p.skipOp(".") {
		parts = append(parts, p.name())
	}
	name := strings.Join(parts, ".")
	e := &applyExpr{kind: kind, name: name, fn: table[name], subject: subject}
	if e.fn == nil {
		p.unknown = append(p.unknown, syntaxError(line, "No %s named '%s'.", kind, name))
	}
	return e
}

func (p *parser) filter(subject expr) expr {
	e := p.applied("filter", p.env.ext.Filters, subject)
	e.args = p.arguments()
	return e
}

func (p *parser) test(subject expr) expr {
	defer p.restoreDepth(p.deeper())
	negated := p.skipWord("not")
	e := p.applied("test", p.env.ext.Tests, subject)
	switch {
	case p.atOp("("):
		e.args = p.arguments()
	case p.atWord("is"):
		p.failf("You cannot chain multiple tests with is")
	case p.atWord("else") || p.atWord("or") || p.atWord("and"):
	case p.at(tokName) || p.at(tokString) || p.at(tokInt) || p.at(tokFloat) || p.atOp("[") || p.atOp("{"):
		e.args.positional = []expr{p.postfix(p.primary())}
	}
	if negated {
		return notExpr{e}
	}
	return e
}
