package config

import (
	"iter"
	"reflect"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

// A section is an embedded struct that holds settings.
type section struct {
	pointer any
	fields  []field
}

// A field is one setting of a section.
type field struct {
	name string
	tag  reflect.StructTag
	dest reflect.Value
}

// sectionsOf lists the sections embedded, at any depth, in *target.
func sectionsOf(target any) []section {
	v := reflect.ValueOf(target).Elem()
	own := section{pointer: target}
	var all []section
	for i := range v.NumField() {
		f := v.Type().Field(i)
		if f.Anonymous {
			all = append(all, sectionsOf(v.Field(i).Addr().Interface())...)
		} else if name := f.Tag.Get("salt"); name != "" {
			own.fields = append(own.fields, field{name, f.Tag, v.Field(i)})
		}
	}
	if own.fields != nil {
		all = append(all, own)
	}
	return all
}

func fieldsOf(sections []section) iter.Seq[field] {
	return func(yield func(field) bool) {
		for _, s := range sections {
			for _, f := range s.fields {
				if !yield(f) {
					return
				}
			}
		}
	}
}

// defaultFor returns the field's default as YAML.
func (f field) defaultFor(role Role) string {
	text, ok := f.tag.Lookup(string(role))
	if !ok {
		text = f.tag.Get("default")
	}
	return strings.ReplaceAll(text, "{role}", string(role))
}

// literal parses a default. Every command reads hundreds of these as it starts,
// so the usual forms do not go through the YAML parser.
func literal(text string) (any, error) {
	switch text {
	case "", "null":
		return nil, nil
	case "true", "false":
		return text == "true", nil
	case "[]":
		return value.NewList(), nil
	case "{}":
		return value.NewMap(), nil
	}
	if text[0] == '"' {
		return strconv.Unquote(text)
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, nil
	}
	return yaml.Load([]byte(text))
}
