package jinja

// flow says how a statement ended. The values that leave a loop's body are
// themselves the break and continue statements.
type flow int

const (
	flowNext flow = iota
	flowBreak
	flowContinue
)

func (f flow) exec(*State) flow { return f }

type executor interface{ exec(s *State) flow }

type stmt struct {
	line int
	executor
}

func (s *State) run(body []stmt) flow {
	s.pushFrame()
	result := flowNext
	for i := 0; i < len(body) && result == flowNext; i++ {
		s.line = body[i].line
		if s.used > s.recountAt {
			s.recount()
		}
		unsettled := s.unsettled
		result = body[i].exec(s)
		s.unsettled = unsettled
	}
	s.frames--
	return result
}

func (s *State) runIn(sc *scope, body []stmt) flow {
	outer := s.scope
	s.scope = sc
	result := s.run(body)
	s.scope = outer
	return result
}

type textStmt string

func (n textStmt) exec(s *State) flow {
	if !s.muted() {
		s.write(string(n))
	}
	return flowNext
}

type printStmt struct{ expr expr }

func (n printStmt) exec(s *State) flow {
	if !s.muted() {
		s.print(s.eval(n.expr))
	}
	return flowNext
}

type doStmt struct{ expr expr }

func (n doStmt) exec(s *State) flow {
	s.peek(n.expr)
	return flowNext
}

type branch struct {
	line int
	test expr
	body []stmt
}

type ifStmt struct {
	branches  []branch
	otherwise []stmt
}

func (n *ifStmt) exec(s *State) flow {
	for _, b := range n.branches {
		if s.line = b.line; s.Truth(s.peek(b.test)) {
			return s.run(b.body)
		}
	}
	return s.run(n.otherwise)
}

// target is a name, an attribute of a namespace, or parts to unpack into.
type target struct {
	name, attr string
	parts      []target
}

func (s *State) assign(sc *scope, to target, v any) {
	switch {
	case to.parts != nil:
		items := s.Items(v)
		if len(items) > len(to.parts) {
			s.Failf("too many values to unpack (expected %d)", len(to.parts))
		}
		if len(items) < len(to.parts) {
			s.Failf("not enough values to unpack (expected %d, got %d)", len(to.parts), len(items))
		}
		for i, part := range to.parts {
			s.assign(sc, part, items[i])
		}
	case to.attr != "":
		ns, ok := s.lookup(to.name).(*namespace)
		if !ok {
			s.Failf("cannot assign attribute on non-namespace object")
		}
		s.Put(ns.attrs, to.attr, v)
	default:
		if sc.index != nil {
			s.Charge(1, entryCost) // small scopes are bounded by the depth limit
		}
		sc.set(to.name, v)
	}
}

type setStmt struct {
	target target
	expr   expr
}

func (n *setStmt) exec(s *State) flow {
	s.assign(s.scope, n.target, s.eval(n.expr))
	return flowNext
}

type withStmt struct {
	bindings []setStmt
	body     []stmt
}

func (n *withStmt) exec(s *State) flow {
	sc := &scope{parent: s.scope}
	for _, b := range n.bindings {
		s.assign(sc, b.target, s.eval(b.expr))
	}
	return s.runIn(sc, n.body)
}
