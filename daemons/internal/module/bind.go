package module

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/framing/value"
)

const kwargMark = "__kwarg__"

// slot is what the caller gave for one parameter.
type slot struct {
	v     any
	given bool
}

// bind fills the struct dst, checking in the order that Salt and Python do.
func (s *Signature) bind(dst reflect.Value, positional []any, kwargs *value.Map) error {
	slots := make([]slot, len(s.Params))
	named := min(len(positional), s.positional)
	for i, v := range positional[:named] {
		slots[i] = slot{v, true}
	}
	rest, err := s.placeKeywords(slots, kwargs)
	if err != nil {
		return err
	}
	if len(positional) > named && s.VarArgs == "" {
		return s.tooMany(len(positional))
	}
	if err := s.checkRequired(slots); err != nil {
		return err
	}
	for i := range s.Params {
		if err := s.store(dst, &s.Params[i], slots[i]); err != nil {
			return err
		}
	}
	if s.VarArgs != "" {
		dst.FieldByIndex(s.varArgs).Set(reflect.ValueOf(slices.Clone(positional[named:])))
	}
	if s.KwArgs != "" {
		dst.FieldByIndex(s.kwArgs).Set(reflect.ValueOf(rest))
	}
	return nil
}

// placeKeywords fills slots from kwargs and returns those left for **kwargs.
// It drops __pub_ keys: facts about a job come from Job, never from a caller.
func (s *Signature) placeKeywords(slots []slot, kwargs *value.Map) (*value.Map, error) {
	rest := value.NewMap()
	var invalid *value.Map
	var repeated string
	for key, v := range kwargs.All() {
		name, isText := key.(string)
		switch i := s.param(name); {
		case name == kwargMark || strings.HasPrefix(name, "__pub_"):
		case i >= 0 && slots[i].given:
			repeated = name
		case i >= 0:
			slots[i] = slot{v, true}
		case s.KwArgs != "" && isText:
			rest.Set(name, v)
		default:
			invalid = cmp.Or(invalid, value.NewMap())
			invalid.Set(key, v)
		}
	}
	if invalid != nil {
		return nil, Invalidf("%s", args.Invalid(invalid))
	}
	if repeated != "" {
		return nil, Errorf(BadArguments, "%s() got multiple values for argument '%s'", s.name, repeated)
	}
	return rest, nil
}

func (s *Signature) store(dst reflect.Value, p *Param, in slot) error {
	if p.Unsupported {
		if in.v != nil && !value.Equal(in.v, p.Default) && (p.Default != nil || value.Truthy(in.v)) {
			return Invalidf("The argument '%s' is not supported by Brine", p.Name)
		}
		return nil
	}
	if p.orFalse && in.v == false {
		in.v = nil
	}
	field := dst.FieldByIndex(p.field)
	if in.v == nil && p.Required && field.Kind() == reflect.String {
		return Errorf(BadArguments, "%s() argument '%s' %w", s.name, p.Name, mismatch("a string", nil))
	}
	if !in.given {
		in.v = p.Default
	}
	ptr := field.Addr().Interface()
	if err := coerce(ptr, in.v); err != nil {
		return Errorf(BadArguments, "%s() argument '%s' %w", s.name, p.Name, err)
	}
	if opt, ok := ptr.(interface{ markGiven() }); ok && in.given {
		opt.markGiven()
	}
	return nil
}

func (s *Signature) tooMany(given int) error {
	required := 0
	for _, p := range s.Params[:s.positional] {
		if p.Required {
			required++
		}
	}
	takes := count(s.positional, "positional argument")
	if required < s.positional {
		takes = fmt.Sprintf("from %d to %d positional arguments", required, s.positional)
	}
	verb := "were"
	if given == 1 {
		verb = "was"
	}
	return Errorf(BadArguments, "%s() takes %s but %d %s given", s.name, takes, given, verb)
}

func (s *Signature) checkRequired(slots []slot) error {
	var missing []string
	for i, p := range s.Params {
		if p.Required && !slots[i].given {
			missing = append(missing, "'"+p.Name+"'")
		}
	}
	n := len(missing)
	if n == 0 {
		return nil
	}
	names := strings.Join(missing, " and ")
	if n > 2 {
		names = strings.Join(missing[:n-1], ", ") + ", and " + missing[n-1]
	}
	return Errorf(BadArguments, "%s() missing %s: %s", s.name, count(n, "required positional argument"), names)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
