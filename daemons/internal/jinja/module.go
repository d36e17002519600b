package jinja

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/brine/brine/framing/value"
)

// load returns the named template, or nil if there is none.
func (s *State) load(nameValue any) *Loaded {
	name := s.Text(nameValue)
	if file, ok := s.loaded[name]; ok || s.in.Load == nil {
		return file
	}
	s.Charge(len(name)+entryCost, 1)
	if s.loaded == nil {
		s.loaded, s.modules = map[string]*Loaded{}, map[*Loaded]*module{}
	}
	file, err := s.in.Load(name)
	var located *Error
	switch {
	case errors.Is(err, fs.ErrNotExist):
		s.loaded[name] = nil
		return nil
	case errors.As(err, &located):
		failure := *located
		panic(&failure)
	}
	s.Check(err)
	s.Charge(file.Template.Size(), 1)
	s.loaded[name] = &file
	return &file
}

func (s *State) mustLoad(name any) *Loaded {
	file := s.load(name)
	if file == nil {
		s.notFound(name)
	}
	return file
}

func (s *State) notFound(name any) {
	s.Failf("TemplateNotFound: %s", s.Str(name))
}

// module is an imported template.
type module struct {
	top    *scope
	output string
}

func (s *State) newModule(file *Loaded, outer *scope) *module {
	m := &module{}
	m.output = s.capture(func() { m.top = s.runTemplate(file, outer) })
	s.Charge(len(m.top.vars)+1, entryCost)
	return m
}

// sharedModule returns the module without context, which runs once a render.
func (s *State) sharedModule(file *Loaded) *module {
	if s.modules[file] == nil {
		globals := &scope{}
		for name, v := range file.Globals.All() {
			globals.set(value.Str(name), value.Clone(v))
		}
		s.modules[file] = s.newModule(file, globals)
	}
	return s.modules[file]
}

func (m *module) TypeName() string { return "TemplateModule" }

func (m *module) Attr(_ *State, name string) (any, bool) {
	v := m.top.find(name)
	if v == nil || v.imported || strings.HasPrefix(name, "_") {
		return nil, false
	}
	return v.val, true
}

type moduleExpr struct {
	name        expr
	withContext bool
}

func (e *moduleExpr) eval(s *State) any {
	file, m := e.load(s)
	s.lastImport.file, s.lastImport.output = file.Name, m.output
	return m
}

// FileOf returns the name of the template that an import tag has just turned
// into text, or "" if the text is another.
func (s *State) FileOf(text string) string {
	if text != s.lastImport.output {
		return ""
	}
	return s.lastImport.file
}

func (e *moduleExpr) load(s *State) (*Loaded, *module) {
	file := s.mustLoad(s.eval(e.name))
	if e.withContext {
		return file, s.newModule(file, s.snapshot())
	}
	return file, s.sharedModule(file)
}

// importStmt binds a whole module to as, or some of its names to aliases.
type importStmt struct {
	module *moduleExpr
	as     string
	names  [][2]string
}

func (n *importStmt) exec(s *State) flow {
	file, m := n.module.load(s)
	if n.as != "" {
		s.scope.put(variable{n.as, m, true})
	}
	for _, pair := range n.names {
		v, ok := m.Attr(s, pair[0])
		if !ok {
			v = s.Undefined("the template '" + file.Name + "' does not export the requested name '" + pair[0] + "'")
		}
		s.scope.put(variable{pair[1], v, true})
	}
	return flowNext
}

type includeStmt struct {
	names                      expr
	ignoreMissing, withContext bool
}

func (n *includeStmt) exec(s *State) flow {
	wanted := s.eval(n.names)
	names, ok := value.Items(wanted)
	if !ok {
		names = []any{s.defined(wanted)}
	}
	for _, name := range names {
		if _, ok := name.(*Undefined); ok {
			continue
		}
		switch file := s.load(name); {
		case file == nil:
			continue
		case n.withContext:
			s.runTemplate(file, s.scope)
		default:
			s.write(s.sharedModule(file).output)
		}
		return flowNext
	}
	if !n.ignoreMissing {
		s.notFound(wanted)
	}
	return flowNext
}
