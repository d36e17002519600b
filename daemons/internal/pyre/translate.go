package pyre

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/brine/brine/framing/value"
)

// A translator rewrites Python's syntax as the engine's. Every construct is
// parsed and written anew, so syntax that only the engine knows never gets
// through. Named groups become plain ones, which gives them Python's numbers.
type translator struct {
	rest  string // what is still to be read
	flags Flags  // those in force at this point

	groups int
	names  map[string]int
	open   []int // the groups that have begun and not ended
}

// translate returns the pattern as one group.
func (t *translator) translate() (string, error) {
	for {
		t.skipIgnored()
		rest, ok := strings.CutPrefix(t.rest, "(?")
		letters := strings.TrimLeft(rest, flagLetters)
		if !ok || letters == rest || !strings.HasPrefix(letters, ")") {
			break
		}
		t.rest = rest
		t.flags |= t.readFlags()
		t.eat(")")
	}
	body, err := t.alternatives(0)
	if err == nil && t.rest != "" {
		err = errors.New("unbalanced parenthesis")
	}
	return "(?" + engineFlags(t.flags) + ":" + body + ")", err
}

// alternatives reads up to a closing parenthesis or the end.
func (t *translator) alternatives(depth int) (string, error) {
	if depth > value.MaxDepth {
		return "", fmt.Errorf("groups nested deeper than %d", value.MaxDepth)
	}
	var out strings.Builder
	for t.skipIgnored(); t.rest != "" && t.rest[0] != ')'; t.skipIgnored() {
		if t.eat("|") {
			out.WriteByte('|')
			continue
		}
		if t.quantifier() != "" {
			return "", errors.New("nothing to repeat")
		}
		if anchor := t.anchor(); anchor != "" {
			out.WriteString(anchor)
			continue
		}
		atom, err := t.atom(depth)
		if err != nil {
			return "", err
		}
		t.skipIgnored()
		q := t.quantifier()
		if q != "" && strings.Contains(atom, "(?>") {
			// The engine would fold (?>a*)* into one atomic loop, which cannot
			// give back a round. A test that always holds keeps them apart.
			atom = "(?:" + atom + `(?!\z.))`
		}
		switch {
		case q == "":
		case t.eat("?"):
			atom += q + "?"
		case t.eat("+"):
			atom = "(?>" + atom + q + ")"
		default:
			atom += q
		}
		out.WriteString(atom)
	}
	return out.String(), nil
}

// skipIgnored passes comments, and white space in a verbose pattern.
func (t *translator) skipIgnored() {
	for {
		switch {
		case strings.HasPrefix(t.rest, "(?#") && strings.Contains(t.rest, ")"):
			_, t.rest, _ = strings.Cut(t.rest, ")")
		case t.flags&Verbose == 0:
			return
		case t.eat("#"):
			_, t.rest, _ = strings.Cut(t.rest, "\n")
		case t.span(" \t\n\r\v\f", len(t.rest)) == "":
			return
		}
	}
}

// quantifier reads one if it is next. Braces that hold no count are text.
func (t *translator) quantifier() string {
	if q := t.span("*+?", 1); q != "" {
		return q
	}
	start := t.rest
	if t.eat("{") {
		lo, comma, hi := t.span(digits, len(start)), t.span(",", 1), t.span(digits, len(start))
		if lo+comma != "" && t.eat("}") {
			return "{0" + lo + comma + hi + "}"
		}
	}
	t.rest = start
	return ""
}

func (t *translator) anchor() string {
	const word = "[0-9A-Za-z_]"
	ascii := t.flags&ASCII != 0
	switch {
	case t.eat("^"):
		return "^"
	case t.eat("$"):
		return "$"
	case t.eat(`\A`):
		return `\A`
	case t.eat(`\Z`):
		return `\z`
	case ascii && t.eat(`\b`):
		return "(?:(?<=" + word + ")(?!" + word + ")|(?<!" + word + ")(?=" + word + "))"
	case ascii && t.eat(`\B`):
		return `(?!\A\z)(?:(?<=` + word + ")(?=" + word + ")|(?<!" + word + ")(?!" + word + "))"
	case t.eat(`\b`):
		return `\b`
	case t.eat(`\B`):
		return `(?!\A\z)\B`
	}
	return ""
}

func (t *translator) atom(depth int) (string, error) {
	switch {
	case t.eat("."):
		return ".", nil
	case t.eat("["):
		return t.set()
	case t.eat("("):
		return t.group(depth)
	case !t.eat(`\`):
		return literal(t.next()), nil
	case t.atReference():
		return t.reference(t.span(digits, 2))
	}
	if class := t.class(); class != "" {
		return "[" + class + "]", nil
	}
	r, err := t.charEscape()
	return literal(r), err
}

// group reads what follows an opening parenthesis.
func (t *translator) group(depth int) (string, error) {
	if t.eat("?P=") {
		name, err := t.until(")")
		if err != nil {
			return "", err
		}
		if !isIdentifier(name) {
			return "", fmt.Errorf("bad character in group name %q", name)
		}
		return t.reference(name)
	}
	flags, open := t.flags, t.open
	head, err := t.groupHead()
	if err != nil {
		return "", err
	}
	body, err := t.alternatives(depth + 1)
	if err != nil {
		return "", err
	}
	if !t.eat(")") {
		return "", errors.New("missing ), unterminated subpattern")
	}
	t.flags, t.open = flags, open
	return head + body + ")", nil
}

func (t *translator) groupHead() (string, error) {
	for _, kind := range []string{"?:", "?=", "?!", "?<=", "?<!", "?>"} {
		if t.eat(kind) {
			return "(" + kind, nil
		}
	}
	switch {
	case t.eat("?("):
		name, err := t.until(")")
		if err != nil {
			return "", err
		}
		n, err := t.groupNumber(name)
		if err == nil && n == 0 {
			err = errors.New("bad group number")
		}
		return fmt.Sprintf("(?(%d)", n), err
	case t.eat("?P<"):
		if err := t.nameGroup(); err != nil {
			return "", err
		}
	case t.eat("?"):
		return t.scopedFlags()
	}
	t.groups++
	t.open = append(t.open, t.groups)
	return "(", nil
}

func (t *translator) nameGroup() error {
	name, err := t.until(">")
	if err != nil {
		return err
	}
	if !isIdentifier(name) {
		return fmt.Errorf("bad character in group name %q", name)
	}
	if _, taken := t.names[name]; taken {
		return fmt.Errorf("redefinition of group name %q", name)
	}
	if t.names == nil {
		t.names = map[string]int{}
	}
	t.names[name] = t.groups + 1
	return nil
}

func (t *translator) scopedFlags() (string, error) {
	on, off := t.readFlags(), Flags(0)
	if t.eat("-") {
		off = t.readFlags()
	}
	if on != 0 && t.eat(")") {
		return "", errors.New("global flags not at the start of the expression")
	}
	if on|off == 0 || !t.eat(":") {
		return "", errors.New("unknown extension")
	}
	if on&Unicode != 0 {
		off |= ASCII
	}
	t.flags = (t.flags | on) &^ off
	return "(?" + engineFlags(t.flags) + ":", nil
}

const flagLetters = "imsuxa"

func (t *translator) readFlags() (flags Flags) {
	values := [...]Flags{IgnoreCase, Multiline, DotAll, Unicode, Verbose, ASCII}
	for _, letter := range t.span(flagLetters, len(t.rest)) {
		flags |= values[strings.IndexRune(flagLetters, letter)]
	}
	return flags
}

// engineFlags sets or clears each flag that is left to the engine.
func engineFlags(flags Flags) string {
	on, off := "", "-x"
	for i, flag := range [...]Flags{IgnoreCase, Multiline, DotAll} {
		if flags&flag != 0 {
			on += flagLetters[i : i+1]
		} else {
			off += flagLetters[i : i+1]
		}
	}
	return on + off
}

func (t *translator) reference(name string) (string, error) {
	n, err := t.groupNumber(name)
	switch {
	case err != nil:
		return "", err
	case n > t.groups:
		return "", fmt.Errorf("invalid group reference %d", n)
	case slices.Contains(t.open, n):
		return "", errors.New("cannot refer to an open group")
	}
	return fmt.Sprintf(`\k<%d>`, n), nil
}

func (t *translator) groupNumber(name string) (int, error) {
	if n, ok := t.names[name]; ok {
		return n, nil
	}
	n, err := strconv.ParseUint(name, 10, 30)
	if err != nil {
		return 0, fmt.Errorf("unknown group name %q", name)
	}
	return int(n), nil
}

func isIdentifier(name string) bool {
	for i, r := range name {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r)) {
			return false
		}
	}
	return name != ""
}
