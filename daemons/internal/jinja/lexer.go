package jinja

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokEOF tokenKind = iota
	tokData
	tokPrintStart
	tokPrintEnd
	tokBlockStart
	tokBlockEnd
	tokName
	tokString
	tokInt
	tokFloat
	tokOp
)

type token struct {
	text string
	line int32
	kind tokenKind
}

type openerKind int

const (
	openPrint openerKind = iota
	openBlock
	openComment
	openLineStatement
	openLineComment
)

// opener is a delimiter that ends plain text. Its next match is remembered, so
// that the source is searched once for each delimiter.
type opener struct {
	kind       openerKind
	text       string
	start, end int // start is past the source when there is no match
}

type lexer struct {
	Syntax
	src    string
	pos    int
	line   int
	tokens []token
}

func lex(source string, syntax Syntax) []token {
	if !utf8.ValidString(source) {
		panic(syntaxError(1, "the template is not valid UTF-8"))
	}
	if strings.Contains(source, "\r") {
		source = strings.ReplaceAll(strings.ReplaceAll(source, "\r\n", "\n"), "\r", "\n")
	}
	if !syntax.KeepTrailingNewline {
		source = strings.TrimSuffix(source, "\n")
	}
	l := lexer{Syntax: syntax, src: source, line: 1, tokens: make([]token, 0, min(len(source)/2+4, 1<<20))}
	l.run()
	l.emit(tokEOF, "")
	return l.tokens
}

func (l *lexer) run() {
	openers := slices.DeleteFunc([]opener{
		{openPrint, l.VariableStart, -1, 0},
		{openLineStatement, l.LineStatementPrefix, -1, 0},
		{openLineComment, l.LineCommentPrefix, -1, 0},
		{openComment, l.CommentStart, -1, 0},
		{openBlock, l.BlockStart, -1, 0},
	}, func(o opener) bool { return o.text == "" })
	slices.SortStableFunc(openers, func(a, b opener) int { return len(b.text) - len(a.text) })
	for l.pos < len(l.src) {
		first := &openers[0]
		for i := range openers {
			o := &openers[i]
			if o.start < l.pos {
				l.seek(o)
			}
			if o.start < first.start {
				first = o
			}
		}
		if first.start > len(l.src) {
			l.data(l.rest())
			l.advance(len(l.src))
			return
		}
		l.text(first.start, first.end, first.kind != openPrint)
		l.tag(first.kind)
	}
}

func (l *lexer) seek(o *opener) {
	for from := l.pos; ; {
		i := strings.Index(l.src[from:], o.text)
		if i < 0 {
			o.start = len(l.src) + 1
			return
		}
		o.start, o.end = from+i, from+i+len(o.text)
		if o.kind != openLineStatement && o.kind != openLineComment {
			return
		}
		from = o.start + 1
		o.start = l.pos + len(strings.TrimRight(l.src[l.pos:o.start], " \t\v"))
		if o.kind == openLineComment || l.startsLine(o.start) {
			return
		}
	}
}

func (l *lexer) startsLine(at int) bool { return at == 0 || l.src[at-1] == '\n' }

// text emits the data before the delimiter at [start, end), and moves past
// the delimiter and its whitespace sign.
func (l *lexer) text(start, end int, isBlock bool) {
	text := l.src[l.pos:start]
	switch after := l.src[end:]; {
	case strings.HasPrefix(after, "-"):
		text = strings.TrimRightFunc(text, isSpace)
		end++
	case strings.HasPrefix(after, "+"):
		end++
	case isBlock && l.LstripBlocks:
		n := strings.LastIndexByte(text, '\n') + 1
		if l.startsLine(l.pos+n) && trimLeft(text[n:]) == "" {
			text = text[:n]
		}
	}
	l.data(text)
	l.advance(end)
}

func (l *lexer) tag(kind openerKind) {
	switch kind {
	case openPrint:
		l.emit(tokPrintStart, "")
		l.code(tokPrintEnd, func() int { return l.closer(l.rest(), l.VariableEnd, false) })
	case openBlock:
		if l.raw() {
			return
		}
		l.emit(tokBlockStart, "")
		l.code(tokBlockEnd, func() int { return l.closer(l.rest(), l.BlockEnd, true) })
	case openLineStatement:
		l.emit(tokBlockStart, "")
		l.code(tokBlockEnd, l.lineEnd)
	case openComment:
		i := strings.Index(l.rest(), l.CommentEnd)
		if i < 0 {
			panic(syntaxError(l.line, "Missing end of comment tag"))
		}
		if i > 0 && (l.rest()[i-1] == '-' || l.rest()[i-1] == '+') {
			i--
		}
		l.advance(l.pos + i + l.closer(l.rest()[i:], l.CommentEnd, true))
	case openLineComment:
		comment, _, _ := strings.Cut(l.rest(), "\n")
		l.pos += len(comment)
	}
}

// closer returns the length of the closing delimiter that text starts with,
// with the whitespace that it swallows, or -1.
func (l *lexer) closer(text, delim string, isBlock bool) int {
	switch {
	case text == "":
		return -1
	case text[0] == '-' && strings.HasPrefix(text[1:], delim):
		return len(text) - len(trimLeft(text[1+len(delim):]))
	case isBlock && text[0] == '+' && strings.HasPrefix(text[1:], delim):
		return 1 + len(delim)
	case !strings.HasPrefix(text, delim):
		return -1
	case isBlock && l.TrimBlocks && strings.HasPrefix(text[len(delim):], "\n"):
		return len(delim) + 1
	}
	return len(delim)
}

// lineEnd is the closer of a line statement, which swallows blank lines.
func (l *lexer) lineEnd() int {
	rest := l.rest()
	n := len(rest) - len(trimLeft(rest))
	if n == len(rest) {
		return n
	}
	if i := strings.LastIndexByte(rest[:n], '\n'); i >= 0 {
		return i + 1
	}
	return -1
}

// raw consumes a raw block if the tag just opened begins one.
func (l *lexer) raw() bool {
	rest, ok := strings.CutPrefix(trimLeft(l.rest()), "raw")
	if !ok {
		return false
	}
	rest = trimLeft(rest)
	n := l.closer(rest, l.BlockEnd, false)
	if n < 0 {
		return false
	}
	l.advance(len(l.src) - len(rest) + n)
	for from := l.pos; ; {
		i := strings.Index(l.src[from:], l.BlockStart)
		if i < 0 {
			panic(syntaxError(l.line, "Missing end of raw directive"))
		}
		start := from + i
		from = start + 1
		rest = l.src[start+len(l.BlockStart):]
		if rest != "" && (rest[0] == '-' || rest[0] == '+') {
			rest = rest[1:]
		}
		if rest, ok = strings.CutPrefix(trimLeft(rest), "endraw"); !ok {
			continue
		}
		rest = trimLeft(rest)
		if n := l.closer(rest, l.BlockEnd, true); n >= 0 {
			l.text(start, start+len(l.BlockStart), true)
			l.advance(len(l.src) - len(rest) + n)
			return true
		}
	}
}

func (l *lexer) rest() string { return l.src[l.pos:] }

func (l *lexer) advance(to int) {
	l.line += strings.Count(l.src[l.pos:to], "\n")
	l.pos = to
}

func (l *lexer) data(text string) {
	if text != "" {
		l.emit(tokData, strings.ReplaceAll(text, "\n", l.NewlineSequence))
	}
}

func (l *lexer) emit(kind tokenKind, text string) {
	if len(l.tokens) == maxTokens {
		panic(&Error{Line: l.line, Message: "the template has too many tokens", Cause: ErrTooLarge})
	}
	l.tokens = append(l.tokens, token{text, int32(l.line), kind})
}

// isSpace is Python's str.isspace.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f }

func trimLeft(text string) string { return strings.TrimLeftFunc(text, isSpace) }
