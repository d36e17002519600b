package pyre

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/brine/brine/framing/value"
)

var errTooLarge = fmt.Errorf("%w: the result is larger than %d bytes", ErrLimit, maxResult)

// Sub replaces the first count matches in s, or all if count is 0, and returns
// how many it replaced. The template may hold \1, \g<1>, \g<name> and escapes
// such as \n. As in Python, a negative count replaces nothing.
func (re *Regexp) Sub(template, s string, count int) (string, int, error) {
	pieces, err := re.parseTemplate(template)
	if err != nil {
		return "", 0, fmt.Errorf("%w: replacement: %w", ErrSyntax, err)
	}
	return re.SubFunc(func(m *Match) (string, error) { return expand(pieces, m) }, s, count)
}

// SubFunc is Sub with each replacement made by a function and used as it is.
func (re *Regexp) SubFunc(replace func(*Match) (string, error), s string, count int) (string, int, error) {
	if count < 0 {
		return s, 0, nil
	}
	var out strings.Builder
	done, n := 0, 0
	for m, err := range re.All(s) {
		if err != nil {
			return "", 0, err
		}
		text, err := replace(m)
		if err != nil {
			return "", 0, err
		}
		start, end := m.Span(0)
		if out.Len()+start-done+len(text) > maxResult {
			return "", 0, errTooLarge
		}
		reserve(&out, start-done+len(text))
		out.WriteString(s[done:start])
		out.WriteString(text)
		done = end
		if n++; n == count {
			break
		}
	}
	if n > 0 && out.Len()+len(s)-done > maxResult {
		return "", 0, errTooLarge
	}
	out.WriteString(s[done:])
	return out.String(), n, nil
}

// reserve makes room for more bytes by doubling, up to maxResult. Left to itself, a
// large builder grows by quarters, and leaves four times its size behind.
func reserve(b *strings.Builder, more int) {
	if text := b.String(); len(text)+more > b.Cap() {
		b.Reset()
		b.Grow(max(len(text)+more, min(2*len(text), maxResult)))
		b.WriteString(text)
	}
}

// Expand fills in a template of [Regexp.Sub] from this match.
func (m *Match) Expand(template string) (string, error) {
	pieces, err := m.re.parseTemplate(template)
	if err != nil {
		return "", fmt.Errorf("%w: replacement: %w", ErrSyntax, err)
	}
	return expand(pieces, m)
}

// Split cuts s at the first maxSplit matches, or all if that is 0. The groups
// of each match come between the pieces, as [Match.Groups] gives them.
func (re *Regexp) Split(s string, maxSplit int) ([]any, error) {
	if maxSplit < 0 {
		return []any{s}, nil
	}
	var parts []any
	done, n := 0, 0
	for m, err := range re.All(s) {
		if err != nil {
			return nil, err
		}
		if len(parts) > maxItems {
			return nil, errTooLarge
		}
		start, end := m.Span(0)
		parts = append(append(parts, s[done:start]), m.Groups()...)
		done = end
		if n++; n == maxSplit {
			break
		}
	}
	return append(parts, s[done:]), nil
}

// maxItems is how many strings in a list fill maxResult with headers alone.
const maxItems = maxResult / 32

// FindAll returns for each match its text, the text of its only group, or a
// tuple of the texts of its groups.
func (re *Regexp) FindAll(s string) ([]any, error) {
	var found []any
	for m, err := range re.All(s) {
		if err != nil {
			return nil, err
		}
		if len(found)*max(re.groups, 1) > maxItems {
			return nil, errTooLarge
		}
		if re.groups <= 1 {
			text, _ := m.Group(re.groups)
			found = append(found, text)
			continue
		}
		texts := make(value.Tuple, re.groups)
		for i := range texts {
			texts[i], _ = m.Group(i + 1)
		}
		found = append(found, texts)
	}
	return found, nil
}

// A piece of a template is some text and then a group, unless that is noGroup.
type piece struct {
	text  string
	group int
}

const noGroup = -1

func expand(pieces []piece, m *Match) (string, error) {
	var out strings.Builder
	for _, p := range pieces {
		group, _ := m.Group(p.group)
		if out.Len()+len(group) > maxResult {
			return "", errTooLarge
		}
		out.WriteString(p.text)
		out.WriteString(group)
	}
	return out.String(), nil
}

func (re *Regexp) parseTemplate(template string) ([]piece, error) {
	var pieces []piece
	for {
		text, rest, found := strings.Cut(template, `\`)
		if !found {
			return append(pieces, piece{text, noGroup}), nil
		}
		t := translator{rest: rest, names: re.names}
		escaped, err := t.templateEscape()
		if err != nil {
			return nil, err
		}
		if escaped.group > re.groups {
			return nil, fmt.Errorf("invalid group reference %d", escaped.group)
		}
		pieces, template = append(pieces, piece{text + escaped.text, escaped.group}), t.rest
	}
}

func (t *translator) templateEscape() (piece, error) {
	if t.rest == "" {
		return piece{}, errors.New("bad escape (end of pattern)")
	}
	if t.eat("g<") {
		name, err := t.until(">")
		if err != nil {
			return piece{}, err
		}
		n, err := t.groupNumber(name)
		return piece{group: n}, err
	}
	if t.atReference() {
		n, err := strconv.Atoi(t.span(digits, 2))
		return piece{group: n}, err
	}
	c := t.rest[0]
	if !isLetter(c) && !strings.ContainsRune(digits+`\`, rune(c)) {
		return piece{`\`, noGroup}, nil
	}
	if c == 'x' || c == 'u' || c == 'U' {
		return piece{}, fmt.Errorf(`bad escape \%c`, c)
	}
	r, err := t.charEscape()
	return piece{string(r), noGroup}, err
}
