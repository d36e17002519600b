package target

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/brine/brine/framing/value"
)

// Bounds on a compound target with its nodegroups expanded, which can otherwise
// double at each level.
const (
	maxWords = 1 << 16
	maxBytes = 4 << 20
)

var errTooLong = fmt.Errorf("it is longer than %d words or %d bytes", maxWords, maxBytes)

// ExpandNodegroup returns the target and type that a client publishes, since
// minions do not know the master's nodegroups. A nodegroup or compound target
// becomes a compound one that names no nodegroup: text, unless a word holds
// white space and so only a list can carry it. Other targets are unchanged.
func ExpandNodegroup(tgt any, tgtType string, nodegroups *value.Map) (any, string, error) {
	if tgtType != "nodegroup" && tgtType != "compound" {
		return tgt, tgtType, nil
	}
	words, err := expand(value.Of(tgt), tgtType, nodegroups)
	if err != nil {
		return nil, "", targetError(tgt, tgtType, err)
	}
	if slices.ContainsFunc(words, func(w string) bool { return strings.ContainsFunc(w, unicode.IsSpace) }) {
		return value.Of(words), "compound", nil
	}
	return strings.Join(words, " "), "compound", nil
}

type expander struct {
	groups *value.Map
	path   []string // the nodegroups being expanded, outermost first
	words  []string
	size   int
}

// expand returns the words of a compound or nodegroup target.
func expand(tgt any, tgtType string, nodegroups *value.Map) ([]string, error) {
	x := expander{groups: nodegroups}
	if tgtType == "nodegroup" {
		err := x.group(value.Str(tgt))
		return x.words, err
	}
	words, err := split(tgt)
	if err == nil {
		err = x.add(words...)
	}
	return x.words, err
}

func split(v any) ([]string, error) {
	var words []string
	if text, ok := v.(string); ok {
		if len(text) > maxBytes {
			return nil, errTooLong
		}
		return strings.Fields(text), nil
	}
	items, ok := value.Items(v)
	if !ok {
		return nil, fmt.Errorf("it must be text or a list, not %s", value.TypeName(v))
	}
	for _, item := range items {
		words = append(words, value.Str(item))
	}
	return words, nil
}

func isGroup(word string) bool { return len(word) > 2 && strings.HasPrefix(word, "N@") }

func (x *expander) add(words ...string) error {
	for _, word := range words {
		if isGroup(word) {
			if err := x.group(word[2:]); err != nil {
				return err
			}
			continue
		}
		if x.size += len(word); x.size > maxBytes || len(x.words) == maxWords {
			return errTooLong
		}
		x.words = append(x.words, word)
	}
	return nil
}

func (x *expander) group(name string) error {
	if slices.Contains(x.path, name) {
		return fmt.Errorf("nodegroups form a cycle: %s -> %s", strings.Join(x.path, " -> "), name)
	}
	if len(x.path) == value.MaxDepth {
		return fmt.Errorf("nodegroups nest deeper than %d", value.MaxDepth)
	}
	definition, ok := x.groups.Lookup(name)
	if !ok {
		return fmt.Errorf("nodegroup %.100q is not defined", name)
	}
	words, err := split(definition)
	if err != nil {
		return fmt.Errorf("nodegroup %q: %w", name, err)
	}
	switch {
	case !slices.ContainsFunc(words, isCompoundSyntax):
		joined := strings.Join(words, ",")
		if strings.ContainsAny(joined, `([{\?}])`) {
			return x.add("E@" + joined)
		}
		return x.add("L@" + joined)
	case len(x.path) > 0 || slices.ContainsFunc(words, isGroup):
		// As in Salt, an outermost group that names no other gets no
		// parentheses. Adding them would change whom existing targets reach.
		words = slices.Concat([]string{"("}, words, []string{")"})
	}
	x.path = append(x.path, name)
	err = x.add(words...)
	x.path = x.path[:len(x.path)-1]
	return err
}

// isCompoundSyntax tells a nodegroup that is an expression from one that is
// only minion IDs or a regular expression.
func isCompoundSyntax(word string) bool {
	hasEngine := len(word) > 1 && 'A' <= word[0] && word[0] <= 'Z' && word[1] == '@'
	return hasEngine || isOperator(word) || strings.Contains(word, "*")
}
