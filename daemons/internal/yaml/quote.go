package yaml

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// The characters that have a short escape in double quotes, and their letters.
var shortEscapes = map[rune]string{
	0: `\0`, '\a': `\a`, '\b': `\b`, '\t': `\t`, '\n': `\n`, '\v': `\v`, '\f': `\f`, '\r': `\r`,
	0x1b: `\e`, '"': `\"`, '\\': `\\`, 0x85: `\N`, 0xa0: `\_`, 0x2028: `\L`, 0x2029: `\P`,
}

func isBreak(r rune) bool {
	return r == '\n' || r == '\r' || r == 0x85 || r == 0x2028 || r == 0x2029
}

// needsEscape reports a character that only double quotes can hold.
func (e *emitter) needsEscape(r rune) bool {
	if r < 0xa0 {
		return r != '\n' && (r < ' ' || r > '~')
	}
	return e.ascii || r == 0xfeff || r > 0xfffd
}

func (e *emitter) scalar(n *node, at place, indent int) {
	width := e.width
	if at.simpleKey {
		width = -1
	}
	switch s := n.text; {
	case n.tag == tagBinary && (s == "" || at.inFlow):
		e.token(tagBinary)
		e.doubleQuoted(s, indent, width)
	case n.tag == tagBinary:
		e.token(tagBinary + " |")
		for line := range strings.Lines(s) {
			e.startLine(indent)
			e.write(strings.TrimSuffix(line, "\n"))
		}
	case e.needsDoubleQuotes(s):
		e.doubleQuoted(s, indent, width)
	case canBePlain(s, at.inFlow) && resolve(s) == n.tag:
		e.token("")
		e.folded(s, indent, width, false)
	default:
		if n.tag != tagStr {
			e.token("!") // in quotes, but to be resolved as if it were not
		}
		e.token("'")
		e.folded(s, indent, width, true)
		e.write("'")
	}
}

// needsDoubleQuotes also reports a space beside a line break, which folding loses.
func (e *emitter) needsDoubleQuotes(s string) bool {
	var prev rune
	for _, r := range s {
		if e.needsEscape(r) || r == ' ' && isBreak(prev) || prev == ' ' && isBreak(r) {
			return true
		}
		prev = r
	}
	return false
}

// canBePlain reports whether s can go unquoted without being read as syntax.
func canBePlain(s string, inFlow bool) bool {
	switch {
	case s == "", strings.ContainsFunc(s, isBreak),
		strings.HasPrefix(s, "---"), strings.HasPrefix(s, "..."),
		strings.ContainsAny(s[:1], " #,[]{}&*!|>'\"%@`"),
		strings.ContainsAny(s[:1], "-?") && (len(s) == 1 || s[1] == ' '),
		strings.ContainsAny(s[len(s)-1:], " :"),
		strings.Contains(s, ": "), strings.Contains(s, " #"):
		return false
	}
	return !inFlow || !strings.ContainsAny(s, ",?[]{}:")
}

// foldsAt reports whether a line past width may break at s[i], a space.
func (e *emitter) foldsAt(s string, i, width int) bool {
	return width >= 0 && e.column > width && i > 0 && i < len(s)-1 && s[i-1] != ' '
}

// folded writes plain or single-quoted text.
func (e *emitter) folded(s string, indent, width int, quoted bool) {
	afterBreak := false
	for i, r := range s {
		char := s[i : i+utf8.RuneLen(r)]
		switch {
		case r == ' ' && e.foldsAt(s, i, width) && s[i+1] != ' ':
			e.startLine(indent)
		case isBreak(r):
			if r == '\n' && !afterBreak {
				e.lineBreak("\n") // a single break would be read as a space
			}
			e.lineBreak(char)
		default:
			if afterBreak {
				e.startLine(indent)
			}
			if r == '\'' && quoted {
				e.write("'")
			}
			e.write(char)
		}
		afterBreak = isBreak(r)
	}
	if afterBreak {
		e.startLine(indent)
	}
}

func (e *emitter) doubleQuoted(s string, indent, width int) {
	e.token(`"`)
	for i, r := range s {
		switch {
		case r == ' ' && e.foldsAt(s, i, width):
			if e.startLine(indent); s[i+1] == ' ' {
				e.write(`\`)
			}
		case !e.needsEscape(r) && !isBreak(r) && r != '"' && r != '\\':
			e.write(s[i : i+utf8.RuneLen(r)])
		case shortEscapes[r] != "":
			e.write(shortEscapes[r])
		case r <= 0xff:
			e.write(fmt.Sprintf(`\x%02X`, r))
		case r <= 0xffff:
			e.write(fmt.Sprintf(`\u%04X`, r))
		default:
			e.write(fmt.Sprintf(`\U%08X`, r))
		}
	}
	e.write(`"`)
}
