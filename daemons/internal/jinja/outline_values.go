package jinja

import (
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// Unknown stands, in an outline, for a value or a part of a text that only a
// render can tell. It is a character for private use.
const Unknown = "\U0010FFFD"

// Bounds on the values of an outline.
const (
	maxOptions     = 16
	maxFoldedBytes = 64 << 10
)

// Functions is a variable whose members are functions of the host, and which
// are reported when they are called. Its text is the name so far.
type Functions string

// Partial is a dict of which only some entries are known.
type Partial struct{ Known *value.Map }

// Except is a text of which it is only known that it is none of these, in any case.
type Except struct{ Texts []string }

func (e *Except) excludes(v any) bool {
	text, ok := v.(string)
	return ok && slices.ContainsFunc(e.Texts, func(t string) bool { return strings.EqualFold(t, text) })
}

// vague is a value of which only the truth is known.
type vague bool

// options are all that an expression may come to. They are never changed.
type options []any

var unknown = options{Unknown}

func (a options) with(more ...any) options {
	for _, v := range more {
		if len(a) >= maxOptions {
			v = Unknown
		}
		if !slices.ContainsFunc(a, func(w any) bool { return identical(v, w) }) {
			a = append(slices.Clip(a), v)
		}
	}
	return a
}

func identical(a, b any) bool {
	switch x := a.(type) {
	case value.Tuple:
		y, ok := b.(value.Tuple)
		return ok && len(x) == len(y) && (len(x) == 0 || &x[0] == &y[0])
	case []byte:
		return false
	}
	return a == b
}

func (a options) orUnknown() options {
	if len(a) == 0 {
		return unknown
	}
	return a
}

// single returns the plain value that a must be, or else Unknown.
func (a options) single() any {
	if len(a) == 1 && isPlain(a[0]) {
		return a[0]
	}
	return Unknown
}

// truth reports whether a may be true, and whether it may be false.
func (a options) truth() (yes, no bool) {
	for _, v := range a {
		known, ok := v.(vague)
		if !ok && isPlain(v) && !isPatchy(v) {
			known, ok = vague(value.Truthy(v)), true
		}
		yes, no = yes || !ok || bool(known), no || !ok || !bool(known)
	}
	return yes, no
}

func isPlain(v any) bool {
	switch v.(type) {
	case nil, bool, int64, float64, string, value.Tuple, *value.List, *value.Map:
		return true
	}
	return false
}

// isPatchy reports whether v is a text with an unknown part.
func isPatchy(v any) bool {
	text, _ := v.(string)
	return strings.Contains(text, Unknown)
}

// isExact reports whether all of v is known.
func isExact(v any) bool {
	items, _ := value.Items(v)
	m, _ := v.(*value.Map)
	for key, item := range m.All() {
		items = append(items, key, item)
	}
	return isPlain(v) && !isPatchy(v) && !slices.ContainsFunc(items, func(item any) bool { return !isExact(item) })
}

func textOf(v any) string {
	if text, ok := v.(string); ok {
		return text
	}
	if isExact(v) {
		return value.Str(v)
	}
	return Unknown
}

func itemsOf(v any) ([]any, bool) {
	if m, ok := v.(*value.Map); ok {
		return m.Keys(), true
	}
	return value.Items(v)
}

// fold works out a small value with the engine's own operations. What fails is unknown.
func (o *outliner) fold(compute func(s *State) any) (v any) {
	defer func() {
		if recover() != nil {
			v = Unknown
		}
	}()
	s := &State{ctx: o.ctx, env: o.env, in: Input{MaxBytes: maxFoldedBytes}, out: new(strings.Builder)}
	v = s.Export(value.Of(compute(s)))
	o.steps += s.Weigh(v, 0) / 64
	if text, ok := v.(string); ok {
		return strings.ReplaceAll(text, Unknown+Unknown, Unknown)
	}
	return v
}

// pairs returns what combine makes of each option of a with each of b.
func pairs(a, b options, combine func(x, y any) any) (all options) {
	for _, x := range a {
		for _, y := range b {
			all = all.with(combine(x, y))
		}
	}
	return all
}

func (o *outliner) eval(e expr) options {
	defer o.step(1)()
	switch e := e.(type) {
	case *constExpr:
		return options{e.val}
	case *nameExpr:
		v, _ := o.names.find(e.name)
		return v
	case tupleExpr:
		return o.collect(e, func(_ *State, items []any) any { return value.Tuple(items) })
	case listExpr:
		return o.collect(e, func(_ *State, items []any) any { return &value.List{Items: items} })
	case dictExpr:
		var flat []expr
		for _, pair := range e {
			flat = append(flat, pair[:]...)
		}
		return o.collect(flat, func(s *State, items []any) any {
			m := value.NewMap()
			for pair := range slices.Chunk(items, 2) {
				if !isExact(pair[0]) {
					return Unknown
				}
				m.Set(s.Key(pair[0]), pair[1])
			}
			return m
		})
	case *condExpr:
		return o.conditional(e)
	case *logicExpr:
		return o.logic(e)
	case notExpr:
		if yes, no := o.eval(e.of).truth(); yes != no {
			return options{no}
		}
	case *signExpr:
		if n, ok := o.eval(e.of).single().(int64); ok && e.op == "-" {
			return options{-n}
		}
	case *arithExpr:
		v := o.eval(e.first)
		for _, l := range e.links {
			v = pairs(v, o.eval(l.expr), func(x, y any) any { return o.arith(l.text, x, y) })
		}
		return v
	case concatExpr:
		v := options{""}
		for _, part := range e {
			v = pairs(v, o.eval(part), func(x, y any) any { return o.arith("+", x, textOf(y)) })
		}
		return v
	case *compareExpr:
		v := o.eval(e.first)
		for _, l := range e.links {
			v = pairs(v, o.eval(l.expr), func(x, y any) any { return o.compare(l.text, x, y) })
		}
		if len(e.links) == 1 {
			return v
		}
	case *captureExpr:
		o.within(newNames(o.names, nil), func() {
			o.page = nil
			o.body(e.body)
		})
	case *attrExpr:
		return o.member(o.eval(e.of), options{e.name})
	case *itemExpr:
		return o.member(o.eval(e.of), o.eval(e.key))
	case *sliceExpr:
		return o.collect([]expr{e.of, e.start, e.stop, e.step}, func(s *State, v []any) any {
			if !isExact(value.Tuple(v)) {
				return Unknown
			}
			return s.slice(v[0], v[1], v[2], v[3])
		})
	case *callExpr:
		return o.call(e, false)
	case *applyExpr:
		return o.apply(e)
	case *macroExpr:
		return options{&closure{e, o.file, o.names}}
	case *moduleExpr:
		return o.module(e, false)
	}
	return unknown
}

func (o *outliner) module(e *moduleExpr, asData bool) (v options) {
	o.within(o.names, func() {
		o.page = nil
		v = o.load(o.eval(e.name), e.withContext, Use{AsData: asData})
	})
	return v
}

func (o *outliner) collect(exprs []expr, build func(*State, []any) any) options {
	items := make([]any, len(exprs))
	for i, e := range exprs {
		items[i] = o.eval(e).single()
	}
	return options{o.fold(func(s *State) any { return build(s, items) })}
}

func (o *outliner) conditional(e *condExpr) (v options) {
	yes, no := o.eval(e.test).truth()
	if yes {
		v = o.eval(e.yes)
	}
	if no && e.no == nil {
		return v.with("")
	}
	if no {
		return v.with(o.eval(e.no)...)
	}
	return v
}

func (o *outliner) logic(e *logicExpr) (all options) {
	last := len(e.operands) - 1
	for _, operand := range e.operands[:last] {
		goesOn := false
		for _, v := range o.eval(operand) {
			switch yes, no := (options{v}).truth(); {
			case yes && no:
				all, goesOn = all.with(vague(e.stopOn)), true
			case yes == e.stopOn:
				all = all.with(v)
			default:
				goesOn = true
			}
		}
		if !goesOn {
			return all
		}
	}
	return all.with(o.eval(e.operands[last])...)
}

func (o *outliner) arith(op string, x, y any) any {
	if !isPlain(x) {
		x = Unknown
	}
	if !isPlain(y) {
		y = Unknown
	}
	if op == "+" || op == "%" && isExact(x) || isExact(x) && isExact(y) {
		return o.fold(func(s *State) any { return s.Arith(op, x, y) })
	}
	return Unknown
}

func (o *outliner) compare(op string, x, y any) any {
	if _, ok := y.(*Except); ok && (op == "==" || op == "!=") {
		x, y = y, x
	}
	if e, ok := x.(*Except); ok {
		items, isList := itemsOf(y)
		if (op == "==" || op == "!=") && e.excludes(y) ||
			strings.HasSuffix(op, "in") && isList && !slices.ContainsFunc(items, func(v any) bool { return !e.excludes(v) }) {
			return op == "!=" || op == "not in"
		}
	}
	if isExact(x) && isExact(y) {
		return o.fold(func(s *State) any { return s.holds(op, x, y) })
	}
	return Unknown
}

// member is of[key], or of.key.
func (o *outliner) member(of, keys options) (all options) {
	for _, v := range of {
		for _, key := range keys {
			all = all.with(o.memberOf(v, key)...)
		}
	}
	return all
}

func (o *outliner) memberOf(of, key any) options {
	switch x := of.(type) {
	case Functions:
		if x == "" {
			return options{Functions(textOf(key))}
		}
		if !strings.Contains(string(x), ".") {
			return options{x + "." + Functions(textOf(key))}
		}
	case *names:
		return x.vars[textOf(key)].orUnknown()
	case Partial:
		if v, ok := x.Known.Lookup(textOf(key)); ok {
			return options{v}
		}
	default:
		if isPlain(of) && !isPatchy(of) && isExact(key) {
			return options{o.fold(func(s *State) any {
				if v, ok := s.element(of, key); ok {
					return v
				}
				return Unknown
			})}
		}
	}
	return unknown
}
