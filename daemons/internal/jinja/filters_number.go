package jinja

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
)

func numberFilters() Funcs {
	return Funcs{
		"abs": Def("x", func(s *State, a []any) any {
			if n := bigInt(a[0]); n != nil {
				return new(big.Int).Abs(n)
			}
			return math.Abs(s.Float(a[0]))
		}),
		"int": Def("value default=0 base=10", func(s *State, a []any) any {
			v := s.defined(a[0])
			if text, ok := v.(string); ok {
				if n, ok := ParseInt(text, s.Int(a[2])); ok {
					return n
				}
			}
			if n := bigInt(v); n != nil {
				return n
			}
			if f, ok := s.asFloat(v); ok && finite(f) {
				return s.Trunc(f)
			}
			return a[1]
		}),
		"float": Def("value default=0.0", func(s *State, a []any) any {
			if f, ok := s.asFloat(a[0]); ok {
				return f
			}
			return a[1]
		}),
		"round": Def("value precision=0 method='common'", round),
		"filesizeformat": Def("value binary=False", func(s *State, a []any) any {
			size, ok := s.asFloat(a[0])
			if !ok {
				s.wrongType("a number", a[0])
			}
			return s.fileSize(size, s.Truth(a[1]))
		}),
	}
}

// asFloat is Python's float(v).
func (s *State) asFloat(v any) (float64, bool) {
	switch x := s.defined(v).(type) {
	case string:
		return ParseFloat(x)
	case []byte:
		return ParseFloat(string(x))
	}
	if _, ok := number(v); ok {
		return s.Float(v), true
	}
	return 0, false
}

func round(s *State, a []any) any {
	digits := s.Int(a[1])
	switch method := s.Text(a[2]); method {
	case "ceil", "floor":
		scale := s.Arith("**", int64(10), a[1])
		v := s.Arith("*", a[0], scale)
		if bigInt(v) == nil && method == "ceil" {
			v = math.Ceil(s.Float(v))
		} else if bigInt(v) == nil {
			v = math.Floor(s.Float(v))
		}
		return s.Arith("/", s.Trunc(v), scale)
	case "common":
	default:
		s.Failf("method must be common, ceil or floor")
	}
	n := bigInt(a[0])
	if n != nil && digits >= 0 {
		return n
	}
	if n != nil {
		return s.roundToTens(n, digits)
	}
	f := s.Float(a[0])
	if digits < 0 && finite(f) {
		scale := math.Pow10(-max(digits, -308))
		return math.RoundToEven(f/scale) * scale
	}
	f, _ = ParseFloat(strconv.FormatFloat(f, 'f', min(digits, 400), 64))
	return f
}

// roundToTens rounds n to a negative number of digits, halves to even.
func (s *State) roundToTens(n *big.Int, digits int) *big.Int {
	scale := bigInt(s.Arith("**", int64(10), int64(-max(digits, -maxIntBits))))
	quo, rem := new(big.Int).DivMod(n, scale, new(big.Int))
	if c := rem.Lsh(rem, 1).Cmp(scale); c > 0 || c == 0 && quo.Bit(0) == 1 {
		quo.Add(quo, big.NewInt(1))
	}
	return quo.Mul(quo, scale)
}

func (s *State) fileSize(size float64, binary bool) string {
	base, prefixes, unit := 1000.0, "kMGTPEZY", "B"
	if binary {
		base, prefixes, unit = 1024, "KMGTPEZY", "iB"
	}
	if size == 1 {
		return "1 Byte"
	}
	if size < base {
		return s.Str(s.Trunc(size)) + " Bytes"
	}
	i, limit := 0, base*base
	for ; i < len(prefixes)-1 && size >= limit; i++ {
		limit *= base
	}
	return fmt.Sprintf("%.1f %c%s", base*size/limit, prefixes[i], unit)
}
