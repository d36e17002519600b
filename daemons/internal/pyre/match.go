package pyre

import (
	"errors"
	"fmt"
	"iter"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// Match is one match of a pattern. Group 0 is the whole of it.
type Match struct {
	re    *Regexp
	text  string
	spans [][2]int
}

// Span returns where group n starts and ends, or -1, -1 if it took no part.
func (m *Match) Span(n int) (start, end int) {
	if n < 0 || n >= len(m.spans) {
		return -1, -1
	}
	return m.spans[n][0], m.spans[n][1]
}

// Group returns the text of group n, and whether it took part in the match.
func (m *Match) Group(n int) (string, bool) {
	start, end := m.Span(n)
	if start < 0 {
		return "", false
	}
	return m.text[start:end], true
}

// Named is Group for a named group.
func (m *Match) Named(name string) (string, bool) {
	n, ok := m.re.names[name]
	if !ok {
		return "", false
	}
	return m.Group(n)
}

// Groups returns groups 1 and up: a string each, or nil if it took no part.
func (m *Match) Groups() []any {
	groups := make([]any, m.re.groups)
	for i := range groups {
		if text, ok := m.Group(i + 1); ok {
			groups[i] = text
		}
	}
	return groups
}

// Search returns the first match anywhere in s, or nil.
func (re *Regexp) Search(s string) (*Match, error) { return re.find(re.search, newSubject(s), 0) }

// Match returns the match at the start of s, or nil.
func (re *Regexp) Match(s string) (*Match, error) { return re.find(re.match, newSubject(s), 0) }

// FullMatch returns the match of the whole of s, or nil.
func (re *Regexp) FullMatch(s string) (*Match, error) { return re.find(re.full, newSubject(s), 0) }

// All yields the matches in s that do not overlap. An error is yielded last.
// The time limit covers all the searches together.
func (re *Regexp) All(s string) iter.Seq2[*Match, error] {
	return func(yield func(*Match, error) bool) {
		in, prog := newSubject(s), re.search
		for spent := time.Duration(0); spent <= re.timeout; {
			began := time.Now()
			m, err := re.find(prog, in, in.runeAt)
			spent += time.Since(began)
			if m == nil && err == nil || !yield(m, err) || err != nil {
				return
			}
			// After an empty match, the next may start there but not end there.
			prog = re.search
			if start, end := m.Span(0); start == end {
				prog = re.advance
			}
		}
		yield(nil, re.limitError(regexp2.ErrMatchTimeout))
	}
}

// find leaves in's cursor at the end of the match.
func (re *Regexp) find(prog program, in *subject, from int) (*Match, error) {
	engine, err := prog()
	if err != nil {
		return nil, err
	}
	var m *Match
	err = engine.FindRunesMatches(in.runes, from, func(view regexp2.MatchView) bool {
		m = &Match{re: re, text: in.text, spans: make([][2]int, re.groups+1)}
		for n := re.groups; n >= 0; n-- {
			m.spans[n] = [2]int{-1, -1}
			if start, length, ok := view.GroupRange(n); ok {
				m.spans[n] = [2]int{in.seek(start), in.seek(start + length)}
			}
		}
		return false
	})
	if err != nil {
		return nil, re.limitError(err)
	}
	return m, nil
}

// limitError drops the engine's words, which quote text that may be secret.
func (re *Regexp) limitError(err error) error {
	if errors.Is(err, regexp2.ErrMatchTimeout) {
		return fmt.Errorf("%w: %.200q ran for more than %v", ErrLimit, re.source, re.timeout)
	}
	return fmt.Errorf("%w: %.200q backtracks too deeply", ErrLimit, re.source)
}

// A subject is text as the engine's runes, with a cursor that turns nearby rune
// indexes into byte offsets without a table.
type subject struct {
	text           string
	runes          []rune
	runeAt, byteAt int
}

func newSubject(s string) *subject {
	runes := make([]rune, 0, utf8.RuneCountInString(s))
	for rest := s; rest != ""; {
		r, size := decode(rest)
		runes, rest = append(runes, r), rest[size:]
	}
	return &subject{text: s, runes: runes}
}

func (s *subject) seek(index int) int {
	if len(s.runes) == len(s.text) {
		s.runeAt, s.byteAt = index, index
	}
	// RuneLen is -1 for the surrogates that stand for single bytes.
	for ; s.runeAt < index; s.runeAt++ {
		s.byteAt += max(utf8.RuneLen(s.runes[s.runeAt]), 1)
	}
	for ; s.runeAt > index; s.runeAt-- {
		s.byteAt -= max(utf8.RuneLen(s.runes[s.runeAt-1]), 1)
	}
	return s.byteAt
}
