package args

import (
	"strings"
	"unicode/utf8"

	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

// Yamlify returns the value that a command-line word spells in YAML. The word
// stays text when it is not YAML, or when reading it would lose part of it: a
// comment, a line break, a digit separator, or a map or list without brackets.
func Yamlify(word string) any {
	switch bare := strings.TrimSpace(word); {
	case word == "None":
		return nil
	case bare == "", bare == "---", bare == "...", word == "|", word == "!",
		strings.ContainsAny(word, "\t\r\n"), !utf8.ValidString(word),
		strings.Contains(word, "_") && strings.Trim(bare, "0123456789_") == "":
		return word
	}
	v, err := yaml.LoadUntrusted([]byte(word))
	if err != nil {
		return word
	}
	hasHash := strings.Contains(word, "#")
	keep := false
	switch v.(type) {
	case nil, string:
		keep = hasHash
	case *value.Map:
		keep = !hasHash && word[0] != '{'
	case *value.List:
		keep = !hasHash && word[0] != '['
	case []byte:
		keep = !hasHash
	}
	if keep {
		return word
	}
	return v
}
