package logging

import (
	"log/slog"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxText is the most bytes taken from a message or from one attribute.
const maxText = 16 << 10

func clip(s string, n int) string {
	if len(s) > n {
		return s[:n] + "..."
	}
	return s
}

func unprintable(r rune) bool { return r == utf8.RuneError || !strconv.IsPrint(r) }

// escape returns s, clipped, with Go's escapes for all that cannot be printed.
func escape(s string) string {
	s = clip(s, maxText)
	if !strings.ContainsFunc(s, unprintable) {
		return s
	}
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		char := s[:size]
		if unprintable(r) {
			char = strings.Trim(strconv.Quote(char), `"`)
		}
		b.WriteString(char)
		s = s[size:]
	}
	return b.String()
}

// appendAttr appends " key=value", or one for each member of a group.
func appendAttr(text []byte, group string, a slog.Attr) []byte {
	v := a.Value.Resolve()
	if v.Kind() == slog.KindGroup {
		if a.Key != "" {
			group += a.Key + "."
		}
		for _, member := range v.Group() {
			text = appendAttr(text, group, member)
		}
		return text
	}
	if a.Equal(slog.Attr{}) {
		return text
	}
	text = appendWord(append(text, ' '), group+a.Key)
	if b, ok := v.Any().([]byte); ok {
		v = slog.StringValue(string(b))
	}
	return appendWord(append(text, '='), v.String())
}

// appendWord quotes s if it could otherwise be read as more than one word.
func appendWord(text []byte, s string) []byte {
	s = clip(s, maxText)
	if s == "" || strings.ContainsAny(s, ` "=`) || strings.ContainsFunc(s, unprintable) {
		return strconv.AppendQuote(text, s)
	}
	return append(text, s...)
}
