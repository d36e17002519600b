package jinja

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/brine/brine/framing/value"
)

// searchMethods are the methods of str that find or split.
func searchMethods() Funcs {
	finder := func(index func(string, string) int, must bool) *Func {
		return textMethod("sub start=None end=None", func(s *State, text string, a []any) any {
			part, start, ok := s.window(text, a[1], a[2])
			if i := index(part, s.Text(a[0])); ok && i >= 0 {
				return start + utf8.RuneCountInString(part[:i])
			}
			if must {
				s.Failf("substring not found")
			}
			return -1
		})
	}
	affix := func(has func(string, string) bool) *Func {
		return textMethod("affix start=None end=None", func(s *State, text string, a []any) any {
			part, _, ok := s.window(text, a[1], a[2])
			options, several := a[0].(value.Tuple)
			if !several {
				options = a[:1]
			}
			return slices.ContainsFunc(options, func(v any) bool {
				s.Tick()
				return has(part, s.Text(v)) && ok
			})
		})
	}
	splitter := func(fromRight bool) *Func {
		return textMethod("sep=None maxsplit=-1", func(s *State, text string, a []any) any {
			return s.split(text, a[0], s.Int(a[1]), fromRight)
		})
	}
	return Funcs{
		"find":       finder(strings.Index, false),
		"rfind":      finder(strings.LastIndex, false),
		"index":      finder(strings.Index, true),
		"rindex":     finder(strings.LastIndex, true),
		"startswith": affix(strings.HasPrefix),
		"endswith":   affix(strings.HasSuffix),
		"split":      splitter(false),
		"rsplit":     splitter(true),
		"count": textMethod("sub start=None end=None", func(s *State, text string, a []any) any {
			sub := s.Text(a[0])
			if part, _, ok := s.window(text, a[1], a[2]); ok {
				return strings.Count(part, sub)
			}
			return 0
		}),
		"splitlines": textMethod("keepends=False", func(s *State, text string, a []any) any { return s.splitLines(text, s.Truth(a[0])) }),
		"partition": textMethod("sep", func(s *State, text string, a []any) any {
			if before, after, ok := strings.Cut(text, s.separator(a[0])); ok {
				return value.Tuple{before, a[0], after}
			}
			return value.Tuple{text, "", ""}
		}),
		"rpartition": textMethod("sep", func(s *State, text string, a []any) any {
			sep := s.separator(a[0])
			if i := strings.LastIndex(text, sep); i >= 0 {
				return value.Tuple{text[:i], sep, text[i+len(sep):]}
			}
			return value.Tuple{"", "", text}
		}),
	}
}

// window returns text[start:end] and where it starts. If start lies past end,
// not even the empty string is found there.
func (s *State) window(text string, start, end any) (part string, from int, ok bool) {
	if start == nil && end == nil {
		return text, 0, true
	}
	length := utf8.RuneCountInString(text)
	sp := s.span(length, start, end, nil)
	ok = sp.start <= s.span(length, nil, end, nil).count && (start == nil || s.Int(start) <= length)
	return substring(text, sp.start, sp.start+sp.count), sp.start, ok
}

func (s *State) separator(v any) string {
	if s.Text(v) == "" {
		s.Failf("empty separator")
	}
	return s.Text(v)
}

func (s *State) split(text string, sep any, limit int, fromRight bool) *value.List {
	trim, index, find := strings.TrimLeftFunc, strings.Index, strings.IndexFunc
	if fromRight {
		trim, index, find = strings.TrimRightFunc, strings.LastIndex, strings.LastIndexFunc
	}
	var parts []any
	for {
		var i, n int
		if sep != nil {
			i, n = index(text, s.separator(sep)), len(s.Text(sep))
		} else if text = trim(text, isSpace); text == "" {
			break
		} else if i = find(text, isSpace); i >= 0 {
			n = offset(text[i:], 1)
		}
		if i < 0 || len(parts) == limit {
			parts = append(parts, text)
			break
		}
		part, rest := text[:i], text[i+n:]
		if fromRight {
			part, rest = rest, part
		}
		s.Reserve(len(parts), itemCost)
		parts, text = append(parts, part), rest
	}
	if fromRight {
		slices.Reverse(parts)
	}
	return &value.List{Items: parts}
}

func isLineBreak(r rune) bool {
	return r >= '\n' && r <= '\r' || r >= 0x1c && r <= 0x1e || r == 0x85 || r == 0x2028 || r == 0x2029
}

func (s *State) splitLines(text string, keepEnds bool) []string {
	var lines []string
	for text != "" {
		s.Reserve(len(lines), itemCost)
		i := strings.IndexFunc(text, isLineBreak)
		if i < 0 {
			return append(lines, text)
		}
		next := i + offset(text[i:], 1)
		if strings.HasPrefix(text[i:], "\r\n") {
			next++
		}
		if keepEnds {
			i = next
		}
		lines, text = append(lines, text[:i]), text[next:]
	}
	return lines
}
