package jinja

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	floatLiteral = regexp.MustCompile(`^(?:\d+_)*\d+(?:(?:\.(?:\d+_)*\d+)?[eE][+\-]?(?:\d+_)*\d+|\.(?:\d+_)*\d+)`)
	intLiteral   = regexp.MustCompile(`^(?i:0b(?:_?[01])+|0o(?:_?[0-7])+|0x(?:_?[\da-f])+|[1-9](?:_?\d)*|0(?:_?0)*)`)
)

// code lexes the inside of a tag. The tag ends where closer matches outside
// all brackets.
func (l *lexer) code(end tokenKind, closer func() int) {
	for brackets := 0; ; {
		if brackets <= 0 {
			if n := closer(); n >= 0 {
				l.emit(end, "")
				l.advance(l.pos + n)
				return
			}
		}
		rest := l.rest()
		if rest == "" {
			return
		}
		switch r, _ := utf8.DecodeRuneInString(rest); {
		case isSpace(r):
			l.advance(len(l.src) - len(trimLeft(rest)))
		case r >= '0' && r <= '9':
			l.number(rest)
		case r == '_' || unicode.IsLetter(r):
			l.take(tokName, len(rest)-len(strings.TrimLeftFunc(rest, isNameRune)))
		case r == '"' || r == '\'':
			l.quoted(rest)
		case strings.ContainsRune("([{", r):
			brackets++
			l.take(tokOp, 1)
		case strings.ContainsRune(")]}", r):
			brackets--
			l.take(tokOp, 1)
		case len(rest) > 1 && (rest[1] == '=' && strings.ContainsRune("=!<>", r) || rest[1] == rest[0] && (r == '/' || r == '*')):
			l.take(tokOp, 2)
		case strings.ContainsRune("+-/*%~<>=.:|,;", r):
			l.take(tokOp, 1)
		default:
			panic(syntaxError(l.line, "unexpected char %q", r))
		}
	}
}

func isNameRune(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || r > unicode.MaxASCII && unicode.IsMark(r)
}

func (l *lexer) take(kind tokenKind, n int) {
	l.emit(kind, l.src[l.pos:l.pos+n])
	l.pos += n
}

func (l *lexer) number(rest string) {
	n := len(rest) - len(strings.TrimLeft(rest, "0123456789"))
	if (n == 1 || rest[0] != '0') && (n == len(rest) || !strings.ContainsRune("._eEbBoOxX", rune(rest[n]))) {
		l.take(tokInt, n)
		return
	}
	// After a dot the digits are an index, as in row.0.1.
	if m := floatLiteral.FindString(rest); m != "" && l.src[l.pos-1] != '.' {
		l.take(tokFloat, len(m))
		return
	}
	l.take(tokInt, len(intLiteral.FindString(rest)))
}

func (l *lexer) quoted(rest string) {
	for i := 1; i < len(rest); i++ {
		switch rest[i] {
		case '\\':
			i++
		case rest[0]:
			l.emit(tokString, l.unescape(strings.ReplaceAll(rest[1:i], "\n", l.NewlineSequence)))
			l.advance(l.pos + i + 1)
			return
		}
	}
	panic(syntaxError(l.line, "unexpected char %q: the string is never closed", rest[0]))
}

// unescape reads Python's backslash escapes. An unknown one stays as it is.
func (l *lexer) unescape(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var b strings.Builder
	for {
		before, rest, found := strings.Cut(text, `\`)
		b.WriteString(before)
		if !found {
			return b.String()
		}
		n := 1
		switch c := rest[0]; c {
		case '\n':
		case '\\', '\'', '"':
			b.WriteByte(c)
		case 'a', 'b', 'f', 'n', 'r', 't', 'v':
			b.WriteByte("\a\b\f\n\r\t\v"[strings.IndexByte("abfnrtv", c)])
		case '0', '1', '2', '3', '4', '5', '6', '7':
			n = min(3, len(rest)-len(strings.TrimLeft(rest, "01234567")))
			code, _ := strconv.ParseUint(rest[:n], 8, 32)
			b.WriteRune(rune(code))
		case 'x', 'u', 'U':
			n += 2 << strings.IndexByte("xuU", c)
			code, err := strconv.ParseUint(rest[1:min(n, len(rest))], 16, 32)
			if err != nil || n > len(rest) || code > unicode.MaxRune {
				panic(syntaxError(l.line, `malformed \%c escape`, c))
			}
			b.WriteRune(rune(code))
		case 'N':
			panic(syntaxError(l.line, `\N escapes are not supported`))
		default:
			b.WriteByte('\\')
			n = 0
		}
		text = rest[n:]
	}
}
