package pyre

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

const (
	octalDigits = "01234567"
	digits      = octalDigits + "89"
	hexDigits   = digits + "abcdefABCDEF"
)

func (t *translator) eat(prefix string) (ok bool) {
	t.rest, ok = strings.CutPrefix(t.rest, prefix)
	return ok
}

func (t *translator) next() rune {
	r, size := decode(t.rest)
	t.rest = t.rest[size:]
	return r
}

// span reads up to limit bytes that are in set.
func (t *translator) span(set string, limit int) string {
	n := 0
	for n < min(limit, len(t.rest)) && strings.IndexByte(set, t.rest[n]) >= 0 {
		n++
	}
	text := t.rest[:n]
	t.rest = t.rest[n:]
	return text
}

func (t *translator) until(end string) (string, error) {
	name, rest, found := strings.Cut(t.rest, end)
	if !found {
		return "", fmt.Errorf("missing %s, unterminated name", end)
	}
	t.rest = rest
	return name, nil
}

// atReference reports whether the escape that follows a backslash is a group's
// number. With a leading zero or three octal digits it is a character.
func (t *translator) atReference() bool {
	if t.rest == "" || t.rest[0] < '1' || t.rest[0] > '9' {
		return false
	}
	return len(t.rest) < 3 || strings.Trim(t.rest[:3], octalDigits) != ""
}

// charEscape reads what follows a backslash as one character.
func (t *translator) charEscape() (rune, error) {
	if t.rest == "" {
		return 0, errors.New("bad escape (end of pattern)")
	}
	if text := t.span(octalDigits, 3); text != "" {
		n, err := strconv.ParseUint(text, 8, 8)
		if err != nil {
			return 0, fmt.Errorf(`octal escape value \%s outside of range 0-0o377`, text)
		}
		return rune(n), nil
	}
	c := t.rest[0]
	r := t.next()
	if i := strings.IndexByte("abfnrtv", c); i >= 0 {
		return rune("\a\b\f\n\r\t\v"[i]), nil
	}
	if i := strings.IndexByte("xuU", c); i >= 0 {
		text := t.span(hexDigits, 2<<i)
		n, err := strconv.ParseUint(text, 16, 32)
		if err != nil || len(text) != 2<<i || n > unicode.MaxRune {
			return 0, fmt.Errorf(`bad escape \%c%s`, c, text)
		}
		return rune(n), nil
	}
	if c == 'N' {
		return 0, errors.New(`\N{name} is not supported: write the character or its \u escape`)
	}
	if isLetter(c) || c == '8' || c == '9' {
		return 0, fmt.Errorf(`bad escape \%c`, c)
	}
	return r, nil
}

// class reads an escape such as \d, less its backslash, if one is next. It
// returns the members as they are written inside a set.
func (t *translator) class() string {
	const letters = "dDsSwW"
	letter := t.span(letters, 1)
	if letter == "" {
		return ""
	}
	if t.flags&ASCII == 0 {
		return `\` + letter
	}
	const last = string(unicode.MaxRune)
	return [...]string{
		`0-9`, `\x00-\x2f\x3a-` + last,
		`\x09-\x0d\x20`, `\x00-\x08\x0e-\x1f\x21-` + last,
		`0-9A-Z_a-z`, `\x00-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-` + last,
	}[strings.Index(letters, letter)]
}

// set reads what follows an opening bracket.
func (t *translator) set() (string, error) {
	var out strings.Builder
	out.WriteString("[" + t.span("^", 1))
	for first := true; first || !t.eat("]"); first = false {
		lo, class, err := t.member()
		if err != nil {
			return "", err
		}
		switch {
		case !strings.HasPrefix(t.rest, "-]") && t.eat("-"):
			hi, hiClass, err := t.member()
			if err != nil {
				return "", err
			}
			if class != "" || hiClass != "" || hi < lo {
				return "", errors.New("bad character range")
			}
			out.WriteString(literal(lo) + "-" + literal(hi))
		case class != "":
			out.WriteString(class)
		default:
			out.WriteString(literal(lo))
		}
	}
	return out.String() + "]", nil
}

// member reads one character or class in a set.
func (t *translator) member() (r rune, class string, err error) {
	if t.rest == "" {
		return 0, "", errors.New("unterminated character set")
	}
	if !t.eat(`\`) {
		return t.next(), "", nil
	}
	if class = t.class(); class == "" {
		r, err = t.charEscape()
	}
	return r, class, err
}

// literal writes r so that it has no special meaning, in a set or out of one.
func literal(r rune) string {
	if r > 0xffff || unicode.IsLetter(r) {
		return string(r)
	}
	return fmt.Sprintf(`\u%04x`, r)
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
