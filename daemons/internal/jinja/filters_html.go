package jinja

import (
	"html"
	"net/url"
	"regexp"
	"strings"

	"github.com/brine/brine/framing/value"
)

var htmlTag = regexp.MustCompile(`(?s)<!--.*?-->|<.*?>`)

func htmlFilters() Funcs {
	return Funcs{
		"escape e forceescape": textFilter("", func(s *State, text string, _ []any) any { return s.escape(text) }),
		"striptags": textFilter("", func(s *State, text string, _ []any) any {
			words := s.split(htmlTag.ReplaceAllString(text, ""), nil, -1, false)
			return html.UnescapeString(s.joinText(" ", words.Items, s.Text))
		}),
		"urlencode": Def("value", urlEncode),
		"xmlattr": Def("d autospace=True", func(s *State, a []any) any {
			var attrs []any
			for k, v := range s.Dict(a[0]).All() {
				if v == nil || isUndefined(v) {
					continue
				}
				if strings.ContainsAny(s.Text(k), " \t\n\r\f\v/>=") {
					s.Failf("Invalid character in attribute name: %s", s.Repr(k))
				}
				attr := s.escape(s.Text(k)) + `="` + s.escape(s.Str(v)) + `"`
				s.Charge(len(attr), 1)
				attrs = append(attrs, attr)
			}
			if len(attrs) > 0 && s.Truth(a[1]) {
				return " " + s.joinText(" ", attrs, s.Text)
			}
			return s.joinText(" ", attrs, s.Text)
		}),
	}
}

func (s *State) escape(text string) string {
	s.Reserve(len(text), len("&amp;"))
	return html.EscapeString(text)
}

func urlEncode(s *State, a []any) any {
	quote := func(v any) string {
		if b, ok := v.([]byte); ok {
			v = string(b)
		}
		text := s.Str(v)
		s.Reserve(len(text), len("%20"))
		return url.QueryEscape(text)
	}
	subject := a[0]
	if _, isText := subject.(string); isText || !s.Iterable(subject) {
		return strings.NewReplacer("+", "%20", "%2F", "/").Replace(quote(subject))
	}
	if m, ok := subject.(*value.Map); ok {
		subject = value.Tuple(s.pairs(m))
	}
	return s.joinText("&", s.Items(subject), func(item any) string {
		pair := s.Items(item)
		if len(pair) != 2 {
			s.Failf("urlencode needs pairs of a key and a value")
		}
		return quote(pair[0]) + "=" + quote(pair[1])
	})
}
