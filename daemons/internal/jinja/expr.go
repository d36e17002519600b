package jinja

import "github.com/brine/brine/framing/value"

// expr is a node of an expression. Its eval is called only through
// [State.eval] or [State.peek].
type expr interface{ eval(s *State) any }

// link pairs an expression with the operator or name before it.
type link struct {
	text string
	expr expr
}

func (s *State) eval(e expr) any { return owned(s.peek(e)) }

// peek is eval for callers that can deal with a *borrowed.
func (s *State) peek(e expr) any {
	s.pushFrame()
	v := e.eval(s)
	s.frames--
	return v
}

func (s *State) evalAll(exprs []expr) []any {
	s.Charge(len(exprs)+1, itemCost)
	items := make([]any, len(exprs))
	for i, e := range exprs {
		items[i] = s.eval(e)
	}
	return items
}

type constExpr struct{ val any }

func (e *constExpr) eval(*State) any { return e.val }

type nameExpr struct{ name string }

func (e *nameExpr) eval(s *State) any { return s.lookup(e.name) }

type tupleExpr []expr

func (e tupleExpr) eval(s *State) any { return value.Tuple(s.evalAll(e)) }

type listExpr []expr

func (e listExpr) eval(s *State) any { return &value.List{Items: s.evalAll(e)} }

type dictExpr [][2]expr

func (e dictExpr) eval(s *State) any {
	s.Charge(len(e)+1, entryCost)
	m := value.MakeMap(len(e))
	for _, pair := range e {
		m.Set(s.Key(s.eval(pair[0])), s.eval(pair[1]))
	}
	return m
}

type condExpr struct{ test, yes, no expr }

func (e *condExpr) eval(s *State) any {
	switch {
	case s.Truth(s.peek(e.test)):
		return s.peek(e.yes)
	case e.no != nil:
		return s.peek(e.no)
	}
	// This one is never strict, so that {{ "," if more }} works.
	return &Undefined{hint: "the inline if-expression evaluated to false and no else section was defined."}
}

// logicExpr is a chain of "or", which stops on truth, or of "and".
type logicExpr struct {
	stopOn   bool
	operands []expr
}

func (e *logicExpr) eval(s *State) any {
	last := len(e.operands) - 1
	for _, operand := range e.operands[:last] {
		if v := s.peek(operand); s.Truth(v) == e.stopOn {
			return v
		}
	}
	return s.peek(e.operands[last])
}

type notExpr struct{ of expr }

func (e notExpr) eval(s *State) any { return !s.Truth(s.peek(e.of)) }

type signExpr struct {
	op string
	of expr
}

func (e *signExpr) eval(s *State) any {
	v := s.eval(e.of)
	n, ok := number(s.defined(v))
	switch {
	case !ok:
		s.Failf("bad operand type for unary %s: '%s'", e.op, TypeName(v))
	case e.op == "-":
		return s.Arith("*", n, int64(-1))
	}
	return n
}

type arithExpr struct {
	first expr
	links []link
}

func (e *arithExpr) eval(s *State) any {
	v := s.eval(e.first)
	for _, l := range e.links {
		v = s.Arith(l.text, v, s.eval(l.expr))
	}
	return v
}

type compareExpr struct {
	first expr
	links []link
}

func (e *compareExpr) eval(s *State) any {
	left := s.peek(e.first)
	for _, l := range e.links {
		right := s.peek(l.expr)
		if !s.holds(l.text, owned(left), right) {
			return false
		}
		left = right
	}
	return true
}

type concatExpr []expr

func (e concatExpr) eval(s *State) any {
	return s.capture(func() {
		for _, part := range e {
			s.write(s.Str(s.eval(part)))
		}
	})
}

// captureExpr is the output of a body.
type captureExpr struct{ body []stmt }

func (e *captureExpr) eval(s *State) any {
	line := s.line
	text := s.capture(func() { s.runIn(&scope{parent: s.scope}, e.body) })
	s.line = line
	return text
}

type attrExpr struct {
	of   expr
	name string
}

func (e *attrExpr) eval(s *State) any { return s.attr(s.peek(e.of), e.name) }

type itemExpr struct{ of, key expr }

func (e *itemExpr) eval(s *State) any { return s.item(s.peek(e.of), s.eval(e.key)) }

type sliceExpr struct{ of, start, stop, step expr }

func (e *sliceExpr) eval(s *State) any {
	return s.slice(s.eval(e.of), s.eval(e.start), s.eval(e.stop), s.eval(e.step))
}

type argExprs struct {
	positional     []expr
	named          []link
	star, starStar expr
}

// eval returns the arguments, after any that are given to lead them.
func (a *argExprs) eval(s *State, lead ...any) Args {
	args := Args{Pos: append(make([]any, 0, len(lead)+len(a.positional)), lead...)}
	for _, e := range a.positional {
		args.Pos = append(args.Pos, s.eval(e))
	}
	if a.star != nil {
		items := s.Items(s.eval(a.star))
		s.Charge(len(items), itemCost)
		args.Pos = append(args.Pos, items...)
	}
	if a.named == nil && a.starStar == nil {
		return args
	}
	args.Named = value.MakeMap(len(a.named))
	add := func(name string, v any) {
		if args.Named.Has(name) {
			s.Failf("got multiple values for keyword argument '%s'", name)
		}
		args.Named.Set(name, v)
	}
	for _, l := range a.named {
		add(l.text, s.eval(l.expr))
	}
	if a.starStar != nil {
		for k, v := range s.Dict(s.eval(a.starStar)).All() {
			s.Charge(1, entryCost)
			add(s.Text(k), v)
		}
	}
	return args
}

type callExpr struct {
	callee expr
	args   argExprs
	line   int
}

func (e *callExpr) eval(s *State) any {
	var callee any
	if a, ok := e.callee.(*attrExpr); ok {
		// Calling a method directly spares binding it, and spares get a copy.
		of := s.peek(a.of)
		if fn := s.method(of, a.name); fn != nil {
			if a.name != "get" {
				of = owned(of)
			}
			return fn.call(s, e.args.eval(s, of))
		}
		callee = owned(s.attr(of, a.name))
	} else {
		callee = s.eval(e.callee)
	}
	args := e.args.eval(s)
	s.line = e.line
	return s.Call(callee, args)
}

// applyExpr is a filter or a test. Its fn is nil if there is none of that name.
type applyExpr struct {
	kind, name string
	fn         *Func
	subject    expr
	args       argExprs
}

func (e *applyExpr) eval(s *State) any {
	if e.fn == nil {
		s.Failf("No %s named '%s' found.", e.kind, e.name)
	}
	subject := s.peek(e.subject)
	if !e.fn.peeks {
		subject = owned(subject)
	}
	return e.fn.call(s, e.args.eval(s, subject))
}
