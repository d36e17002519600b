package packages

import (
	"cmp"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyre"
)

// ordering compares two versions, as cmp.Compare does numbers.
type ordering func(a, b string) int

func withoutEpoch(version string) string {
	if _, rest, ok := strings.Cut(version, ":"); ok {
		return rest
	}
	return version
}

// splitVersion parts epoch:main-release.
func splitVersion(version string) (epoch, main, release string) {
	main = withoutEpoch(version)
	epoch = strings.TrimSuffix(version[:len(version)-len(main)], ":")
	if i := strings.LastIndexByte(main, '-'); i >= 0 {
		main, release = main[:i], main[i+1:]
	}
	return epoch, main, release
}

func isDigit(r rune) bool  { return '0' <= r && r <= '9' }
func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

// span parts s after its leading run of a class.
func span(s string, class func(rune) bool) (run, rest string) {
	rest = strings.TrimLeftFunc(s, class)
	return s[:len(s)-len(rest)], rest
}

// compareNumbers compares runs of digits of any length.
func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// compareDeb orders versions as deb-version(7) describes.
func compareDeb(a, b string) int {
	epochA, mainA, releaseA := splitVersion(a)
	epochB, mainB, releaseB := splitVersion(b)
	return cmp.Or(compareNumbers(epochA, epochB), compareDebPart(mainA, mainB), compareDebPart(releaseA, releaseB))
}

func compareDebPart(a, b string) int {
	notDigit := func(r rune) bool { return !isDigit(r) }
	for a != "" || b != "" {
		var x, y string
		x, a = span(a, notDigit)
		y, b = span(b, notDigit)
		for i := range max(len(x), len(y)) {
			if order := cmp.Compare(debWeight(x, i), debWeight(y, i)); order != 0 {
				return order
			}
		}
		x, a = span(a, isDigit)
		y, b = span(b, isDigit)
		if order := compareNumbers(x, y); order != 0 {
			return order
		}
	}
	return 0
}

// debWeight sorts a tilde first, then the end of the text, letters, and the rest.
func debWeight(s string, i int) int {
	switch {
	case i >= len(s):
		return 0
	case s[i] == '~':
		return -1
	case isLetter(rune(s[i])):
		return int(s[i])
	}
	return int(s[i]) + 256
}

// compareRPM orders versions as rpm does. A version without a release stands for all its releases.
func compareRPM(a, b string) int {
	epochA, mainA, releaseA := splitVersion(a)
	epochB, mainB, releaseB := splitVersion(b)
	if releaseA == "" || releaseB == "" {
		releaseA, releaseB = "", ""
	}
	return cmp.Or(compareNumbers(epochA, epochB), compareRPMPart(mainA, mainB), compareRPMPart(releaseA, releaseB))
}

// The kinds of segment in an RPM version, in their order.
const (
	rpmTilde = iota
	rpmEnd
	rpmCaret
	rpmLetters
	rpmNumber
)

func rpmSegment(s string) (kind int, text, rest string) {
	s = strings.TrimLeftFunc(s, func(r rune) bool { return !isDigit(r) && !isLetter(r) && r != '~' && r != '^' })
	switch {
	case s == "":
		return rpmEnd, "", ""
	case s[0] == '~':
		return rpmTilde, "", s[1:]
	case s[0] == '^':
		return rpmCaret, "", s[1:]
	case isDigit(rune(s[0])):
		text, rest = span(s, isDigit)
		return rpmNumber, text, rest
	}
	text, rest = span(s, isLetter)
	return rpmLetters, text, rest
}

func compareRPMPart(a, b string) int {
	for {
		kindA, x, restA := rpmSegment(a)
		kindB, y, restB := rpmSegment(b)
		order := cmp.Or(cmp.Compare(kindA, kindB), either(kindA == rpmNumber, compareNumbers, strings.Compare)(x, y))
		if order != 0 || kindA == rpmEnd {
			return order
		}
		a, b = restA, restB
	}
}

// bound is one condition on a version, such as >=1.2. Its operator is <, <=, =, >=, > or !=.
type bound struct{ operator, version string }

// constraint is a list of bounds that must all hold. An empty one admits any version.
type constraint []bound

func parseConstraint(text string) (constraint, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	var c constraint
	for part := range strings.SplitSeq(text, ",") {
		operator, version := span(strings.TrimSpace(part), func(r rune) bool { return strings.ContainsRune("<>=!", r) })
		switch operator {
		case "", "==":
			operator = "="
		case "<<", ">>":
			operator = operator[:1]
		case "<", "<=", "=", ">=", ">", "!=":
		default:
			return nil, module.Invalidf("%q is not a comparison operator, in the version %q", operator, text)
		}
		if version = strings.TrimSpace(version); !isWord(version) {
			return nil, module.Invalidf("%q is not a version", text)
		}
		c = append(c, bound{operator, version})
	}
	return c, nil
}

// pinned returns the version or glob, if c is one and not a range.
func (c constraint) pinned() (string, bool) {
	if len(c) == 1 && c[0].operator == "=" {
		return c[0].version, true
	}
	return "", false
}

// orNewer lets a pinned version be exceeded.
func (c constraint) orNewer() constraint {
	if version, ok := c.pinned(); ok {
		return constraint{{">=", version}}
	}
	return c
}

// admits reports whether a version meets c. Unless ignoreEpoch is set, epochs
// count only in a bound that has one or that is an ordering.
func (c constraint) admits(version string, compare ordering, ignoreEpoch module.Opt[bool]) bool {
	for _, b := range c {
		have, want := version, b.version
		if ignoreEpoch.Or(!strings.ContainsAny(b.operator, "<>") && !strings.Contains(want, ":")) {
			have, want = withoutEpoch(have), withoutEpoch(want)
		}
		sign := "<=>"[compare(have, want)+1]
		if strings.Contains(want, "*") && pyre.Glob(want, have) {
			sign = '='
		}
		if either(b.operator == "!=", sign == '=', strings.IndexByte(b.operator, sign) < 0) {
			return false
		}
	}
	return true
}
