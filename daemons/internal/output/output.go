// Package output prints results as Salt's outputters do.
package output

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// Options are the settings that outputters read. The zero value is Salt's
// default for output that does not go to a terminal.
type Options struct {
	Color       bool
	KeepEscapes bool // strip_colors: False
	Indent      *int // output_indent, for json, yaml and pprint; negative for one line
	Retcode     int  // nested turns keys red unless it is 0
	State       StateOptions
}

// An outputter returns the text for data, or errShape.
type outputter func(data any, opts Options) (string, error)

var outputters = map[string]outputter{
	"highstate":           highstate,
	"json":                jsonOut,
	"key":                 keyOut,
	"nested":              nested,
	"newline_values_only": valuesOnly,
	"no_return":           noReturn,
	"pprint":              pprintOut,
	"quiet":               quiet,
	"raw":                 raw,
	"text":                txt,
	"txt":                 txt,
	"yaml":                yamlOut,
}

// errShape means that data is not what the outputter is for. It is then printed
// by nested, which takes anything.
var errShape = errors.New("data does not suit the outputter")

// Has reports whether name is an outputter.
func Has(name string) bool { return outputters[name] != nil }

// Format returns data as the named outputter prints it, without the final
// newline. The empty name means nested.
func Format(name string, data any, opts Options) (string, error) {
	if name == "" {
		name = "nested"
	}
	if !Has(name) {
		return "", fmt.Errorf("unknown outputter %q: use one of %s", name, strings.Join(slices.Sorted(maps.Keys(outputters)), ", "))
	}
	data = value.Of(data)
	if tooDeep(data, 0) {
		return "", fmt.Errorf("cannot print a value that contains itself or is nested more than %d levels deep", value.MaxDepth)
	}
	text, err := outputters[name](data, opts)
	if errors.Is(err, errShape) {
		text, err = nested(data, opts)
	}
	if err != nil {
		return "", fmt.Errorf("cannot print as %s: %w", name, err)
	}
	return strings.TrimRightFunc(text, isSpace), nil
}

// Write prints what [Format] returns and a newline, in one write. Empty text
// prints nothing.
func Write(w io.Writer, name string, data any, opts Options) error {
	text, err := Format(name, data, opts)
	if text != "" {
		_, err = io.WriteString(w, text+"\n")
	}
	return err
}

// tooDeep lets the outputters recurse without a bound of their own.
func tooDeep(v any, depth int) bool {
	items, isList := value.Items(v)
	m, isMap := v.(*value.Map)
	if (isList || isMap) && depth >= value.MaxDepth {
		return true
	}
	for _, item := range m.All() {
		if tooDeep(item, depth+1) {
			return true
		}
	}
	return slices.ContainsFunc(items, func(item any) bool { return tooDeep(item, depth+1) })
}
