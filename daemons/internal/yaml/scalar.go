package yaml

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/framing/value"
)

const (
	tagMap       = "!!map"
	tagSeq       = "!!seq"
	tagStr       = "!!str"
	tagNull      = "!!null"
	tagBool      = "!!bool"
	tagInt       = "!!int"
	tagFloat     = "!!float"
	tagBinary    = "!!binary"
	tagTimestamp = "!!timestamp"
	tagMerge     = "!!merge"
	tagValue     = "!!value"
)

// maxDigits is Python's limit on an integer's text, whose reading is quadratic.
const maxDigits = 4300

// The number and time formats of YAML 1.1, as PyYAML narrows them.
var (
	intForm   = regexp.MustCompile(`^[-+]?(0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*(:[0-5]?\d)*)$`)
	floatForm = regexp.MustCompile(`^(([-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)([eE][-+]\d+)?|[-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)
	timeForm  = regexp.MustCompile(`^\d{4}-(\d\d-\d\d|\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?([ \t]*(Z|[-+]\d\d?(:\d\d)?))?)$`)
)

// resolve returns the tag that an unquoted scalar has when it names none.
func resolve(s string) string {
	switch s {
	case "", "~", "null", "Null", "NULL":
		return tagNull
	case "yes", "Yes", "YES", "no", "No", "NO", "true", "True", "TRUE",
		"false", "False", "FALSE", "on", "On", "ON", "off", "Off", "OFF":
		return tagBool
	case "<<":
		return tagMerge
	case "=":
		return tagValue
	}
	switch c := s[0]; {
	case (c < '0' || c > '9') && c != '-' && c != '+' && c != '.':
		return tagStr
	case c != '0' && strings.TrimLeft(s, "0123456789") == "", intForm.MatchString(s):
		return tagInt
	case strings.Count(s, ".") == 1 && floatForm.MatchString(s):
		return tagFloat
	case len(s) > 4 && s[4] == '-' && timeForm.MatchString(s):
		return tagTimestamp
	}
	return tagStr
}

func (b *builder) scalar(tag, s string) (any, error) {
	switch tag {
	case tagStr, tagTimestamp, "!!python/unicode":
		return s, nil
	case tagNull:
		return nil, nil
	case tagBool:
		switch strings.ToLower(s) {
		case "yes", "true", "on":
			return true, nil
		case "no", "false", "off":
			return false, nil
		}
		return nil, fmt.Errorf("%q is not a boolean", s)
	case tagInt:
		if !b.plain && strings.HasPrefix(s, "0") && !strings.HasPrefix(s, "0b") && !strings.HasPrefix(s, "0x") {
			// Salt keeps a file mode's digits by dropping the zeros that make it octal.
			if s = strings.TrimLeft(s, "0"); s == "" {
				s = "0"
			}
		}
		return parseInt(s)
	case tagFloat:
		return parseFloat(s)
	case tagBinary:
		return b.parseBinary(s)
	case tagMerge, tagValue:
		return nil, fmt.Errorf("could not determine a constructor for the tag '%s': put %s in quotes", tag, s)
	}
	return nil, fmt.Errorf("could not determine a constructor for the tag '%s' on a scalar", tag)
}

// cutSign returns a number's text without its sign and underscores.
func cutSign(s string) (digits string, negative bool) {
	s = strings.ReplaceAll(s, "_", "")
	if rest, ok := strings.CutPrefix(s, "-"); ok {
		return rest, true
	}
	return strings.TrimPrefix(s, "+"), false
}

func parseInt(s string) (any, error) {
	digits, negative := cutSign(s)
	if len(digits) > maxDigits {
		return nil, fmt.Errorf("an integer has more than %d digits", maxDigits)
	}
	base := 10
	switch {
	case strings.HasPrefix(digits, "0b"):
		digits, base = digits[2:], 2
	case strings.HasPrefix(digits, "0x"):
		digits, base = digits[2:], 16
	case strings.HasPrefix(digits, "0"):
		digits, base = strings.TrimPrefix(digits, "0o"), 8
	}
	if n, err := strconv.ParseInt(digits, base, 64); err == nil && !negative {
		return n, nil
	}
	total := new(big.Int)
	for place := range strings.SplitSeq(digits, ":") {
		n, ok := new(big.Int).SetString(strings.TrimSpace(place), base)
		if !ok || base != 10 && place != digits {
			return nil, fmt.Errorf("%q is not an integer", s)
		}
		total.Mul(total, big.NewInt(60)).Add(total, n)
	}
	if negative {
		total.Neg(total)
	}
	return value.Of(total), nil
}

func parseFloat(s string) (any, error) {
	digits, negative := cutSign(strings.ToLower(s))
	if digits == ".inf" || digits == ".nan" {
		digits = digits[1:]
	}
	total, unit := 0.0, 1.0
	for _, place := range slices.Backward(strings.Split(digits, ":")) {
		f, err := strconv.ParseFloat(strings.TrimSpace(place), 64)
		if errors.Is(err, strconv.ErrSyntax) || strings.Contains(place, "x") || math.IsInf(unit, 0) {
			return nil, fmt.Errorf("%q is not a number", s)
		}
		total += float64(f * unit) // the conversion forbids a fused multiply-add
		unit *= 60
	}
	if negative {
		total = -total
	}
	return total, nil
}

// parseBinary skips whatever is not base64. Salt pads the text to a multiple of
// four characters, counting those that are then skipped.
func (b *builder) parseBinary(s string) (any, error) {
	digits, padding := make([]byte, 0, len(s)), 0
	for _, c := range []byte(s) {
		isDigit := c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '+' || c == '/'
		switch {
		case c >= 0x80, isDigit && padding > 0:
			return nil, errors.New("failed to decode base64 data: it is not ASCII, or goes on after its padding")
		case isDigit:
			digits = append(digits, c)
		case c == '=':
			padding++
		}
	}
	if !b.plain {
		padding += -len(s) & 3
	}
	data, err := base64.RawStdEncoding.AppendDecode([]byte{}, digits)
	if err != nil || padding < -len(digits)&3 {
		return nil, errors.New("failed to decode base64 data: incorrect padding")
	}
	return data, nil
}
