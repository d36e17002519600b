package config

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/brine/brine/framing/value"
)

// decode stores v in the field, and returns v in the form that Opts should
// hold. A nil v, which only a default can be, leaves the field empty.
func (f field) decode(v any) (_ any, err error) {
	switch dest := f.dest.Addr().Interface().(type) {
	case *any:
		*dest = v
	case **value.Map:
		*dest, err = toMap(v)
	case *[]string:
		*dest, err = toStrings(v)
	case *bool:
		*dest, err = toBool(v)
	case *string:
		if v != nil {
			*dest, err = f.text(v)
			v = *dest
		}
	case *int, *int64:
		if v != nil {
			var n int64
			n, err = f.integer(v)
			f.dest.SetInt(n)
			v = n
		}
	case *float64:
		*dest, err = f.number(v)
	case *time.Duration:
		*dest, err = f.duration(v)
	default:
		err = fmt.Errorf("a setting cannot have the Go type %s", f.dest.Type())
	}
	return v, err
}

// mismatch describes a value of the wrong type. Lists and maps are not shown,
// since they can be long and can hold secrets.
func mismatch(want string, v any) error {
	switch v.(type) {
	case *value.Map:
		return fmt.Errorf("expected %s, not a mapping", want)
	case *value.List, value.Tuple:
		return fmt.Errorf("expected %s, not a list", want)
	case string:
		return fmt.Errorf("expected %s, not the text %.60q", want, v)
	}
	return fmt.Errorf("expected %s, not %.60s", want, value.Repr(v))
}

// toBool takes no text or number: Salt reads "False" as true for some settings
// and "True" as false for others.
func toBool(v any) (bool, error) {
	b, ok := v.(bool)
	if !ok && v != nil {
		return false, mismatch("True or False, without quotes", v)
	}
	return b, nil
}

func toText(v any) (string, error) {
	switch v.(type) {
	case string, int64, *big.Int, float64:
		return value.Str(v), nil
	}
	return "", mismatch("text", v)
}

// toStrings takes a list, or one item in its place.
func toStrings(v any) ([]string, error) {
	if !value.Truthy(v) {
		return nil, nil
	}
	items, ok := value.Items(v)
	if !ok {
		s, err := toText(v)
		if err != nil {
			return nil, mismatch("a list", v)
		}
		return []string{s}, nil
	}
	list := make([]string, len(items))
	for i, item := range items {
		var err error
		if list[i], err = toText(item); err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return list, nil
}

func toMap(v any) (*value.Map, error) {
	if m, ok := v.(*value.Map); ok {
		return m, nil
	}
	if value.Truthy(v) {
		return nil, mismatch("a mapping", v)
	}
	return value.NewMap(), nil
}

func (f field) text(v any) (string, error) {
	s, err := toText(v)
	choices := strings.Fields(f.tag.Get("oneof"))
	if len(choices) == 0 {
		return s, err
	}
	for _, choice := range choices {
		if strings.EqualFold(s, choice) {
			return choice, nil
		}
	}
	return "", mismatch("one of "+strings.Join(choices, ", "), v)
}

// number takes a number, quoted or not, within the field's range.
func (f field) number(v any) (float64, error) {
	if v == nil {
		return 0, nil
	}
	s, _ := toText(v) // what is not text fails to parse below
	n, err := strconv.ParseFloat(strings.TrimSpace(s), 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, mismatch("a number", v)
	}
	if limit, err := strconv.ParseFloat(f.tag.Get("min"), 64); err == nil && n < limit {
		return 0, fmt.Errorf("must be at least %s, not %s", f.tag.Get("min"), s)
	}
	if limit, err := strconv.ParseFloat(f.tag.Get("max"), 64); err == nil && n > limit {
		return 0, fmt.Errorf("must be at most %s, not %s", f.tag.Get("max"), s)
	}
	return n, nil
}

func (f field) integer(v any) (int64, error) {
	n, err := f.number(v)
	switch {
	case err != nil:
		return 0, err
	case n != math.Trunc(n):
		return 0, mismatch("a whole number", v)
	case math.Abs(n) >= 1<<53 || f.dest.OverflowInt(int64(n)):
		return 0, fmt.Errorf("%.60s is too large", value.Str(v))
	}
	return int64(n), nil
}

func (f field) duration(v any) (time.Duration, error) {
	n, err := f.number(v)
	if err != nil {
		return 0, err
	}
	unit, _ := f.unit()
	switch n *= float64(unit); {
	case n < 0 && f.tag.Get("min") == "":
		return 0, fmt.Errorf("must be at least 0, not %s", value.Str(v))
	case math.Abs(n) >= math.MaxInt64:
		return 0, fmt.Errorf("%.60s is too large", value.Str(v))
	}
	return time.Duration(math.Round(n)), nil
}

// unit returns the unit in which a duration is written, and its name.
func (f field) unit() (time.Duration, string) {
	switch f.tag.Get("unit") {
	case "ms":
		return time.Millisecond, "milliseconds"
	case "m":
		return time.Minute, "minutes"
	case "h":
		return time.Hour, "hours"
	}
	return time.Second, "seconds"
}
