package jinja

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// Arith applies one of Python's operators + - * / // % and **.
func (s *State) Arith(op string, a, b any) any {
	if format, ok := a.(string); ok && op == "%" {
		return s.percent(format, b)
	}
	x, ok1 := number(s.defined(a))
	y, ok2 := number(s.defined(b))
	if ok1 && ok2 {
		return s.numeric(op, x, y)
	}
	var result any
	switch {
	case op == "+":
		result = s.join(a, b)
	case op == "*" && ok1:
		result = s.repeat(b, s.Int(a))
	case op == "*" && ok2:
		result = s.repeat(a, s.Int(b))
	case op == "-":
		result = s.subtractSets(a, b)
	}
	if result == nil {
		s.Failf("unsupported operand type(s) for %s: '%s' and '%s'", op, TypeName(a), TypeName(b))
	}
	return result
}

func (s *State) join(a, b any) any {
	switch x := a.(type) {
	case string:
		if y, ok := b.(string); ok {
			s.Charge(len(x)+len(y), 1)
			return x + y
		}
	case []byte:
		if y, ok := b.([]byte); ok {
			s.Charge(len(x)+len(y), 1)
			return slices.Concat(x, y)
		}
	case value.Tuple:
		if y, ok := b.(value.Tuple); ok {
			s.Charge(len(x)+len(y), itemCost/2)
			return slices.Concat(x, y)
		}
	case *value.List:
		if y, ok := b.(*value.List); ok {
			s.Charge(len(x.Items)+len(y.Items)+2, itemCost/2)
			return &value.List{Items: slices.Concat(x.Items, y.Items)}
		}
	}
	return nil
}

func (s *State) repeat(v any, n int) any {
	n = max(n, 0)
	switch x := v.(type) {
	case string:
		s.Charge(n, len(x))
		return strings.Repeat(x, n)
	case []byte:
		s.Charge(n, len(x))
		return bytes.Repeat(x, n)
	case value.Tuple:
		s.Charge(n, len(x)*itemCost)
		return slices.Repeat(x, n)
	case *value.List:
		s.Charge(n, len(x.Items)*itemCost)
		return &value.List{Items: slices.Repeat(x.Items, n)}
	}
	return nil
}

func (s *State) subtractSets(a, b any) any {
	isSet := func(v any) bool {
		x, ok := v.(*view)
		return ok && x.setLike()
	}
	if !isSet(a) && !isSet(b) {
		return nil
	}
	drop := s.Items(b)
	return s.Set(slices.DeleteFunc(slices.Clone(s.Items(a)), func(item any) bool { return s.indexOf(drop, item, 0) >= 0 }))
}

func (s *State) numeric(op string, a, b any) any {
	if (op[0] == '/' || op == "%") && !value.Truthy(b) {
		s.Failf("division by zero")
	}
	if x, ok := a.(int64); ok {
		if y, ok := b.(int64); ok {
			if n, ok := smallArith(op, x, y); ok {
				return n
			}
		}
	}
	if x, y := bigInt(a), bigInt(b); x != nil && y != nil && (op != "**" || y.Sign() >= 0) {
		return s.bigArith(op, x, y)
	}
	return s.floatArith(op, s.Float(a), s.Float(b))
}

// smallArith handles the cases that surely fit 64 bits.
func smallArith(op string, x, y int64) (int64, bool) {
	switch op {
	case "+":
		return x + y, (x+y > x) == (y > 0)
	case "-":
		return x - y, (x-y < x) == (y > 0)
	case "*":
		return x * y, x == int64(int32(x)) && y == int64(int32(y))
	case "//":
		return x / y, x >= 0 && y > 0
	case "%":
		return x % y, x >= 0 && y > 0
	}
	return 0, false
}

func (s *State) bigArith(op string, x, y *big.Int) any {
	z := new(big.Int)
	switch op {
	case "+":
		z.Add(x, y)
	case "-":
		z.Sub(x, y)
	case "*":
		z.Mul(x, y)
	case "/":
		f, _ := new(big.Rat).SetFrac(x, y).Float64()
		if math.IsInf(f, 0) {
			s.Failf("integer division result too large for a float")
		}
		return math.Copysign(f, float64(y.Sign()*(x.Sign()|1)))
	case "**":
		if x.BitLen() > 1 && (y.BitLen() > 31 || int64(x.BitLen()-1)*y.Int64() > maxIntBits) {
			intTooLarge()
		}
		z.Exp(x, y, nil)
	default:
		_, rem := z.QuoRem(x, y, new(big.Int))
		if rem.Sign() != 0 && rem.Sign() != y.Sign() {
			z.Sub(z, big.NewInt(1))
			rem.Add(rem, y)
		}
		if op == "%" {
			z = rem
		}
	}
	if z.BitLen() > maxIntBits {
		intTooLarge()
	}
	result := value.Of(z)
	s.chargeFor(result)
	return result
}

func intTooLarge() {
	panic(&Error{Message: fmt.Sprintf("an integer needs more than %d bits", maxIntBits), Cause: ErrTooLarge})
}

func (s *State) floatArith(op string, x, y float64) float64 {
	switch op {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "/":
		return x / y
	case "**":
		z := math.Pow(x, y)
		if finite(x) && finite(y) && !finite(z) {
			s.Failf("the power has no finite real value")
		}
		return z
	}
	rem := math.Mod(x, y)
	quo := (x - rem) / y
	if rem != 0 && (rem < 0) != (y < 0) {
		rem, quo = rem+y, quo-1
	}
	switch {
	case op == "%":
		return math.Copysign(rem, y)
	case quo == 0:
		return math.Copysign(0, x/y)
	}
	return math.Round(quo)
}

func finite(f float64) bool { return !math.IsInf(f, 0) && !math.IsNaN(f) }
