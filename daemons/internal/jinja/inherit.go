package jinja

import "strings"

// page is one run of a template and of those that it extends. It is also the
// variable self.
type page struct {
	top    *scope
	out    *strings.Builder
	chain  []*Loaded // the child first
	parent *Loaded   // named by the running template's extends, if any yet
}

// runTemplate writes the template's output and returns its top-level scope.
func (s *State) runTemplate(file *Loaded, outer *scope) *scope {
	back := s.enter()
	p := &page{top: &scope{parent: outer}, out: s.out, chain: []*Loaded{file}}
	for ; file != nil; file = p.parent {
		p.parent = nil
		s.place = place{file: file, line: 1, scope: p.top, page: p}
		s.run(file.Template.body)
	}
	s.leave(back)
	return p.top
}

// muted reports whether output is dropped, as it is after an extends.
func (s *State) muted() bool { return s.page.parent != nil && s.out == s.page.out }

type extendsStmt struct{ name expr }

func (n extendsStmt) exec(s *State) flow {
	p := s.page
	if p.parent != nil {
		s.Failf("extended multiple times")
	}
	if len(p.chain) == MaxDepth {
		s.tooDeep()
	}
	p.parent = s.mustLoad(s.eval(n.name))
	p.chain = append(p.chain, p.parent)
	return flowNext
}

type blockStmt struct {
	name                       string
	scoped, required, topLevel bool
	body                       []stmt
}

func (n *blockStmt) exec(s *State) flow {
	if n.topLevel && s.page.parent != nil {
		return flowNext
	}
	outer := s.page.top
	if n.scoped {
		outer = s.scope
	}
	s.write(s.Str(s.Call(s.page.block(s, n.name, 0, outer), Args{})))
	return flowNext
}

// block returns a function that renders the first block of that name at or
// after the given position in the chain, or an undefined value.
func (p *page) block(s *State, name string, from int, outer *scope) any {
	for i := from; i < len(p.chain); i++ {
		n := p.chain[i].Template.blocks[name]
		if n == nil {
			continue
		}
		return Def("", func(s *State, _ []any) any {
			if n.required && from == 0 {
				s.Failf("Required block '%s' not found", name)
			}
			back := s.enter()
			s.place = place{file: p.chain[i], scope: &scope{parent: outer}, page: p}
			s.scope.set("super", p.block(s, name, i+1, outer))
			text := s.capture(func() { s.run(n.body) })
			s.leave(back)
			return text
		}).Picks().holding(outer)
	}
	return s.Undefined("there is no parent block called '" + name + "'.")
}

func (p *page) TypeName() string { return "TemplateReference" }

func (p *page) Attr(s *State, name string) (any, bool) {
	fn, ok := p.block(s, name, 0, p.top).(*Func)
	return fn, ok
}
