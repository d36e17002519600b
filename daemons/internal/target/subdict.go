package target

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

// maxSteps bounds the work of matching one minion. Wildcard keys make it grow
// exponentially with the depth of the data.
const maxSteps = 1 << 20

var errTooCostly = fmt.Errorf("the target needs more than %d comparisons", maxSteps)

// A comparison is how a pattern is held against a value, ignoring case.
type comparison int

const (
	byGlob comparison = iota
	byRegexp
	byEquality
)

// subdict compiles "key:key:pattern".
func (m *Matcher) subdict(b bank, text, delimiter string, how comparison) (expr, error) {
	first, rest, found := strings.Cut(text, delimiter)
	if !found {
		return nil, fmt.Errorf("it needs a key and a value with %q between them", delimiter)
	}
	if strings.Count(text, delimiter) > value.MaxDepth || strings.Count(text, data.Delimiter) > value.MaxDepth {
		return nil, fmt.Errorf("it has more than %d delimiters", value.MaxDepth)
	}
	if how == byRegexp {
		if err := checkRegexp(rest, delimiter); err != nil {
			return nil, err
		}
	}
	if first == "*" || data.TypedKey(first) != first {
		m.needs[b].whole = true
	} else {
		m.needs[b].add(first)
	}
	return func(s *subject) verdict {
		return s.test(b, func(d *value.Map) bool { return search{s, how}.path(d, text, delimiter) })
	}, nil
}

// checkRegexp refuses text if no cut of it leaves a usable pattern. A lone "*"
// is usable: it matches any map.
func checkRegexp(text, delimiter string) error {
	var first error
	for more := true; more; _, text, more = strings.Cut(text, delimiter) {
		_, err := pyre.Compile(strings.ToLower(text), 0)
		if err == nil || text == "*" {
			return nil
		}
		if first == nil {
			first = err
		}
	}
	return first
}

// A search follows Salt's subdict_match.
type search struct {
	*subject
	how comparison
}

// step counts one piece of work, and reports whether matching may go on.
func (s *subject) step() bool {
	if s.stopped != nil {
		s.fail(s.stopped())
	}
	if s.steps++; s.steps > maxSteps {
		s.fail(errTooCostly)
	}
	return s.err == nil
}

// path tries every delimiter in text as the cut between key and pattern.
func (s search) path(root *value.Map, text, delimiter string) bool {
	if strings.HasPrefix(text, "*"+delimiter) && delimiter != "*" && s.value(root, text) {
		return true
	}
	var at any = root
	for rest, depth := text, 0; s.step(); depth++ {
		part, pattern, found := strings.Cut(rest, delimiter)
		if found {
			at, found = data.Child(at, part)
		}
		if !found {
			break
		}
		if (depth > 0 || part != "*") && s.value(at, pattern) {
			return true
		}
		rest = pattern
	}
	return false
}

// value matches what a key led to.
func (s search) value(v any, pattern string) bool {
	if m, ok := v.(*value.Map); ok {
		return m.Len() > 0 && s.dict(m, pattern)
	}
	items, ok := value.Items(v)
	if !ok {
		return s.compare(v, pattern)
	}
	return slices.ContainsFunc(items, func(item any) bool {
		m, ok := item.(*value.Map)
		return ok && s.dict(m, pattern) || s.compare(item, pattern)
	})
}

// dict matches a map by its keys, or by what lies under them. From here down
// the delimiter is ":", whichever the target named.
func (s search) dict(m *value.Map, pattern string) bool {
	if !s.step() {
		return false
	}
	pattern, wildcard := strings.CutPrefix(pattern, "*:")
	if pattern == "*" || m.Has(pattern) {
		return true
	}
	for key := range m.All() {
		if s.compare(key, pattern) {
			return true
		}
	}
	if s.path(m, pattern, data.Delimiter) {
		return true
	}
	if wildcard {
		for _, v := range m.All() {
			if s.underAnyKey(v, pattern) {
				return true
			}
		}
	}
	return false
}

func (s search) underAnyKey(v any, pattern string) bool {
	switch v := v.(type) {
	case *value.Map:
		return s.dict(v, pattern)
	case *value.List:
		return slices.ContainsFunc(v.Items, func(item any) bool { return s.compare(item, pattern) })
	}
	return s.compare(v, pattern)
}

func (s search) compare(v any, pattern string) bool {
	if !s.step() {
		return false
	}
	text, pattern := strings.ToLower(value.Str(v)), strings.ToLower(pattern)
	switch s.how {
	case byGlob:
		return pyre.Glob(pattern, text)
	case byEquality:
		return pattern == text
	}
	re, err := pyre.Compile(pattern, 0)
	if err != nil {
		// Another cut of the target may leave a valid pattern.
		if !errors.Is(err, pyre.ErrSyntax) {
			s.fail(err)
		}
		return false
	}
	found, err := re.Match(text)
	s.fail(err)
	return found != nil
}
