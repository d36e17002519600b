package output

import (
	"strings"

	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

func jsonOut(data any, opts Options) (string, error) {
	indent := opts.Indent
	if indent == nil {
		indent = new(4)
	} else if *indent < 0 {
		indent = nil
	}
	text, err := pyjson.Dump(data, pyjson.Options{Indent: indent, Repr: true})
	return string(text), err
}

func yamlOut(data any, opts Options) (string, error) {
	style := yaml.Options{Flow: yaml.FlowNever}
	if opts.Indent != nil {
		if style.Indent = *opts.Indent; style.Indent < 0 {
			style.Flow = yaml.FlowAlways
		}
	}
	text, err := yaml.Dump(data, style)
	return string(text), err
}

func raw(data any, _ Options) (string, error) { return value.Str(data), nil }

func quiet(any, Options) (string, error) { return "", nil }

// txt starts each line of a minion's text with its name.
func txt(data any, _ Options) (string, error) {
	if s, ok := data.(string); ok {
		return s, nil
	}
	m, ok := data.(*value.Map)
	if !ok {
		return pformat(data, 1), nil
	}
	var out strings.Builder
	for key, val := range m.All() {
		lines := []string{value.Str(val)}
		if s, ok := val.(string); ok {
			lines = splitLines(s)
		}
		for _, line := range lines {
			out.WriteString(value.Str(key) + ": " + line + "\n")
		}
	}
	return out.String(), nil
}

// valuesOnly prints each minion's value, or each item of its list, on a line.
func valuesOnly(data any, _ Options) (string, error) {
	m, ok := data.(*value.Map)
	if !ok {
		return "", errShape
	}
	var values []any
	for _, val := range m.All() {
		if list, ok := val.(*value.List); ok {
			values = append(values, list.Items...)
		} else {
			values = append(values, val)
		}
	}
	return strings.Join(strs(values), "\n"), nil
}

// noReturn prints the reasons why minions did not answer.
func noReturn(data any, opts Options) (string, error) {
	var out strings.Builder
	var walk func(v any, indent string)
	walk = func(v any, indent string) {
		switch x := v.(type) {
		case string:
			for line := range strings.SplitSeq(x, "\n") {
				out.WriteString(opts.show(red, indent+line) + "\n")
			}
		case *value.Map:
			for _, key := range sortedKeys(x) {
				out.WriteString(opts.show(cyan, indent+value.Str(key)) + ":\n")
				walk(x.Get(key), indent+"    ")
			}
		}
	}
	walk(data, "")
	return out.String(), nil
}
