package module

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/framing/value"
)

// Param is one named argument.
type Param struct {
	Name        string
	Doc         string
	Default     any
	Required    bool
	Keyword     bool // given by name only
	Unsupported bool

	field   []int
	orFalse bool
}

// Signature is what a function accepts.
type Signature struct {
	Params  []Param // positional ones first
	VarArgs string  // the name of *args, if it takes them
	KwArgs  string  // the name of **kwargs, if it takes them

	name            string
	args            reflect.Type // nil for a Foreign function
	positional      int
	varArgs, kwArgs []int
}

func inspect(name string, t reflect.Type) Signature {
	s := Signature{name: name, args: t}
	s.addFields(t, nil)
	return s
}

func (s *Signature) addFields(t reflect.Type, prefix []int) {
	for i := range t.NumField() {
		f, path := t.Field(i), append(slices.Clone(prefix), i)
		if _, tagged := f.Tag.Lookup("salt"); f.Anonymous && !tagged {
			s.addFields(f.Type, path)
		} else if err := s.addField(f, path); err != nil {
			panic(fmt.Sprintf("module: %s, field %s: %v", s.name, f.Name, err))
		}
	}
}

func (s *Signature) addField(f reflect.StructField, path []int) error {
	name, options, _ := strings.Cut(f.Tag.Get("salt"), ",")
	if name == "" || s.param(name) >= 0 {
		return fmt.Errorf("the name %q is empty or taken", name)
	}
	p := Param{Name: name, Doc: f.Tag.Get("doc"), Keyword: s.VarArgs != "", field: path}
	for option := range strings.FieldsFuncSeq(options, func(r rune) bool { return r == ',' }) {
		switch {
		case option == "required":
			p.Required = true
		case option == "keyword":
			p.Keyword = true
		case option == "orfalse":
			p.orFalse = true
		case option == "unsupported":
			p.Unsupported = true
		case option == "varargs" && f.Type == reflect.TypeFor[[]any]():
			s.VarArgs, s.varArgs = name, path
			return nil
		case option == "kwargs" && f.Type == reflect.TypeFor[*value.Map]():
			s.KwArgs, s.kwArgs = name, path
			return nil
		default:
			return fmt.Errorf("the option %q does not apply", option)
		}
	}
	if text, ok := f.Tag.Lookup("default"); ok {
		p.Default = literal(text, f.Type)
	}
	if !p.Unsupported {
		if !f.IsExported() {
			return fmt.Errorf("it is not exported")
		}
		if err := coerce(reflect.New(f.Type).Interface(), p.Default); err != nil {
			return fmt.Errorf("its default %w", err)
		}
	}
	if !p.Keyword {
		if s.positional != len(s.Params) {
			return fmt.Errorf("it follows a keyword argument")
		}
		s.positional++
	}
	s.Params = append(s.Params, p)
	return nil
}

func (s *Signature) reorder(names []string) {
	var params []Param
	for _, name := range names {
		i := s.param(name)
		if i < 0 {
			panic(fmt.Sprintf("module: %s has no argument %q", s.name, name))
		}
		params = append(params, s.Params[i])
	}
	for _, p := range s.Params {
		if !slices.Contains(names, p.Name) {
			params = append(params, p)
		}
	}
	for i := range params {
		params[i].Keyword = i >= len(names)
	}
	s.Params, s.positional = params, len(names)
}

// literal reads a default tag. Defaults are scalars, so calls can share them.
func literal(text string, t reflect.Type) any {
	if t.Kind() == reflect.String {
		return text
	}
	if text == "true" || text == "false" {
		return text == "true"
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil {
		return f
	}
	return text
}

func (s *Signature) param(name string) int {
	return slices.IndexFunc(s.Params, func(p Param) bool { return p.Name == name })
}

// Argspec returns the function's entry in sys.argspec. Arguments that go by
// name only count as **kwargs, which is how Salt takes them.
func (s *Signature) Argspec() *value.Map {
	var names, defaults []any
	for _, p := range s.Params[:s.positional] {
		names = append(names, p.Name)
		if !p.Required {
			defaults = append(defaults, p.Default)
		}
	}
	spec := value.NewMap("args", nil, "defaults", nil, "varargs", nil, "kwargs", nil)
	if names != nil {
		spec.Set("args", value.NewList(names...))
	}
	if defaults != nil {
		spec.Set("defaults", value.Tuple(defaults))
	}
	if s.VarArgs != "" {
		spec.Set("varargs", true)
	}
	if s.KwArgs != "" || s.positional < len(s.Params) {
		spec.Set("kwargs", true)
	}
	return spec
}

// Usage lists the supported arguments on one line.
func (s *Signature) Usage() string {
	var words []string
	add := func(params []Param) {
		for _, p := range params {
			switch {
			case p.Unsupported:
			case p.Required:
				words = append(words, p.Name)
			default:
				words = append(words, "["+p.Name+"="+value.Repr(p.Default)+"]")
			}
		}
	}
	add(s.Params[:s.positional])
	if s.VarArgs != "" {
		words = append(words, "*"+s.VarArgs)
	}
	add(s.Params[s.positional:])
	if s.KwArgs != "" {
		words = append(words, "**"+s.KwArgs)
	}
	return strings.Join(words, " ")
}

// Unsupported names the arguments that Salt has and Brine lacks.
func (s *Signature) Unsupported() []string {
	var names []string
	for _, p := range s.Params {
		if p.Unsupported {
			names = append(names, p.Name)
		}
	}
	return names
}
