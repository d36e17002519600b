// Package args converts between the words of a Salt command line, the argument
// list that a job carries, and a function's positional and keyword arguments.
// No function here changes the values it is given.
package args

import (
	"math/big"
	"slices"
	"strings"
	"unicode"

	"github.com/brine/brine/framing/value"
)

// marker is the key that tells a map of keyword arguments from a positional map.
const marker = "__kwarg__"

// jidLength is the number of digits in a job ID.
const jidLength = 20

// Parse reads command-line words. A word of the form name=value is a keyword
// argument. Each value goes through [Yamlify], unless noParse lists its name.
func Parse(words, noParse []string) (positional []any, kwargs *value.Map) {
	items, _ := value.Items(value.Of(words))
	return ParseValues(items, noParse)
}

// ParseValues is [Parse] for a list that may hold more than text: a map marked
// as keyword arguments is merged into kwargs, and other values stay positional.
func ParseValues(items []any, noParse []string) (positional []any, kwargs *value.Map) {
	positional, kwargs = make([]any, 0, len(items)), value.NewMap()
	for _, item := range items {
		if takeKeywords(kwargs, item, noParse) {
			continue
		}
		switch x := item.(type) {
		case string:
			item = Yamlify(x)
		case *value.Map:
			if x.Has(marker) {
				x = x.Copy()
				x.Delete(marker)
				item = x
			}
		}
		positional = append(positional, item)
	}
	return positional, kwargs
}

// Join returns the list that a job carries: the positional arguments, then the
// keyword arguments, if any, as one marked map. A number that looks like a job
// ID becomes text again, since msgpack cannot hold it.
func Join(positional []any, kwargs *value.Map) []any {
	wire := make([]any, 0, len(positional)+1)
	for _, arg := range positional {
		switch arg.(type) {
		case int64, *big.Int:
			if text := value.Str(arg); len(text) == jidLength {
				arg = text
			}
		}
		wire = append(wire, arg)
	}
	if kwargs.Len() > 0 {
		marked := value.NewMap(marker, true)
		marked.Update(kwargs)
		wire = append(wire, marked)
	}
	return wire
}

// Split reads a job's list as a minion does. Marked maps and name=value text
// are keyword arguments, the last of a name winning. Positional text is not
// parsed again. Whether the function takes each name is the caller's to check.
func Split(wire []any) (positional []any, kwargs *value.Map) {
	positional, kwargs = make([]any, 0, len(wire)), value.NewMap()
	for _, item := range wire {
		if !takeKeywords(kwargs, item, nil) {
			positional = append(positional, item)
		}
	}
	return positional, kwargs
}

// A Splitter is Split or Unjoin.
type Splitter func(wire []any) (positional []any, kwargs *value.Map)

// Unjoin undoes Join. It is Split for a list that no one typed, in which text
// such as "LANG=C make" stays positional.
func Unjoin(wire []any) (positional []any, kwargs *value.Map) {
	positional, kwargs = make([]any, 0, len(wire)), value.NewMap()
	for _, item := range wire {
		if _, isText := item.(string); isText || !takeKeywords(kwargs, item, nil) {
			positional = append(positional, item)
		}
	}
	return positional, kwargs
}

// takeKeywords adds item to kwargs if it holds keyword arguments.
func takeKeywords(kwargs *value.Map, item any, noParse []string) bool {
	switch x := item.(type) {
	case string:
		name, text, ok := Keyword(x)
		if ok && slices.Contains(noParse, name) {
			kwargs.Set(name, text)
		} else if ok {
			kwargs.Set(name, Yamlify(text))
		}
		return ok
	case *value.Map:
		if x.Get(marker) != true {
			return false
		}
		for name, val := range x.All() {
			if name != marker {
				kwargs.Set(name, val)
			}
		}
		return true
	}
	return false
}

// Keyword splits name=value. As in Salt, a word is not a keyword argument if it
// has == after the name or spans lines, and one final newline is dropped.
func Keyword(word string) (name, text string, ok bool) {
	name, text, ok = strings.Cut(word, "=")
	text = strings.TrimSuffix(text, "\n")
	if !ok || name == "" || strings.HasPrefix(text, "=") || strings.Contains(text, "\n") {
		return "", "", false
	}
	for i, r := range name {
		inWord := r == '_' || unicode.IsLetter(r) || unicode.IsNumber(r)
		if i == 0 && (!inWord || unicode.IsDigit(r)) || !inWord && r != '.' && r != '-' {
			return "", "", false
		}
	}
	return name, text, true
}

// Invalid returns Salt's message for keyword arguments that a function does not
// take. Programs match on it.
func Invalid(kwargs *value.Map) string {
	var pairs []string
	for name, val := range kwargs.All() {
		pairs = append(pairs, value.Str(name)+"="+value.Str(val))
	}
	return "The following keyword arguments are not valid: " + strings.Join(pairs, ", ")
}
