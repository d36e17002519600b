package pyre

import (
	"errors"
	"strings"
	"unicode/utf8"
)

// Glob reports whether name matches pattern, as Python's fnmatch does on Unix:
// * and ? match any characters, slashes included; [seq] and [!seq] match one;
// a backslash is an ordinary character. Only the latest * is ever retried, so
// no pattern takes exponential time.
func Glob(pattern, name string) bool {
	p, n := 0, 0
	starP, starN := -1, 0
	for n < len(name) {
		if p < len(pattern) && pattern[p] == '*' {
			if p++; p == len(pattern) {
				return true
			}
			starP, starN = p, n
			continue
		}
		r, size := decode(name[n:])
		if used, ok := globOne(pattern[p:], r); ok {
			p, n = p+used, n+size
			continue
		}
		if starP < 0 {
			return false
		}
		_, size = decode(name[starN:])
		starN += size
		p, n = starP, starN
	}
	return strings.TrimLeft(pattern[p:], "*") == ""
}

// globOne matches r against the first element of pattern and returns its size.
func globOne(pattern string, r rune) (int, bool) {
	if pattern == "" {
		return 0, false
	}
	switch pattern[0] {
	case '?':
		return 1, true
	case '[':
		set, negated := strings.CutPrefix(pattern[1:], "!")
		if set == "" {
			break
		}
		// The first character of a set may be "]".
		if end := strings.IndexByte(set[1:], ']') + 1; end > 0 {
			return len(pattern) - len(set) + end + 1, inSet(set[:end], r) != negated
		}
	}
	want, size := decode(pattern)
	return size, want == r
}

func inSet(set string, r rune) bool {
	for set != "" {
		lo, size := decode(set)
		hi := lo
		if set = set[size:]; len(set) > 1 && set[0] == '-' {
			hi, size = decode(set[1:])
			set = set[1+size:]
		}
		if lo <= r && r <= hi {
			return true
		}
	}
	return false
}

// decode reads a byte that is not UTF-8 as Python's surrogateescape does, which
// keeps different bytes different.
func decode(s string) (rune, int) {
	r, size := utf8.DecodeRuneInString(s)
	if r == utf8.RuneError && size == 1 {
		r = 0xdc00 + rune(s[0])
	}
	return r, size
}

// ExprMatch reports whether line matches expr as a glob or, failing that, as a
// regular expression between \A and \Z. An expr that is not a regular
// expression is only a glob. The error is for a match that could not finish.
func ExprMatch(line, expr string) (bool, error) {
	if Glob(expr, line) {
		return true, nil
	}
	// The anchors are not grouped, so "a|b" takes "ax", as it does in Salt.
	re, err := Compile(`\A`+expr+`\Z`, 0)
	if errors.Is(err, ErrSyntax) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	m, err := re.Match(line)
	return m != nil, err
}

// Allowed is Salt's check_whitelist_blacklist: name must match nothing in the
// blacklist, and something in the whitelist unless that is empty. A name that
// could not be checked is not allowed.
func Allowed(name string, whitelist, blacklist []string) bool {
	for _, expr := range blacklist {
		if ok, err := ExprMatch(name, expr); ok || err != nil {
			return false
		}
	}
	for _, expr := range whitelist {
		if ok, err := ExprMatch(name, expr); ok && err == nil {
			return true
		}
	}
	return len(whitelist) == 0
}
