package jinja

import (
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// The only methods and filters that an outline works out. They change nothing,
// and read nothing but their arguments.
var (
	foldedMethods = strings.Fields("split rsplit partition rpartition strip lstrip rstrip lower upper replace startswith endswith join format get items keys values")
	foldedFilters = strings.Fields("lower upper string trim replace first last join list items dictsort")
	// objectMethods belong to loop and cycler, which have no table.
	objectMethods = strings.Fields("cycle changed next reset")
)

// givenArgs are the arguments of a call.
type givenArgs struct {
	positional []options
	named      map[string]options
	order      []string // of named
	spread     bool     // there is a * or a **
}

func (o *outliner) arguments(exprs *argExprs) givenArgs {
	a := givenArgs{named: map[string]options{}}
	for _, e := range exprs.positional {
		a.positional = append(a.positional, o.eval(e))
	}
	for _, l := range exprs.named {
		a.named[l.text], a.order = o.eval(l.expr), append(a.order, l.text)
	}
	for _, e := range []expr{exprs.star, exprs.starStar} {
		if e != nil {
			o.eval(e)
			a.spread = true
		}
	}
	return a
}

// at returns an argument that may be given by position or by name.
func (a givenArgs) at(i int, name string, fallback any) any {
	switch {
	case i < len(a.positional):
		return a.positional[i].single()
	case a.named[name] != nil:
		return a.named[name].single()
	case a.spread:
		return Unknown
	}
	return fallback
}

func (a givenArgs) plain(lead ...any) Args {
	args := Args{Pos: lead, Named: value.NewMap()}
	for _, v := range a.positional {
		args.Pos = append(args.Pos, v.single())
	}
	for _, name := range a.order {
		args.Named.Set(name, a.named[name].single())
	}
	return args
}

// call reads a call. If it is printed, a macro writes its own output and gives "".
func (o *outliner) call(e *callExpr, printed bool) (all options) {
	var callees options
	var receivers options
	method, isMethod := e.callee.(*attrExpr)
	if isMethod {
		receivers = o.eval(method.of)
	} else {
		callees = o.eval(e.callee)
	}
	a := o.arguments(&e.args)
	o.line = e.line
	for _, of := range receivers {
		switch of.(type) {
		case Functions, *names:
			callees = callees.with(o.memberOf(of, method.name)...)
		default:
			all = all.with(o.method(of, method.name, a))
		}
	}
	if name, ok := e.callee.(*nameExpr); ok {
		if _, bound := o.names.find(name.name); !bound && o.env.ext.Globals[name.name] == nil {
			o.report(Use{Kind: UseGlobal, Name: name.name, Missing: true})
		}
	}
	for _, callee := range callees {
		all = all.with(o.invoke(callee, a, printed && len(callees) == 1 && len(receivers) <= 1))
	}
	return all
}

func (o *outliner) invoke(callee any, a givenArgs, printed bool) any {
	switch callee := callee.(type) {
	case Functions:
		if callee == "get" {
			return Functions(textOf(a.at(0, "key", nil)))
		}
		if v := o.report(Use{Kind: UseFunction, Name: string(callee), Args: a.plain()}); v != nil {
			return v
		}
	case *closure:
		if printed && !o.open[callee.macroExpr] {
			o.expand(callee, a)
			return ""
		}
		o.within(o.names, func() {
			o.page = nil
			o.expand(callee, a)
		})
	}
	return Unknown
}

func (o *outliner) method(of any, name string, a givenArgs) any {
	exists := slices.Contains(objectMethods, name)
	for _, methods := range o.env.methods {
		exists = exists || methods[name] != nil
	}
	if !exists {
		o.report(Use{Kind: UseMethod, Name: name, Missing: true})
	}
	if dict, ok := of.(Partial); ok && name == "get" {
		return o.memberOf(dict, a.at(0, "key", nil))[0]
	}
	if slices.Contains(foldedMethods, name) {
		return o.applyTo(of, name, o.env.methods[TypeName(value.Of(options{of}.single()))][name], a)
	}
	return Unknown
}

// applyTo works out a method or a filter.
func (o *outliner) applyTo(of any, name string, fn *Func, a givenArgs) any {
	if _, ok := of.(*Except); ok && slices.Contains([]string{"lower", "upper", "string", "trim"}, name) {
		return of
	}
	args := a.plain(of)
	patchable := name == "format" || name == "join" && args.Pos[len(args.Pos)-1] != Unknown
	if fn == nil || a.spread || !isPlain(of) || isPatchy(of) || !patchable && !isExact(value.Tuple{value.Tuple(args.Pos[1:]), args.Named}) {
		return Unknown
	}
	if name == "string" && !isExact(of) {
		return Unknown
	}
	return o.fold(func(s *State) any { return fn.call(s, args) })
}

func (o *outliner) apply(e *applyExpr) (all options) {
	var subject options
	if imported, ok := e.subject.(concatExpr); ok && len(imported) == 1 { // as import_yaml and its like are parsed
		subject = o.module(imported[0].(*moduleExpr), true)
	} else {
		subject = o.eval(e.subject)
	}
	a := o.arguments(&e.args)
	o.report(Use{Kind: UseKind(e.kind), Name: e.name, Missing: e.fn == nil})
	if e.kind != "filter" {
		return unknown
	}
	switch e.name {
	case "map":
		o.named(UseFilter, o.env.ext.Filters, a, 0)
	case "select", "reject":
		o.named(UseTest, o.env.ext.Tests, a, 0)
	case "selectattr", "rejectattr":
		o.named(UseTest, o.env.ext.Tests, a, 1)
	case "default", "d":
		if len(subject) == 1 && isExact(subject[0]) && value.Truthy(subject[0]) {
			return subject
		}
		return subject.with(a.at(0, "default_value", ""))
	}
	if !slices.Contains(foldedFilters, e.name) {
		return unknown
	}
	for _, v := range subject {
		all = all.with(o.applyTo(v, e.name, e.fn, a))
	}
	return all
}

// named reports a filter or test whose name is an argument.
func (o *outliner) named(kind UseKind, table Funcs, a givenArgs, i int) {
	if i < len(a.positional) {
		name := textOf(a.positional[i].single())
		o.report(Use{Kind: kind, Name: name, Missing: table[name] == nil})
	}
}
