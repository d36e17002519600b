package modules

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// commandLine is a command given either as one text or as a list of words.
type commandLine struct {
	text  string
	words []string // nil if it was given as text
}

// Coerce implements module.Coercer. A scalar counts as text, so the command
// line's `cmd.run true` runs the program true.
func (c *commandLine) Coerce(v any) error {
	switch v := v.(type) {
	case nil:
	case bool:
		c.text = strconv.FormatBool(v)
	case []byte:
		c.text = string(v)
	case *value.Map:
		return errors.New("must be a string or a list, not dict")
	case *value.List, value.Tuple:
		items, _ := value.Items(v)
		for _, item := range items {
			c.words = append(c.words, value.Str(item))
		}
	default:
		c.text = value.Str(v)
	}
	return nil
}

// String is the text that the allow and deny lists are matched against.
func (c commandLine) String() string {
	if c.words != nil {
		return strings.Join(c.words, " ")
	}
	return c.text
}

// shown is the command as Salt prints it in a result.
func (c commandLine) shown() string {
	if c.words != nil {
		return value.Repr(value.Of(c.words))
	}
	return c.text
}

// program is the first word. Logs hold no more, since the rest may be secret.
func (c commandLine) program() string {
	for word := range strings.FieldsSeq(c.String()) {
		return word
	}
	return ""
}

// SplitWords splits text at white space with POSIX quoting, as Python's shlex
// does. It expands nothing.
func SplitWords(text string) ([]string, error) {
	var words []string
	var word []byte
	var quote byte
	begun := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote == 0 && strings.IndexByte(" \t\r\n", c) >= 0:
			if begun {
				words, word, begun = append(words, string(word)), nil, false
			}
			continue
		case c == '\\' && quote != '\'':
			if i++; i == len(text) {
				return nil, module.Invalidf("No escaped character")
			}
			if quote == '"' && text[i] != '"' && text[i] != '\\' {
				word = append(word, c)
			}
			word = append(word, text[i])
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		default:
			word = append(word, c)
		}
		begun = true
	}
	if quote != 0 {
		return nil, module.Invalidf("No closing quotation")
	}
	if begun {
		words = append(words, string(word))
	}
	return words, nil
}

// commaList is a list, or one text with commas between its items.
type commaList []string

// Coerce implements module.Coercer.
func (l *commaList) Coerce(v any) error {
	items, isList := value.Items(v)
	for _, item := range items {
		*l = append(*l, value.Str(item))
	}
	if !isList && v != nil {
		for item := range strings.SplitSeq(value.Str(v), ",") {
			*l = append(*l, strings.TrimSpace(item))
		}
	}
	return nil
}

func (l commaList) foundIn(text string) bool {
	return slices.ContainsFunc(l, func(part string) bool { return strings.Contains(text, part) })
}
