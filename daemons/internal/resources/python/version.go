package python

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// number is digits without leading zeros, so that it can be of any size.
type number string

func numberOf(digits string) number { return number(strings.TrimLeft(digits, "0")) }

func (a number) compare(b number) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// suffix is a version's pre-, post- or development part, which sorts first by rank.
type suffix struct {
	rank int // zero if the version has no such part
	n    number
}

func (a suffix) compare(b suffix) int { return cmp.Or(cmp.Compare(a.rank, b.rank), a.n.compare(b.n)) }

// version is one of PEP 440.
type version struct {
	release        []number // after the epoch
	pre, post, dev suffix
	local          string
}

var versionForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^v?(?:(\d+)!)?(\d+(?:\.\d+)*)(?:[-_.]?(alpha|a|beta|b|preview|pre|c|rc)[-_.]?(\d*))?` +
		`(-(\d+)|[-_.]?(?:post|rev|r)[-_.]?(\d*))?([-_.]?dev[-_.]?(\d*))?(?:\+([a-z0-9]+(?:[-_.][a-z0-9]+)*))?$`)
})

func parseVersion(text string) (v version, ok bool) {
	m := versionForm().FindStringSubmatch(strings.ToLower(text))
	if m == nil {
		return v, false
	}
	for part := range strings.SplitSeq(m[1]+"."+m[2], ".") {
		v.release = append(v.release, numberOf(part))
	}
	if m[3] != "" { // -3 for alpha, -2 for beta and -1 for a candidate
		v.pre = suffix{-1 - (strings.IndexByte("ba", m[3][0]) + 1), numberOf(m[4])}
	}
	if m[5] != "" {
		v.post = suffix{1, numberOf(m[6] + m[7])}
	}
	if m[8] != "" {
		v.dev = suffix{-1, numberOf(m[9])}
	}
	v.local = normalize(m[10])
	return v, true
}

func (v version) early() bool { return v.pre.rank != 0 || v.dev.rank != 0 }

// stage puts 1.0.dev1 before 1.0a1.
func (v version) stage() suffix {
	if v.pre.rank == 0 && v.post.rank == 0 && v.dev.rank != 0 {
		return suffix{rank: -4}
	}
	return v.pre
}

// leading returns the first n numbers, padded with zeros.
func (v version) leading(n int) []number { return slices.Concat(v.release, make([]number, n))[:n] }

func (v version) compareRelease(w version) int {
	n := max(len(v.release), len(w.release))
	return slices.CompareFunc(v.leading(n), w.leading(n), number.compare)
}

// compare orders two versions, whatever their local labels.
func (v version) compare(w version) int {
	return cmp.Or(v.compareRelease(w), v.stage().compare(w.stage()), v.post.compare(w.post), v.dev.compare(w.dev))
}

// clause is one condition of a version specifier, such as >=1.2.
type clause struct{ operator, operand string }

// admits reports whether a version meets the clause. What does not parse meets
// none, which leaves the matter to pip.
func (c clause) admits(text string) bool {
	if c.operator == "===" {
		return strings.EqualFold(text, c.operand)
	}
	operand, wild := strings.CutSuffix(c.operand, ".*")
	v, valid := parseVersion(text)
	w, alsoValid := parseVersion(operand)
	if !valid || !alsoValid {
		return false
	}
	order, sameRelease, n := v.compare(w), v.compareRelease(w) == 0, len(w.release)
	equal := order == 0 && (w.local == "" || w.local == v.local)
	if wild {
		equal = slices.Equal(v.leading(n), w.release)
	}
	switch c.operator {
	case "==":
		return equal
	case "!=":
		return !equal
	case "<=":
		return order <= 0
	case ">=":
		return order >= 0
	case "<":
		return order < 0 && (!sameRelease || !v.early() || w.early())
	case ">":
		return order > 0 && (!sameRelease || v.post.rank == 0 || w.post.rank != 0)
	}
	return order >= 0 && slices.Equal(v.leading(n-1), w.release[:n-1]) // ~=
}
