package jinja

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/brine/brine/framing/value"
)

// spec is how to lay out one value, for both % and str.format.
type spec struct {
	fill, align, sign, group, verb string
	alternate                      bool
	width                          int
	precision                      int // -1 if absent
}

var specSyntax = regexp.MustCompile(`^(?s:(.)?([<>=^]))?([-+ ])?(#)?(0)?(\d*)([,_])?(?:\.(\d+))?([a-zA-Z%])?$`)

// formatValue is Python's format(v, text).
func (s *State) formatValue(v any, text string) string {
	if text == "" {
		return s.Str(v)
	}
	if t, ok := v.(time.Time); ok {
		return s.Strftime(t, text)
	}
	m := specSyntax.FindStringSubmatch(text)
	if m == nil {
		s.Failf("Invalid format specifier '%s'", text)
	}
	sp := spec{fill: m[1], align: m[2], sign: m[3], alternate: m[4] != "", width: s.count(m[6]), group: m[7], precision: -1, verb: m[9]}
	if m[8] != "" {
		sp.precision = s.count(m[8])
	}
	if m[5] != "" {
		sp.fill = cmp.Or(sp.fill, "0")
	}
	if text, ok := v.(string); ok {
		if sp.verb != "" && sp.verb != "s" || sp.sign != "" || sp.group != "" || sp.alternate || sp.align == "=" {
			s.Failf("Invalid format specifier '%s' for object of type 'str'", m[0])
		}
		sp.align = cmp.Or(sp.align, "<")
		return s.formatText(text, sp)
	}
	if m[5] != "" {
		sp.align = cmp.Or(sp.align, "=")
	}
	n := bigInt(v)
	switch {
	case n != nil && sp.precision < 0 && sp.verb == "c":
		return s.pad("", s.char(v), sp)
	case n != nil && sp.precision < 0 && strings.Contains("dnboxX", sp.verb):
		return s.formatInt(n, sp)
	case !strings.Contains("eEfFgGn%", sp.verb) || n != nil && (sp.verb == "" || sp.verb == "n"):
		s.Failf("Invalid format specifier '%s' for object of type '%s'", text, TypeName(v))
	}
	return s.formatFloat(s.Float(v), sp)
}

// count reads a width or precision.
func (s *State) count(digits string) int {
	n, _ := strconv.Atoi(digits) // none gives 0, and too many the largest int
	s.Reserve(n, 4)
	return n
}

func (s *State) char(v any) string {
	code := s.Int(v)
	if code < 0 || code > unicode.MaxRune {
		s.Failf("%%c arg not in range(0x110000)")
	}
	return string(rune(code))
}

func (s *State) formatText(text string, sp spec) string {
	if sp.precision >= 0 {
		text = substring(text, 0, sp.precision)
	}
	return s.pad("", text, sp)
}

func (s *State) pad(prefix, body string, sp spec) string {
	fill := cmp.Or(sp.fill, " ")
	n := max(0, max(sp.width, 0)-len(prefix)-utf8.RuneCountInString(body))
	s.Reserve(n, len(fill))
	switch sp.align {
	case "<":
		return prefix + body + strings.Repeat(fill, n)
	case "^":
		return strings.Repeat(fill, n/2) + prefix + body + strings.Repeat(fill, n-n/2)
	case "=":
		return prefix + strings.Repeat(fill, n) + body
	}
	return strings.Repeat(fill, n) + prefix + body
}

func (s *State) formatInt(n *big.Int, sp spec) string {
	base, every, prefix := 10, 3, ""
	if i := strings.Index("boxX", sp.verb); sp.verb != "" && i >= 0 {
		base, every = []int{2, 8, 16, 16}[i], 4
		if sp.group == "," {
			s.Failf("Cannot specify ',' with '%s'.", sp.verb)
		}
		if sp.alternate {
			prefix = "0" + sp.verb
		}
	}
	digits := new(big.Int).Abs(n).Text(base)
	if sp.verb == "X" {
		digits = strings.ToUpper(digits)
	}
	digits = strings.Repeat("0", max(0, sp.precision-len(digits))) + digits
	return s.layOut(n.Sign() < 0, prefix, digits, "", every, sp)
}

func (s *State) formatFloat(f float64, sp spec) string {
	suffix := ""
	if sp.verb == "%" {
		f, sp.verb, suffix = f*100, "f", "%"
	}
	text := floatText(math.Abs(f), sp)
	if sp.verb != strings.ToLower(sp.verb) {
		text = strings.ToUpper(text)
	}
	rest := strings.TrimLeft(text, "0123456789")
	return s.layOut(math.Signbit(f) && !math.IsNaN(f), "", text[:len(text)-len(rest)], rest+suffix, 3, sp)
}

func floatText(f float64, sp spec) string {
	if !finite(f) || sp.verb == "" && sp.precision < 0 {
		text := value.Repr(f)
		if sp.alternate && !strings.Contains(text, ".") {
			return strings.Replace(text, "e", ".e", 1)
		}
		return text
	}
	precision, verb := sp.precision, strings.ToLower(sp.verb)
	if precision < 0 {
		precision = 6
	}
	general := verb != "e" && verb != "f"
	if general {
		digits := max(precision, 1)
		_, after, _ := strings.Cut(strconv.FormatFloat(f, 'e', digits-1, 64), "e")
		exp, _ := strconv.Atoi(after)
		if exp < -4 || exp >= digits || verb == "" && exp >= digits-1 {
			verb, precision = "e", digits-1
		} else {
			verb, precision = "f", digits-1-exp
		}
	}
	mantissa, exp, hasExp := strings.Cut(strconv.FormatFloat(f, verb[0], precision, 64), "e")
	switch {
	case sp.alternate && precision == 0:
		mantissa += "."
	case general && !sp.alternate && precision > 0:
		mantissa = strings.TrimSuffix(strings.TrimRight(mantissa, "0"), ".")
	}
	if hasExp {
		return fmt.Sprintf("%se%s", mantissa, exp)
	}
	if sp.verb == "" && !strings.Contains(mantissa, ".") {
		return mantissa + ".0"
	}
	return mantissa
}

// layOut joins a number's parts, grouping its digits and padding it.
func (s *State) layOut(negative bool, prefix, digits, rest string, every int, sp spec) string {
	if negative {
		prefix = "-" + prefix
	} else if sp.sign != "-" {
		prefix = sp.sign + prefix
	}
	if sp.group == "" || digits == "" {
		return s.pad(prefix, digits+rest, sp)
	}
	if sp.fill == "0" && sp.align == "=" {
		room := sp.width - len(prefix) - len(rest)
		digits = strings.Repeat("0", max(0, room-(room-1)/(every+1)-len(digits))) + digits
	}
	var b strings.Builder
	for i := range len(digits) {
		if i > 0 && (len(digits)-i)%every == 0 {
			b.WriteString(sp.group)
		}
		b.WriteByte(digits[i])
	}
	return s.pad(prefix, b.String()+rest, sp)
}

// convert applies the conversion s, r or a.
func (s *State) convert(v any, how string) string {
	switch how {
	case "s":
		return s.Str(v)
	case "r":
		return s.Repr(v)
	case "a":
	default:
		s.Failf("Unknown conversion specifier %s", how)
	}
	text := s.Repr(v)
	return s.capture(func() {
		for _, r := range text {
			switch {
			case r <= unicode.MaxASCII:
				s.write(string(r))
			case r <= 0xff:
				s.write(fmt.Sprintf(`\x%02x`, r))
			case r <= 0xffff:
				s.write(fmt.Sprintf(`\u%04x`, r))
			default:
				s.write(fmt.Sprintf(`\U%08x`, r))
			}
		}
	})
}
