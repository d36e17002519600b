// Package jinja is a template engine with the semantics of Jinja2 3.1 and of
// Python, working on the types of package value.
//
// A compiled [Template] is immutable and may be rendered from many goroutines
// at once. A render starts no goroutine, reaches only the values and functions
// that it is given, and is bounded in time, depth and size.
//
// Inside the engine a failure unwinds by panic, which [Env.Compile] and
// [Template.Render] turn into an [*Error]. The methods of [State] fail in that
// way, so they may only be called from a function that a render is running.
package jinja

import (
	"cmp"
	"context"
	"maps"
	"strings"

	"github.com/brine/brine/framing/value"
)

// Limits of the engine.
const (
	// MaxDepth bounds nesting in a template's source, in its calls and
	// imports, and in the values that it prints or compares.
	MaxDepth = value.MaxDepth
	// DefaultMaxBytes is the size budget of a render that names none.
	DefaultMaxBytes = 256 << 20

	maxTokens  = 4 << 20 // in one template
	maxFrames  = 16384   // expressions and bodies in progress, over all calls
	maxRange   = 100000  // as in Jinja2's sandbox
	maxIntBits = 1 << 14
)

// Syntax holds Jinja2's lexer settings. An empty delimiter is the usual one.
type Syntax struct {
	BlockStart, BlockEnd       string
	VariableStart, VariableEnd string
	CommentStart, CommentEnd   string
	LineStatementPrefix        string
	LineCommentPrefix          string
	NewlineSequence            string
	TrimBlocks, LstripBlocks   bool
	KeepTrailingNewline        bool
}

func (x Syntax) withDefaults() Syntax {
	x.BlockStart, x.BlockEnd = cmp.Or(x.BlockStart, "{%"), cmp.Or(x.BlockEnd, "%}")
	x.VariableStart, x.VariableEnd = cmp.Or(x.VariableStart, "{{"), cmp.Or(x.VariableEnd, "}}")
	x.CommentStart, x.CommentEnd = cmp.Or(x.CommentStart, "{#"), cmp.Or(x.CommentEnd, "#}")
	x.NewlineSequence = cmp.Or(x.NewlineSequence, "\n")
	return x
}

// TagKind is the grammar of an added tag.
type TagKind int

// The grammars that an added tag can have.
const (
	// CaptureTag is {% TAG as TARGET %}...{% END %}: it assigns its filtered body.
	CaptureTag TagKind = iota
	// ImportTag is {% TAG NAME as TARGET %}: it assigns a template's filtered output.
	ImportTag
	// LabelTag is {% TAG as LABEL %}...{% END %}: it only runs its body.
	LabelTag
)

// Tag describes an added tag.
type Tag struct {
	Kind        TagKind
	End, Filter string
}

// Extensions add to, or replace, what Jinja2 has built in.
type Extensions struct {
	Filters, Tests, Globals Funcs
	Tags                    map[string]Tag
	// QuoteInDict, if set, may respell text that {{ }} prints as a dict's value.
	QuoteInDict func(text string) (string, bool)
}

// Env is an immutable set of filters, tests, globals and tags.
type Env struct {
	ext     Extensions
	methods map[string]Funcs // by the name of the receiver's type
}

// NewEnv returns Jinja2's built-ins with ext laid over them.
func NewEnv(ext Extensions) *Env {
	ext.Filters = Merge(textFilters(), htmlFilters(), numberFilters(), sequenceFilters(), selectFilters(), ext.Filters)
	ext.Tests = Merge(builtinTests(), ext.Tests)
	ext.Globals = Merge(builtinGlobals(), ext.Globals)
	ext.Tags = maps.Clone(ext.Tags)
	return &Env{ext: ext, methods: builtinMethods()}
}

// Template is a compiled template. It does not know its name, so one copy
// serves every file with the same content.
type Template struct {
	env    *Env
	source string
	tokens int
	body   []stmt
	blocks map[string]*blockStmt
}

// Size returns about how many bytes the template keeps alive.
func (t *Template) Size() int { return 2*len(t.source) + 48*t.tokens + 256 }

// Compile parses source. The name appears only in errors.
func (e *Env) Compile(name, source string, syntax Syntax) (t *Template, err error) {
	defer func() {
		if r := recover(); r != nil {
			failure := asError(r)
			failure.locate(name, source, failure.Line)
			t, err = nil, failure
		}
	}()
	p := parser{env: e, tokens: lex(source, syntax.withDefaults()), blocks: map[string]*blockStmt{}}
	count := len(p.tokens)
	return &Template{env: e, source: source, tokens: count, body: p.template(), blocks: p.blocks}, nil
}

// Loaded is a template found by name.
type Loaded struct {
	Template *Template
	// Name appears in errors.
	Name string
	// Globals override the render's variables where the template is used
	// without context.
	Globals *value.Map
}

// Input is what one render may use.
type Input struct {
	// Name appears in errors.
	Name string
	// Vars are visible in every template of the render. They are never
	// changed: the parts that a template takes hold of are copied then.
	Vars *value.Map
	// Load is asked once for each template that is included, imported or
	// extended. It reports a missing one with fs.ErrNotExist.
	Load func(name string) (Loaded, error)
	// AllowUndefined selects Jinja2's Undefined instead of StrictUndefined.
	AllowUndefined bool
	// MaxBytes bounds the output, the values still reachable, and all that the
	// running statements have built, together.
	MaxBytes int
}

// Render runs the template until it ends or ctx does.
func (t *Template) Render(ctx context.Context, in Input) (text string, err error) {
	in.MaxBytes = cmp.Or(in.MaxBytes, DefaultMaxBytes)
	main := &Loaded{Template: t, Name: in.Name}
	s := &State{ctx: ctx, env: t.env, in: in, vars: &borrowed{shared: in.Vars}, out: new(strings.Builder)}
	s.file, s.line, s.recountAt = main, 1, in.MaxBytes/4
	defer func() {
		if r := recover(); r != nil {
			failure := asError(r)
			failure.locate(s.file.Name, s.file.Template.source, s.line)
			text, err = "", failure
		}
	}()
	s.runTemplate(main, nil)
	return s.out.String(), nil
}
