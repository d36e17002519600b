package jinja

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/brine/brine/framing/value"
)

// textFilter defines a filter of its subject as printed.
func textFilter(signature string, run func(s *State, text string, a []any) any) *Func {
	return Def("value "+signature, func(s *State, a []any) any { return run(s, s.Str(a[0]), a[1:]) })
}

func plainFilter(change func(string) string) *Func {
	return textFilter("", func(_ *State, text string, _ []any) any { return change(text) })
}

func textFilters() Funcs {
	return Funcs{
		"string safe": plainFilter(func(text string) string { return text }).Picks(),
		"lower":       plainFilter(strings.ToLower),
		"upper":       plainFilter(upper),
		"capitalize":  plainFilter(Capitalize),
		"title":       plainFilter(titleWords),
		"trim": textFilter("chars=None", func(s *State, text string, a []any) any {
			return strings.TrimFunc(text, s.oneOf(a[0]))
		}).Picks(),
		"center": textFilter("width=80", func(s *State, text string, a []any) any { return s.justify(text, "^", s.Int(a[0]), nil) }),
		"replace": textFilter("old new count=None", func(s *State, text string, a []any) any {
			limit := -1
			if a[2] != nil {
				limit = s.Int(a[2])
			}
			return s.replace(text, s.Str(a[0]), s.Str(a[1]), limit)
		}),
		"format": Variadic("format", func(s *State, a Args) any {
			if a.Named.Len() == 0 {
				return s.percent(s.Str(a.Pos[0]), value.Tuple(a.Pos[1:]))
			}
			if len(a.Pos) > 1 {
				s.Failf("can't handle positional and keyword arguments at the same time")
			}
			return s.percent(s.Str(a.Pos[0]), a.Named)
		}),
		"wordcount": textFilter("", func(_ *State, text string, _ []any) any {
			n := 0
			for range strings.FieldsFuncSeq(text, func(r rune) bool { return !isNameRune(r) }) {
				n++
			}
			return n
		}),
		"indent":   Def("s width=4 first=False blank=False", indent).Picks(),
		"truncate": Def("s length=255 killwords=False end='...' leeway=None", truncate),
		"wordwrap": Def("s width=79 break_long_words=True wrapstring=None break_on_hyphens=True", wordWrap).Picks(),
		"pprint":   Def("value", func(s *State, a []any) any { return s.Pretty(a[0]) }).Picks(),
		"default d": Def("value default_value='' boolean=False", func(s *State, a []any) any {
			if isUndefined(a[0]) || s.Truth(a[2]) && !s.Truth(a[0]) {
				return a[1]
			}
			return a[0]
		}).Picks(),
		"attr": Def("obj name", func(s *State, a []any) any {
			if v, ok := s.Attribute(a[0], s.Text(a[1])); ok {
				return v
			}
			return s.missing(a[0], a[1])
		}).Picks(),
	}
}

func titleWords(text string) string {
	starts := true
	return strings.Map(func(r rune) rune {
		first := starts
		if starts = isSpace(r) || strings.ContainsRune("-({[<", r); first {
			return unicode.ToUpper(r)
		}
		return unicode.ToLower(r)
	}, text)
}

func indent(s *State, a []any) any {
	margin, ok := a[1].(string)
	if !ok {
		margin = s.Text(s.repeat(" ", s.Int(a[1])))
	}
	first, blank := s.Truth(a[2]), s.Truth(a[3])
	return s.capture(func() {
		for i, line := range s.splitLines(s.Text(a[0])+"\n", false) {
			if i > 0 {
				s.write("\n")
			}
			if i == 0 && first || i > 0 && (blank || line != "") {
				s.write(margin)
			}
			s.write(line)
		}
	})
}

func truncate(s *State, a []any) any {
	length, end, leeway := s.Int(a[1]), s.Text(a[3]), 5
	if a[4] != nil {
		leeway = s.Int(a[4])
	}
	if length < s.Len(end) || leeway < 0 {
		s.Failf("expected length >= %d and leeway >= 0", s.Len(end))
	}
	if s.Len(a[0])-leeway <= length {
		return a[0]
	}
	text := substring(s.Text(a[0]), 0, length-s.Len(end))
	if i := strings.LastIndexByte(text, ' '); i >= 0 && !s.Truth(a[2]) {
		text = text[:i]
	}
	return text + end
}

var (
	wrapChunk = regexp.MustCompile(`[\t-\r ]+|[^\t-\r ]+`)
	// wrapHyphen matches a hyphen inside a word, after which a line may end.
	wrapHyphen = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:[\pL_]{2}|[\pL_]-[\pL_])(-)[\pL_]-?[\pL_]`) })
)

func wordWrap(s *State, a []any) any {
	width, breakLong, newline, hyphens := s.Int(a[1]), s.Truth(a[2]), "\n", s.Truth(a[4])
	if a[3] != nil {
		newline = s.Text(a[3])
	}
	var lines []any
	for _, paragraph := range s.splitLines(s.Text(a[0]), false) {
		if width <= 0 {
			s.Failf("invalid width %d (must be > 0)", width)
		}
		s.Charge(len(paragraph)+1, itemCost)
		wrapped := s.wrap(wrapChunks(paragraph, hyphens), width, breakLong, hyphens)
		if len(wrapped) == 0 {
			wrapped = []any{""}
		}
		lines = append(lines, wrapped...)
	}
	return s.joinText(newline, lines, s.Text)
}

func wrapChunks(paragraph string, hyphens bool) []string {
	var chunks []string
	for _, chunk := range wrapChunk.FindAllString(paragraph, -1) {
		for hyphens {
			m := wrapHyphen().FindStringSubmatchIndex(chunk)
			if m == nil {
				break
			}
			chunks, chunk = append(chunks, chunk[:m[3]]), chunk[m[3]:]
		}
		chunks = append(chunks, chunk)
	}
	return chunks
}

// wrap fills lines greedily with chunks, dropping space at their ends.
func (s *State) wrap(chunks []string, width int, breakLong, hyphens bool) (lines []any) {
	for len(chunks) > 0 {
		if s.Tick(); len(lines) > 0 && trimLeft(chunks[0]) == "" {
			chunks = chunks[1:]
		}
		var line []string
		room := width
		for len(chunks) > 0 && utf8.RuneCountInString(chunks[0]) <= room {
			room -= utf8.RuneCountInString(chunks[0])
			line, chunks = append(line, chunks[0]), chunks[1:]
		}
		switch {
		case len(chunks) == 0 || utf8.RuneCountInString(chunks[0]) <= width:
		case breakLong:
			head := substring(chunks[0], 0, room)
			if i := strings.LastIndexByte(head, '-'); hyphens && i > 0 && strings.Trim(head[:i], "-") != "" {
				head = head[:i+1]
			}
			line, chunks[0] = append(line, head), chunks[0][len(head):]
		case len(line) == 0:
			line, chunks = append(line, chunks[0]), chunks[1:]
		}
		if n := len(line); n > 0 && trimLeft(line[n-1]) == "" {
			line = line[:n-1]
		}
		if len(line) > 0 {
			lines = append(lines, strings.Join(line, ""))
		}
	}
	return lines
}
