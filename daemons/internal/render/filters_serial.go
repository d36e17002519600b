package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

// serializer defines a filter that gives back any undefined value within its
// subject, so that a default can follow it.
func serializer(signature string, run func(s *jinja.State, a []any) any) *jinja.Func {
	return jinja.Def("value "+signature, func(s *jinja.State, a []any) any {
		if u := s.StrictUndefinedIn(a[0]); u != nil {
			return u
		}
		return run(s, a)
	})
}

func serialFilters() jinja.Funcs {
	loads := func(load func(name, text string) (any, error)) *jinja.Func {
		return serializer("", func(s *jinja.State, a []any) any {
			text := utf8Text(s, s.Export(a[0]))
			s.Reserve(len(text), parseCost)
			s.Reserve(maxEntries(text), entryCost)
			data, err := load(cmp.Or(s.FileOf(text), "the text to load"), text)
			s.Check(err)
			return s.Import(data)
		}).Picks()
	}
	return jinja.Funcs{
		"load_yaml": loads(loadYAML),
		"load_json": loads(loadJSON),
		"load_text": serializer("", func(s *jinja.State, a []any) any { return s.Export(a[0]) }).Picks(),
		"python":    serializer("", func(s *jinja.State, a []any) any { return s.Pretty(a[0]) }).Picks(),
		"yaml":      serializer("flow_style=True", func(s *jinja.State, a []any) any { return dumpYAML(s, a[0], a[1]) }),
		"json": serializer("sort_keys=True indent=None", func(s *jinja.State, a []any) any {
			return dumpJSON(s, a[0], a[2], pyjson.Options{SortKeys: s.Truth(a[1])})
		}),
		"xml":    serializer("", toXML).Picks(),
		"tojson": serializer("indent=None sort_keys=False ensure_ascii=True separators=None", toJSON),
		"dict_to_sls_yaml_params": serializer("flow_style=False", func(s *jinja.State, a []any) any {
			params := value.NewList()
			for k, v := range s.Dict(a[0]).All() {
				params.Append(value.NewMap(k, v))
			}
			return dumpYAML(s, params, a[1])
		}),
		"yaml_dquote": jinja.Def("text", func(s *jinja.State, a []any) any { return doubleQuote(s.Str(a[0]), false) }),
		"yaml_squote": jinja.Def("text", func(s *jinja.State, a []any) any { return singleQuote(s.Str(a[0])) }),
		"yaml_encode": jinja.Def("data", func(s *jinja.State, a []any) any {
			switch x := s.Export(a[0]).(type) {
			case string:
				return doubleQuote(x, false)
			case *value.List, *value.Map, value.Tuple:
				s.Failf("yaml_encode() only works with YAML scalar data; failed for %s", jinja.TypeName(x))
			}
			return dumpYAML(s, a[0], true)
		}),
	}
}

// parseCost is the most memory that a byte of YAML or JSON is taken to need
// while it is parsed.
const parseCost = 32

func dumpYAML(s *jinja.State, v, flowStyle any) string {
	opts := yaml.Options{Flow: yaml.FlowNever}
	if flowStyle == nil {
		opts.Flow = yaml.FlowLeaves
	} else if s.Truth(flowStyle) {
		opts.Flow = yaml.FlowAlways
	}
	s.Reserve(s.Weigh(v, 2), 4)
	text, err := yaml.Dump(s.Export(v), opts)
	s.Check(err)
	return strings.TrimSuffix(strings.TrimSpace(string(text)), "\n...")
}

func dumpJSON(s *jinja.State, v, indent any, opts pyjson.Options) string {
	width := 0
	if indent != nil {
		width = max(s.Int(indent), 0)
		opts.Indent = &width
	}
	s.Reserve(s.Weigh(v, width+len(opts.ItemSep)+len(opts.KeySep)), len(`\u0000`))
	text, err := pyjson.Dump(s.Export(v), opts)
	s.Check(err)
	return string(text)
}

var htmlSafe = strings.NewReplacer("<", `\u003c`, ">", `\u003e`, "&", `\u0026`, "'", `\u0027`)

func toJSON(s *jinja.State, a []any) any {
	opts := pyjson.Options{SortKeys: s.Truth(a[2]), EnsureASCII: s.Truth(a[3])}
	if a[4] != nil {
		pair := s.Items(a[4])
		if len(pair) != 2 {
			s.Failf("separators must be a pair")
		}
		opts.ItemSep, opts.KeySep = s.Text(pair[0]), s.Text(pair[1])
	}
	return htmlSafe.Replace(dumpJSON(s, a[0], a[1], opts))
}

// doubleQuote returns text as a double-quoted YAML scalar on one line.
func doubleQuote(text string, keepUnicode bool) string {
	special := []rune("\x00\a\b\t\n\v\f\r\x1b\"\\\u0085\u2028\u2029\u00a0")
	var b strings.Builder
	b.WriteByte('"')
	for _, r := range text {
		switch i := slices.Index(special, r); {
		case keepUnicode && r == 0xa0:
			b.WriteRune(r)
		case i >= 0:
			b.WriteByte('\\')
			b.WriteByte(`0abtnvfre"\NLP_`[i])
		case r >= ' ' && r < unicode.MaxASCII || keepUnicode && r > 0xa0 && r <= 0xfffd && r != 0xfeff:
			b.WriteRune(r)
		case r <= 0xff:
			fmt.Fprintf(&b, `\x%02X`, r)
		case r <= 0xffff:
			fmt.Fprintf(&b, `\u%04X`, r)
		default:
			fmt.Fprintf(&b, `\U%08X`, r)
		}
	}
	b.WriteByte('"')
	return b.String()
}

// singleQuote returns text as a single-quoted YAML scalar, in which a run of
// newlines needs one more to survive folding.
func singleQuote(text string) string {
	var b strings.Builder
	b.WriteByte('\'')
	for i, r := range text {
		if r == '\'' || r == '\n' && (i == 0 || text[i-1] != '\n') {
			b.WriteRune(r)
		}
		b.WriteRune(r)
	}
	b.WriteByte('\'')
	return b.String()
}
