package jinja

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/brine/brine/framing/value"
)

// maxOutlineSteps bounds the statements, expressions and lines of one outline.
const maxOutlineSteps = 2 << 20

// ErrTooIntricate reports an outline that was given up part way.
var ErrTooIntricate = errors.New("the template has too many parts to follow")

// UseKind says what a template makes use of.
type UseKind string

// The kinds of use. Only a missing method or global is reported.
const (
	UseFilter   UseKind = "filter"
	UseTest     UseKind = "test"
	UseMethod   UseKind = "method"
	UseGlobal   UseKind = "global"
	UseFunction UseKind = "function"
	UseTemplate UseKind = "template"
)

// Use is one place where a template would use something from outside it.
type Use struct {
	Kind UseKind
	// Name may hold [Unknown].
	Name string
	File string
	Line int
	// Missing says that the engine has nothing of that name.
	Missing bool
	// Args are a function's.
	Args Args
	// Err is why a template could not be loaded.
	Err error
	// Optional marks a template that may be absent, and AsData one that is read
	// as YAML, JSON or text.
	Optional, AsData bool
}

// Survey is what one outline may use.
type Survey struct {
	Name string
	// Vars hold plain values, [Functions], [Partial] and [Except]. Any other
	// variable is unknown.
	Vars *value.Map
	// Load gives a template whose name is known. It should come from [Env.Parse].
	Load func(name string) (Loaded, error)
	// Use is told of each use. For a function it may give the result, or else nil.
	Use func(Use) any
}

// Parse is Compile for an outline, to which an unknown filter or test is no fault.
func (e *Env) Parse(name, source string, syntax Syntax) (t *Template, err error) {
	defer func() {
		if r := recover(); r != nil {
			failure := asError(r)
			failure.locate(name, source, failure.Line)
			t, err = nil, failure
		}
	}()
	p := parser{env: e, tokens: lex(source, syntax.withDefaults()), blocks: map[string]*blockStmt{}, uses: &special{}}
	t = &Template{env: e, source: source, tokens: len(p.tokens), blocks: p.blocks}
	t.body, _ = p.body()
	return t, nil
}

// Verbatim returns the template that prints text as it is.
func (e *Env) Verbatim(text string) *Template {
	return &Template{env: e, source: text, body: []stmt{{1, textStmt(text)}}}
}

// Constant returns the text of a template that has nothing else but comments. Where
// it can, it puts blank lines in their place, so that lines keep their numbers.
func (t *Template) Constant() (text string, ok bool) {
	var b strings.Builder
	line := 1
	for _, st := range t.body {
		part, ok := st.executor.(textStmt)
		if !ok {
			return "", false
		}
		if st.line > line && (b.Len() == 0 || strings.HasSuffix(b.String(), "\n")) {
			b.WriteString(strings.Repeat("\n", st.line-line))
			line = st.line
		}
		b.WriteString(string(part))
		line += strings.Count(string(part), "\n")
	}
	return b.String(), true
}

// Outline reads a template without running it, and returns the lines that it may
// print. It works out what follows from the text alone, such as a name joined
// from constants, and goes down every branch that this does not rule out. It
// calls no function, and no filter that could reach outside the template. With
// an error it still returns the lines so far.
func (t *Template) Outline(ctx context.Context, in Survey) (lines []*Line, err error) {
	o := &outliner{ctx: ctx, env: t.env, in: in, open: map[any]bool{}}
	o.file, o.page, o.globals = in.Name, newSheet(), newNames(nil, in.Vars)
	page := o.page
	defer func() {
		if r := recover(); r != nil {
			lines, err = page.lines, asError(r).Cause
		}
	}()
	o.template(Loaded{Template: t, Name: in.Name}, o.globals)
	o.page.endLine()
	return o.page.lines, nil
}

// outliner is one outline in progress.
type outliner struct {
	ctx     context.Context
	env     *Env
	in      Survey
	globals *names

	spot
	open         map[any]bool // the macros, and the names of the templates, being read, against recursion
	steps, depth int
}

// spot is where the reading stands.
type spot struct {
	file  string
	line  int
	names *names
	page  *sheet // nil where output is not wanted
	// uncalled is set in a macro that is read where it is defined. Its calls
	// will tell what its arguments are, so names that are unknown there are not reported.
	uncalled bool
}

// names is a scope, and also an imported template.
type names struct {
	parent *names
	vars   map[string]options
}

func newNames(parent *names, vars *value.Map) *names {
	n := &names{parent, map[string]options{}}
	for name, v := range vars.All() {
		n.vars[value.Str(name)] = options{v}
	}
	return n
}

func (n *names) find(name string) (options, bool) {
	for ; n != nil; n = n.parent {
		if v, ok := n.vars[name]; ok {
			return v, true
		}
	}
	return unknown, false
}

// step counts one piece of work and goes one level deeper, until the function that it returns is called.
func (o *outliner) step(cost int) func() {
	o.steps += cost
	if o.depth++; o.steps > maxOutlineSteps || o.depth > maxFrames {
		panic(&Error{Cause: ErrTooIntricate})
	}
	if err := o.ctx.Err(); err != nil {
		panic(&Error{Cause: err})
	}
	return func() { o.depth-- }
}

func (o *outliner) report(u Use) any {
	if o.uncalled && strings.Contains(u.Name, Unknown) {
		return nil
	}
	u.File, u.Line = o.file, o.line
	return o.in.Use(u)
}

// within reads a body in a scope of its own, and comes back.
func (o *outliner) within(scope *names, read func()) {
	back := o.spot
	o.names = scope
	read()
	o.spot = back
}

func (o *outliner) template(file Loaded, outer *names) *names {
	top := newNames(outer, nil)
	if !o.open[file.Name] {
		o.open[file.Name] = true
		o.within(top, func() {
			o.file = file.Name
			o.body(file.Template.body)
		})
		delete(o.open, file.Name)
	}
	return top
}

// load reads each template that names may stand for, and returns their scopes.
func (o *outliner) load(names options, withContext bool, u Use) options {
	var modules options
	var ways []func()
	for _, v := range names {
		u.Kind, u.Name, u.Err = UseTemplate, textOf(v), nil
		var file Loaded
		if !strings.Contains(u.Name, Unknown) {
			file, u.Err = o.in.Load(u.Name)
		}
		o.report(u)
		absent := u.Optional && u.Err != nil
		ways = append(ways, func() {
			switch {
			case absent:
			case file.Template == nil:
				o.write(Unknown)
				modules = modules.with(Unknown)
			case withContext:
				modules = modules.with(o.template(file, o.names))
			default:
				modules = modules.with(o.template(file, newNames(o.globals, file.Globals)))
			}
		})
	}
	o.oneOf(ways)
	return modules.orUnknown()
}

func (o *outliner) body(body []stmt) {
	for _, st := range body {
		o.line = st.line
		o.statement(st.executor)
	}
}

func (o *outliner) statement(st executor) {
	defer o.step(1)()
	switch n := st.(type) {
	case textStmt:
		o.write(string(n))
	case printStmt:
		o.print(n.expr)
	case doStmt:
		o.eval(n.expr)
	case *setStmt:
		o.assign(o.names, n.target, o.eval(n.expr))
		if m, ok := n.expr.(*macroExpr); ok {
			o.readUncalled(m)
		}
	case *ifStmt:
		o.choose(n)
	case *forStmt:
		o.loop(n)
	case *withStmt:
		scope := newNames(o.names, nil)
		for _, b := range n.bindings {
			o.assign(scope, b.target, o.eval(b.expr))
		}
		o.within(scope, func() { o.body(n.body) })
	case *blockStmt:
		o.within(newNames(o.names, nil), func() { o.body(n.body) })
	case extendsStmt:
		o.load(o.eval(n.name), true, Use{})
	case *includeStmt:
		var wanted options
		for _, v := range o.eval(n.names) {
			if items, ok := value.Items(v); ok {
				wanted = wanted.with(items...)
			} else {
				wanted = wanted.with(v)
			}
		}
		o.load(wanted, n.withContext, Use{Optional: n.ignoreMissing || len(wanted) > 1})
	case *importStmt:
		module := o.eval(n.module)
		if n.as != "" {
			o.names.vars[n.as] = module
		}
		for _, pair := range n.names {
			o.names.vars[pair[1]] = o.member(module, options{pair[0]})
		}
	}
}

func (o *outliner) assign(scope *names, to target, v options) {
	for i, part := range to.parts {
		o.assign(scope, part, o.member(v, options{int64(i)}))
	}
	if to.parts != nil || to.attr != "" {
		return
	}
	// Whatever has a name can be changed in place, in ways that are not followed.
	for _, one := range v {
		switch one.(type) {
		case *value.List, *value.Map:
			v = v.with(Unknown)
		}
	}
	scope.vars[to.name] = v
}

func (o *outliner) choose(n *ifStmt) {
	var ways []func()
	for _, b := range n.branches {
		o.line = b.line
		yes, no := o.eval(b.test).truth()
		if yes {
			ways = append(ways, func() { o.body(b.body) })
		}
		if !no {
			o.oneOf(ways)
			return
		}
	}
	o.oneOf(append(ways, func() { o.body(n.otherwise) }))
}

// oneOf reads each of some ways from the same start, and goes on from the end of any.
func (o *outliner) oneOf(ways []func()) {
	if len(ways) == 0 {
		return
	}
	if len(ways) == 1 {
		ways[0]()
		return
	}
	scope, before := o.names, o.names.vars
	defer o.step(len(ways) * len(before) / 8)()
	start := o.page.fork()
	var ends []draft
	var outcomes []map[string]options
	for _, way := range ways {
		scope.vars = maps.Clone(before)
		o.page.resume(start)
		way()
		ends, outcomes = append(ends, o.page.fork()...), append(outcomes, scope.vars)
	}
	o.page.resume(ends)
	scope.vars = map[string]options{}
	for _, vars := range outcomes {
		maps.Copy(scope.vars, vars)
	}
	for name := range scope.vars {
		var all options
		for _, vars := range outcomes {
			v, _ := (&names{scope.parent, vars}).find(name)
			all = all.with(v...)
		}
		scope.vars[name] = all
	}
}

func (o *outliner) loop(n *forStmt) {
	over := o.eval(n.over)
	turn := func(item options) {
		scope := newNames(o.names, value.NewMap("loop", Unknown))
		o.assign(scope, n.target, item)
		o.within(scope, func() {
			if n.test == nil {
				o.body(n.body)
			} else if yes, _ := o.eval(n.test).truth(); yes {
				o.body(n.body)
			}
		})
	}
	var all options
	for _, v := range over {
		items, known := itemsOf(v)
		if known && len(over) == 1 && len(items) > 0 && len(items) <= maxOptions && n.otherwise == nil && !n.recursive {
			for _, item := range items {
				turn(options{item})
			}
			return
		}
		if all = all.with(items...); !known || n.recursive {
			all = all.with(Unknown)
		}
	}
	o.oneOf([]func(){
		func() { turn(all.orUnknown()) },
		func() { o.within(newNames(o.names, nil), func() { o.body(n.otherwise) }) },
	})
}

// closure is a macro with the place where it is defined.
type closure struct {
	*macroExpr
	file string
	home *names
}

func (o *outliner) readUncalled(m *macroExpr) {
	scope := newNames(o.names, nil)
	o.within(scope, func() {
		o.page, o.uncalled, scope.vars["caller"] = nil, true, unknown
		for _, p := range m.params {
			if scope.vars[p.text] = unknown; p.expr != nil {
				o.eval(p.expr)
			}
		}
		o.body(m.body)
	})
}

// expand reads a macro for one call.
func (o *outliner) expand(m *closure, a givenArgs) {
	if o.open[m.macroExpr] || o.uncalled && a.named["caller"] == nil && m.name != "caller" {
		return
	}
	o.open[m.macroExpr] = true
	defer delete(o.open, m.macroExpr)
	scope := newNames(m.home, value.NewMap("varargs", Unknown, "kwargs", Unknown))
	if caller := a.named["caller"]; caller != nil {
		scope.vars["caller"] = caller
	}
	o.within(scope, func() {
		o.file = m.file
		for i, p := range m.params {
			v := a.named[p.text]
			switch {
			case i < len(a.positional):
				v = a.positional[i]
			case v == nil && p.expr != nil && !a.spread:
				v = o.eval(p.expr)
			}
			o.assign(scope, target{name: p.text}, v.orUnknown())
		}
		o.body(m.body)
	})
}

func (o *outliner) write(text string) {
	if o.page != nil {
		defer o.step(strings.Count(text, "\n"))()
		o.page.write(text, o.file, o.line)
	}
}

// print writes an expression. The output of a macro or a block keeps its lines.
func (o *outliner) print(e expr) {
	defer o.step(1)()
	switch e := e.(type) {
	case *captureExpr:
		o.within(newNames(o.names, nil), func() { o.body(e.body) })
		return
	case *callExpr:
		o.printAny(o.call(e, true))
		return
	case *applyExpr:
		if e.name == "indent" && o.page != nil {
			o.printIndented(e)
			return
		}
	}
	o.printAny(o.eval(e))
}

func (o *outliner) printIndented(e *applyExpr) {
	o.report(Use{Kind: UseFilter, Name: e.name})
	a := o.arguments(&e.args)
	width, ok := a.at(0, "width", int64(4)).(int64)
	first, known := a.at(1, "first", false).(bool)
	if !ok || !known || width < 0 || width > maxIndent {
		o.eval(e.subject)
		o.write(Unknown)
		return
	}
	if first {
		o.write(strings.Repeat(" ", int(width)))
	}
	o.page.indent += int(width)
	o.print(e.subject)
	o.page.indent -= int(width)
}

func (o *outliner) printAny(v options) {
	if o.page == nil {
		return
	}
	start := o.page.fork()
	var ends []draft
	for _, one := range v {
		o.page.resume(start)
		o.write(textOf(one))
		ends = append(ends, o.page.fork()...)
	}
	o.page.resume(ends)
}
