package output

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/brine/brine/framing/value"
)

// color is a terminal's escape sequence.
type color string

const (
	red          color = "\x1b[0;31m"
	green        color = "\x1b[0;32m"
	blue         color = "\x1b[0;34m"
	magenta      color = "\x1b[0;35m"
	cyan         color = "\x1b[0;36m"
	lightRed     color = "\x1b[0;1;31m"
	lightGreen   color = "\x1b[0;1;32m"
	lightYellow  color = "\x1b[0;1;33m"
	lightBlue    color = "\x1b[0;1;34m"
	lightMagenta color = "\x1b[0;1;35m"
	endColor     color = "\x1b[0;0m"
)

// paint colours text that is already safe to print.
func (o Options) paint(c color, text string) string {
	if !o.Color {
		return text
	}
	return string(c) + text + string(endColor)
}

// show colours a minion's text, whose own escape sequences are disarmed.
func (o Options) show(c color, text string) string { return o.paint(c, o.disarm(text)) }

func (o Options) disarm(text string) string {
	if o.KeepEscapes {
		return text
	}
	return strings.ReplaceAll(text, "\x1b", "?")
}

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

func length(s string) int { return utf8.RuneCountInString(s) }

func padLeft(s string, width int) string { return spaces(width-length(s)) + s }

func padRight(s string, width int) string { return s + spaces(width-length(s)) }

// isSpace is Python's str.isspace.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f }

// cutLine splits off the first line as Python's str.splitlines would.
func cutLine(s string) (line, end, rest string) {
	i := strings.IndexFunc(s, func(r rune) bool {
		return r >= '\n' && r <= '\r' || r >= 0x1c && r <= 0x1e || r == 0x85 || r == 0x2028 || r == 0x2029
	})
	if i < 0 {
		return s, "", ""
	}
	_, size := utf8.DecodeRuneInString(s[i:])
	if strings.HasPrefix(s[i:], "\r\n") {
		size = 2
	}
	return s[:i], s[i : i+size], s[i+size:]
}

func splitLines(s string) (lines []string) {
	for s != "" {
		line, _, rest := cutLine(s)
		lines, s = append(lines, line), rest
	}
	return lines
}

// decoded returns bytes as text if they are UTF-8, and anything else unchanged.
func decoded(v any) any {
	if b, ok := v.([]byte); ok && utf8.Valid(b) {
		return string(b)
	}
	return v
}

func strs(items []any) []string {
	out := make([]string, len(items))
	for i, item := range items {
		out[i] = value.Str(item)
	}
	return out
}
