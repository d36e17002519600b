package jinja

import (
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"
)

// textMethod defines a method of str.
func textMethod(signature string, run func(s *State, text string, a []any) any) *Func {
	return Def("self "+signature, func(s *State, a []any) any { return run(s, s.Text(a[0]), a[1:]) })
}

func textMethods() Funcs {
	plain := func(change func(string) string) *Func {
		return textMethod("", func(_ *State, text string, _ []any) any { return change(text) })
	}
	stripper := func(trim func(string, func(rune) bool) string) *Func {
		return textMethod("chars=None", func(s *State, text string, a []any) any { return trim(text, s.oneOf(a[0])) }).Picks()
	}
	justifier := func(align string) *Func {
		return textMethod("width fillchar=None", func(s *State, text string, a []any) any {
			return s.justify(text, align, s.Int(a[0]), a[1])
		})
	}
	return Funcs{
		"lower":      plain(strings.ToLower),
		"upper":      plain(upper),
		"casefold":   plain(func(text string) string { return strings.ToLower(upper(text)) }),
		"capitalize": plain(Capitalize),
		"title":      plain(title),
		"swapcase":   plain(swapCase),
		"strip":      stripper(strings.TrimFunc),
		"lstrip":     stripper(strings.TrimLeftFunc),
		"rstrip":     stripper(strings.TrimRightFunc),
		"ljust":      justifier("<"),
		"rjust":      justifier(">"),
		"center":     justifier("^"),
		"zfill": textMethod("width", func(s *State, text string, a []any) any {
			sign := ""
			if text != "" && (text[0] == '-' || text[0] == '+') {
				sign, text = text[:1], text[1:]
			}
			return s.pad(sign, text, spec{fill: "0", align: "=", width: s.Int(a[0])})
		}),
		"removeprefix": textMethod("prefix", func(s *State, text string, a []any) any { return strings.TrimPrefix(text, s.Text(a[0])) }),
		"removesuffix": textMethod("suffix", func(s *State, text string, a []any) any { return strings.TrimSuffix(text, s.Text(a[0])) }),
		"replace": textMethod("old new count=-1", func(s *State, text string, a []any) any {
			return s.replace(text, s.Text(a[0]), s.Text(a[1]), s.Int(a[2]))
		}),
		"join": textMethod("items", func(s *State, sep string, a []any) any { return s.joinText(sep, s.Items(a[0]), s.Text) }).Picks(),
		"format": Variadic("format", func(s *State, a Args) any {
			return (&formatter{State: s, args: Args{a.Pos[1:], a.Named}}).expand(s.Text(a.Pos[0]), 0)
		}),
		"format_map": textMethod("mapping", func(s *State, text string, a []any) any {
			return (&formatter{State: s, args: Args{Named: s.Dict(a[0])}}).expand(text, 0)
		}).Picks(),
		"expandtabs": textMethod("tabsize=8", func(s *State, text string, a []any) any { return s.expandTabs(text, s.Int(a[0])) }).Picks(),
		"encode": textMethod("encoding='utf-8' errors='strict'", func(s *State, text string, a []any) any {
			return s.encode(text, s.Text(a[0]), s.Text(a[1]))
		}),
	}
}

func classMethods() Funcs {
	all := func(test func(rune) bool) *Func {
		return textMethod("", func(_ *State, text string, _ []any) any { return text != "" && every(text, test) })
	}
	whole := func(test func(string) bool) *Func {
		return textMethod("", func(_ *State, text string, _ []any) any { return test(text) })
	}
	return Funcs{
		"isalpha":           all(unicode.IsLetter),
		"isdigit isdecimal": all(unicode.IsDigit),
		"isnumeric":         all(unicode.IsNumber),
		"isalnum":           all(func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }),
		"isspace":           all(isSpace),
		"islower":           whole(isLower),
		"isupper":           whole(isUpper),
		"istitle":           whole(func(text string) bool { return strings.ContainsFunc(text, isCased) && title(text) == text }),
		"isprintable":       whole(func(text string) bool { return every(text, unicode.IsPrint) }),
		"isascii":           whole(func(text string) bool { return utf8.RuneCountInString(text) == len(text) }),
		"isidentifier": whole(func(text string) bool {
			first, _ := utf8.DecodeRuneInString(text)
			return (first == '_' || unicode.IsLetter(first)) && every(text, isNameRune)
		}),
	}
}

func every(text string, test func(rune) bool) bool { return strings.TrimLeftFunc(text, test) == "" }

func isCased(r rune) bool { return unicode.IsLower(r) || unicode.IsUpper(r) || unicode.IsTitle(r) }

func isLower(text string) bool {
	return strings.ContainsFunc(text, unicode.IsLower) && !strings.ContainsFunc(text, unicode.IsUpper)
}

func isUpper(text string) bool {
	return strings.ContainsFunc(text, unicode.IsUpper) && !strings.ContainsFunc(text, unicode.IsLower)
}

func upper(text string) string { return strings.ToUpper(strings.ReplaceAll(text, "ß", "SS")) }

// Capitalize is Python's str.capitalize.
func Capitalize(text string) string {
	n := offset(text, 1)
	return strings.ToTitle(text[:n]) + strings.ToLower(text[n:])
}

func title(text string) string {
	inWord := false
	return strings.Map(func(r rune) rune {
		follows := inWord
		if inWord = isCased(r); follows {
			return unicode.ToLower(r)
		}
		return unicode.ToTitle(r)
	}, text)
}

func swapCase(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsUpper(r) {
			return unicode.ToLower(r)
		}
		return unicode.ToUpper(r)
	}, text)
}

// oneOf returns the test for strip's argument.
func (s *State) oneOf(chars any) func(rune) bool {
	if chars == nil {
		return isSpace
	}
	set := s.Text(chars)
	return func(r rune) bool {
		s.Tick()
		return strings.ContainsRune(set, r)
	}
}

func (s *State) justify(text, align string, width int, fill any) string {
	sp := spec{align: align, width: width, fill: " "}
	if fill != nil {
		if sp.fill = s.Text(fill); utf8.RuneCountInString(sp.fill) != 1 {
			s.Failf("The fill character must be exactly one character long")
		}
	}
	// With an odd width, center puts the odd space on the left.
	if n := utf8.RuneCountInString(text); align == "^" && width > n && width%2 == 1 && n%2 == 0 {
		text = sp.fill + text
	}
	return s.pad("", text, sp)
}

func (s *State) replace(text, old, with string, limit int) string {
	n := strings.Count(text, old)
	if limit >= 0 {
		n = min(n, limit)
	}
	s.Reserve(n, len(with))
	return strings.Replace(text, old, with, limit)
}

func (s *State) joinText(sep string, items []any, text func(any) string) string {
	return s.capture(func() {
		for i, item := range items {
			if i > 0 {
				s.write(sep)
			}
			s.write(text(item))
		}
	})
}

func (s *State) expandTabs(text string, size int) string {
	s.Reserve(size, 1)
	return s.capture(func() {
		column := 0
		for _, r := range text {
			piece := string(r)
			switch {
			case r == '\t' && size > 0:
				piece, column = strings.Repeat(" ", size-column%size), 0
			case r == '\t':
				piece = ""
			case r == '\n' || r == '\r':
				column = 0
			default:
				column++
			}
			s.write(piece)
		}
	})
}

// highestRune returns the last code point that an encoding can hold.
func (s *State) highestRune(encoding string) rune {
	switch strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(encoding)) {
	case "utf8":
		return unicode.MaxRune
	case "ascii", "usascii":
		return unicode.MaxASCII
	case "latin1", "iso88591":
	default:
		s.Failf("unsupported encoding: %s", encoding)
	}
	return unicode.MaxLatin1
}

// uncoded returns what stands for something that an encoding cannot hold.
func (s *State) uncoded(encoding, errors, replacement string) string {
	if errors == "ignore" {
		return ""
	}
	if errors != "replace" {
		s.Failf("the '%s' codec cannot convert the value", encoding)
	}
	return replacement
}

func (s *State) encode(text, encoding, errors string) []byte {
	highest := s.highestRune(encoding)
	if highest == unicode.MaxRune {
		return []byte(text)
	}
	out := make([]byte, 0, len(text))
	for _, r := range text {
		if r > highest {
			out = append(out, s.uncoded(encoding, errors, "?")...)
		} else {
			out = append(out, byte(r))
		}
	}
	return out
}

func bytesMethods() Funcs {
	return Funcs{
		"hex": Def("self", func(_ *State, a []any) any { return hex.EncodeToString(a[0].([]byte)) }),
		"decode": Def("self encoding='utf-8' errors='strict'", func(s *State, a []any) any {
			highest := s.highestRune(s.Text(a[1]))
			var b strings.Builder
			for rest := a[0].([]byte); len(rest) > 0; {
				r, n := rune(rest[0]), 1
				if highest == unicode.MaxRune {
					r, n = utf8.DecodeRune(rest)
				}
				if r > highest || r == utf8.RuneError && n == 1 {
					b.WriteString(s.uncoded(s.Text(a[1]), s.Text(a[2]), "\ufffd"))
				} else {
					b.WriteRune(r)
				}
				rest = rest[n:]
			}
			return b.String()
		}),
	}
}
