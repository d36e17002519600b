package render

import (
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/framing/value"
)

// extensions are Salt's additions to Jinja.
func extensions() jinja.Extensions {
	tags := map[string]jinja.Tag{"profile": {Kind: jinja.LabelTag, End: "endprofile"}}
	for _, format := range []string{"yaml", "json", "text"} {
		tags["load_"+format] = jinja.Tag{Kind: jinja.CaptureTag, End: "endload", Filter: "load_" + format}
		tags["import_"+format] = jinja.Tag{Kind: jinja.ImportTag, Filter: "load_" + format}
	}
	return jinja.Extensions{
		Tags: tags,
		Filters: jinja.Merge(serialFilters(), textFilters(), regexFilters(), hashFilters(),
			listFilters(), iterFilters(), dictFilters(), networkFilters(), hostFilters()),
		Tests: jinja.Funcs{
			"list": jinja.Def("value", isList),
			"match": jinja.Def("txt rgx ignorecase=False multiline=False", func(s *jinja.State, a []any) any {
				m, err := pattern(s, a[1], a[2], a[3]).Match(s.Text(a[0]))
				s.Check(err)
				return m != nil
			}),
		},
		Globals: jinja.Funcs{
			"odict": jinja.NewDict(),
			"raise": jinja.Def("msg", func(s *jinja.State, a []any) any {
				s.Failf("%s", s.Str(a[0]))
				return nil
			}),
			"show_full_context": jinja.Def("", showContext),
		},
		// Python's repr would give escapes that YAML reads literally.
		QuoteInDict: func(text string) (string, bool) {
			if !strings.ContainsAny(text, "\n\r\t") {
				return "", false
			}
			return doubleQuote(text, true), true
		},
	}
}

func isList(_ *jinja.State, a []any) any { return jinja.TypeName(a[0]) == "list" }

func showContext(s *jinja.State, _ []any) any {
	plain := []string{"NoneType", "bool", "int", "float", "str", "list", "tuple", "dict"}
	shown := value.NewMap()
	for name, v := range s.Variables().All() {
		if !slices.Contains(plain, jinja.TypeName(v)) {
			v = s.Repr(v)
		}
		shown.Set(name, v)
	}
	return shown
}
