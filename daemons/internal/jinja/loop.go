package jinja

import (
	"fmt"

	"github.com/brine/brine/framing/value"
)

type forStmt struct {
	line            int
	target          target
	over, test      expr
	recursive       bool
	body, otherwise []stmt
}

func (n *forStmt) exec(s *State) flow {
	if call, ok := n.over.(*callExpr); ok && n.test == nil && call.isRange(s) {
		args := call.args.eval(s)
		s.line = call.line
		if args.Named.Len() > 0 {
			s.Failf("range() takes no keyword arguments")
		}
		span, length := s.rangeOf(args.Pos)
		return n.iterate(s, count{span[0], span[2], length}, 0)
	}
	return n.iterate(s, s.eval(n.over), 0)
}

// A count is a range that only a loop sees, so its numbers need not all exist at once.
type count struct{ start, step, length int }

func (e *callExpr) isRange(s *State) bool {
	callee, ok := e.callee.(*nameExpr)
	if !ok || callee.name != "range" {
		return false
	}
	fn, ok := s.lookup(callee.name).(*Func)
	return ok && fn == s.env.ext.Globals[callee.name]
}

func (n *forStmt) iterate(s *State, over any, depth int) flow {
	s.Charge(2, entryCost)
	l := &loop{node: n, place: s.place, depth: depth, index: -1}
	l.line = n.line
	switch over := over.(type) {
	case *value.List:
		l.source = over // Python sees items that the body appends
	case count:
		l.source, l.count = new(value.List), over
	default:
		l.source = &value.List{Items: s.Items(over)}
	}
	var sc *scope
	finished := false
	for l.has(s, l.index+1) {
		l.index++
		if sc == nil || sc.captured || sc.index != nil {
			sc = &scope{parent: s.scope, vars: make([]variable, 0, 4)}
		}
		sc.vars = append(sc.vars[:0], variable{name: "loop", val: l})
		s.line = n.line
		s.assign(sc, n.target, l.item(l.index))
		result := s.runIn(sc, n.body)
		if result == flowBreak {
			break
		}
		// Jinja2 runs the else body unless some turn reached its end.
		finished = finished || result == flowNext
	}
	if finished || n.otherwise == nil {
		return flowNext
	}
	return s.runIn(&scope{parent: s.scope}, n.otherwise)
}

// loop is the variable of that name.
type loop struct {
	node *forStmt
	place
	source       *value.List
	count        count // in place of an empty source
	tested       int   // items of source that the loop's condition has seen
	passed       []any // those that it let through
	index, depth int
	lastChanged  any
}

// known is how many items the loop is so far known to have.
func (l *loop) known() int {
	if l.node.test == nil {
		return len(l.source.Items) + l.count.length
	}
	return len(l.passed)
}

func (l *loop) item(i int) any {
	switch {
	case l.node.test != nil:
		return l.passed[i]
	case i < l.count.length:
		return int64(l.count.start + i*l.count.step)
	}
	return l.source.Items[i]
}

// has reports whether the loop has an item i. The condition runs no earlier
// than it must, since it may depend on what the body does.
func (l *loop) has(s *State, i int) bool {
	for l.node.test != nil && i >= len(l.passed) && l.tested < len(l.source.Items) {
		item := l.source.Items[l.tested]
		l.tested++
		back := s.place
		s.place = l.place
		s.scope = &scope{parent: l.scope}
		s.assign(s.scope, l.node.target, item)
		if s.Truth(s.peek(l.node.test)) {
			s.Charge(1, itemCost)
			l.passed = append(l.passed, item)
		}
		s.place = back
	}
	return i < l.known()
}

func (l *loop) length(s *State) int {
	l.has(s, len(l.source.Items))
	return l.known()
}

func (l *loop) TypeName() string { return "LoopContext" }

func (l *loop) Attr(s *State, name string) (any, bool) {
	switch name {
	case "index":
		return int64(l.index + 1), true
	case "index0":
		return int64(l.index), true
	case "revindex":
		return int64(l.length(s) - l.index), true
	case "revindex0":
		return int64(l.length(s) - l.index - 1), true
	case "first":
		return l.index == 0, true
	case "last":
		return !l.has(s, l.index+1), true
	case "length":
		return int64(l.length(s)), true
	case "depth":
		return int64(l.depth + 1), true
	case "depth0":
		return int64(l.depth), true
	case "previtem":
		return l.neighbour(s, l.index-1, "previous"), true
	case "nextitem":
		return l.neighbour(s, l.index+1, "next"), true
	case "cycle":
		return Variadic(name, func(s *State, a Args) any {
			if len(a.Pos) == 0 {
				s.Failf("no items for cycling given")
			}
			return a.Pos[l.index%len(a.Pos)]
		}).holding(l), true
	case "changed":
		return Variadic(name, func(s *State, a Args) any {
			changed := !s.Equal(l.lastChanged, value.Tuple(a.Pos))
			l.lastChanged = value.Tuple(a.Pos)
			return changed
		}).holding(l), true
	}
	return nil, false
}

func (l *loop) neighbour(s *State, i int, which string) any {
	if i < 0 || !l.has(s, i) {
		return s.Undefined(fmt.Sprintf("there is no %s item", which))
	}
	return l.item(i)
}

func (l *loop) call(s *State, a Args) any {
	if !l.node.recursive {
		s.Failf("The loop must have the 'recursive' marker to be called recursively.")
	}
	if len(a.Pos) != 1 || a.Named != nil {
		s.Failf("loop() takes exactly one argument")
	}
	back := s.enter()
	s.place = l.place
	text := s.capture(func() { l.node.iterate(s, a.Pos[0], l.depth+1) })
	s.leave(back)
	return text
}
