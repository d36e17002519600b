package render

import (
	"cmp"
	"math"
	"math/big"
	"path"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

// utf8Text returns text, or bytes as text.
func utf8Text(s *jinja.State, v any) string {
	if b, ok := v.([]byte); ok {
		return string(b)
	}
	return s.Text(v)
}

func textFilters() jinja.Funcs {
	return jinja.Funcs{
		"skip":              jinja.Def("data", func(*jinja.State, []any) any { return "" }),
		"to_bool":           jinja.Def("val", toBool),
		"quote":             jinja.Def("txt", shellQuote),
		"path_join":         jinja.Def("* **", joinPaths),
		"to_snake_case":     jinja.Def("camel_input", snakeCase),
		"human_to_bytes":    jinja.Def("size default_unit='B' handle_metric=False", humanToBytes),
		"to_bytes":          jinja.Def("s", func(s *jinja.State, a []any) any { return []byte(utf8Text(s, a[0])) }),
		"to_num str_to_num": jinja.Def("text", func(s *jinja.State, a []any) any { return toNumber(s, a[0]) }),
		"is_hex": jinja.Def("value", func(_ *jinja.State, a []any) any {
			text, _ := a[0].(string)
			_, ok := jinja.ParseInt(text, 16)
			return ok
		}),
		"contains_whitespace": jinja.Def("text", func(s *jinja.State, a []any) any {
			return strings.ContainsFunc(s.Text(a[0]), unicode.IsSpace)
		}),
		"to_camelcase": jinja.Def("snake_input uppercamel=False", func(s *jinja.State, a []any) any {
			var b strings.Builder
			capital := s.Truth(a[1])
			for word := range strings.SplitSeq(s.Text(a[0]), "_") {
				if capital {
					word = jinja.Capitalize(word)
				}
				b.WriteString(word)
				capital = true
			}
			return b.String()
		}),
		"strftime date_format": jinja.Def("date=None format='%Y-%m-%d'", func(s *jinja.State, a []any) any {
			return s.Strftime(toTime(s, a[0]), s.Text(a[1]))
		}).Picks(),
		"method_call": jinja.Def("obj f_name * **", func(s *jinja.State, a []any) any {
			method, ok := s.Attribute(a[0], s.Text(a[1]))
			if !ok {
				return nil
			}
			return s.Call(method, jinja.Args{Pos: s.Items(a[2]), Named: s.Dict(a[3])})
		}).Picks(),
	}
}

func toNumber(s *jinja.State, v any) any {
	text, ok := v.(string)
	if !ok {
		return s.Trunc(v)
	}
	if n, ok := jinja.ParseInt(text, 10); ok {
		return n
	}
	if f, ok := jinja.ParseFloat(text); ok {
		return f
	}
	return text
}

func toBool(s *jinja.State, a []any) any {
	switch x := a[0].(type) {
	case string:
		x = strings.ToLower(x)
		return x == "yes" || x == "1" || x == "true"
	case bool, int64, *big.Int:
		return s.Less(int64(0), x)
	case *value.List, *value.Map, *jinja.Undefined:
		return s.Truth(x)
	}
	return !hashable(a[0]) && s.Truth(a[0])
}

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellQuote(s *jinja.State, a []any) any {
	if !s.Truth(a[0]) {
		return "''"
	}
	text := s.Text(a[0])
	if shellSafe.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'"'"'`) + "'"
}

// joinPaths keeps every later part below the first.
func joinPaths(s *jinja.State, a []any) any {
	s.Weigh(a[0], 0)
	if named := s.Dict(a[1]); named.Len() > 1 || named.Len() == 1 && !named.Has("use_posixpath") {
		s.Failf("path_join() takes no keyword argument but use_posixpath")
	}
	var parts []string
	for i, item := range s.Items(a[0]) {
		part := path.Clean(utf8Text(s, item))
		if i > 0 {
			part = path.Clean("/" + strings.ReplaceAll(part, `\`, "/"))
		}
		parts = append(parts, part)
	}
	return path.Join(parts...)
}

func snakeCase(s *jinja.State, a []any) any {
	letters := []rune(s.Text(a[0]))
	var b strings.Builder
	for i, r := range letters {
		if i > 0 && unicode.IsUpper(r) && (unicode.IsLower(letters[i-1]) || i+1 < len(letters) && unicode.IsLower(letters[i+1])) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}

var sizeUnit = regexp.MustCompile(`^(?:b|[kmgtpezy](?:i?b)?)$`)

func humanToBytes(s *jinja.State, a []any) any {
	text := strings.ToLower(strings.TrimSpace(s.Str(a[0])))
	unit := strings.TrimLeft(text, "0123456789.")
	digits := text[:len(text)-len(unit)]
	if unit = strings.TrimSpace(unit); unit == "" {
		unit = strings.ToLower(s.Text(a[1]))
	}
	n, ok := jinja.ParseInt(digits, 10)
	if !ok {
		n, ok = jinja.ParseFloat(digits)
	}
	if !ok || !sizeUnit.MatchString(unit) {
		return 0
	}
	base := int64(1024)
	if len(unit) == 2 && s.Truth(a[2]) {
		base = 1000
	}
	return s.Trunc(s.Arith("*", n, s.Arith("**", base, int64(strings.IndexByte("bkmgtpezy", unit[0])))))
}

// toTime reads a datetime, seconds since the epoch, or None for now.
func toTime(s *jinja.State, v any) time.Time {
	switch x := v.(type) {
	case nil:
		return time.Now()
	case time.Time:
		return x
	case string:
		for _, layout := range []string{time.DateOnly, time.DateTime, "2006-01-02T15:04:05", "2006/01/02"} {
			if t, err := time.Parse(layout, x); err == nil {
				return t
			}
		}
		if x == "now" {
			return time.Now()
		}
		seconds, ok := jinja.ParseFloat(x)
		if !ok {
			s.Failf("Unable to parse %s as a date", x)
		}
		v = seconds
	}
	const endOfYear9999 = 253402300800
	seconds := s.Float(v)
	if math.IsNaN(seconds) || math.Abs(seconds) >= endOfYear9999 {
		s.Failf("the timestamp %s is out of range", s.Str(v))
	}
	return time.UnixMicro(int64(math.RoundToEven(seconds * 1e6)))
}

func pattern(s *jinja.State, text, ignoreCase, multiline any) *pyre.Regexp {
	var flags pyre.Flags
	if s.Truth(ignoreCase) {
		flags |= pyre.IgnoreCase
	}
	if s.Truth(multiline) {
		flags |= pyre.Multiline
	}
	re, err := pyre.Compile(s.Text(text), flags)
	s.Check(err)
	return re
}

func regexFilters() jinja.Funcs {
	groups := func(find func(*pyre.Regexp, string) (*pyre.Match, error)) *jinja.Func {
		return jinja.Def("txt rgx ignorecase=False multiline=False", func(s *jinja.State, a []any) any {
			re := pattern(s, a[1], a[2], a[3])
			m, err := find(re, s.Text(a[0]))
			if s.Check(err); m == nil {
				return nil
			}
			if re.NumGroups() > 0 {
				return value.Tuple(m.Groups())
			}
			whole, _ := m.Group(0)
			return value.Tuple{whole}
		})
	}
	return jinja.Funcs{
		"regex_search": groups((*pyre.Regexp).Search),
		"regex_match":  groups((*pyre.Regexp).Match),
		"regex_escape": jinja.Def("value", func(s *jinja.State, a []any) any { return pyre.Escape(s.Text(a[0])) }),
		"regex_replace": jinja.Def("txt rgx val ignorecase=False multiline=False", func(s *jinja.State, a []any) any {
			subject, template := s.Text(a[0]), s.Text(a[2])
			references := strings.Count(template, `\`)
			room := s.Room()
			text, _, err := pattern(s, a[1], a[3], a[4]).SubFunc(func(m *pyre.Match) (string, error) {
				if start, end := m.Span(0); references*(end-start) > room || room < 0 {
					return "", jinja.ErrTooLarge
				}
				piece, err := m.Expand(template)
				room -= len(piece)
				return piece, cmp.Or(err, s.Context().Err())
			}, subject, 0)
			s.Check(err)
			return text
		}),
		"check_whitelist_blacklist": jinja.Def("value whitelist=None blacklist=None", func(s *jinja.State, a []any) any {
			matches := func(list any) bool {
				for _, expr := range sequenceOf(s, list) {
					s.Tick()
					ok, err := pyre.ExprMatch(s.Str(a[0]), s.Text(expr))
					if s.Check(err); ok {
						return true
					}
				}
				return false
			}
			return (!s.Truth(a[2]) || !matches(a[2])) && (!s.Truth(a[1]) || matches(a[1]))
		}),
	}
}
