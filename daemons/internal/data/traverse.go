// Package data walks and merges values in the ways that Salt's users rely on.
package data

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/brine/brine/framing/value"
)

// Delimiter separates the parts of a nested key unless the user names another.
const Delimiter = ":"

// Traverse returns what a nested key such as "a:b:0" names in v, and whether
// there is such a thing. The result is part of v, not a copy. In a list, a part
// is first sought in the maps that the list holds, and then used as an index.
// An empty delimiter means [Delimiter].
func Traverse(v any, key, delimiter string) (any, bool) {
	if delimiter == "" {
		delimiter = Delimiter
	}
	for part := range strings.SplitSeq(key, delimiter) {
		var ok bool
		if v, ok = Child(v, part); !ok {
			return nil, false
		}
	}
	return v, true
}

// Child is one step of [Traverse].
func Child(v any, part string) (any, bool) {
	switch v := v.(type) {
	case *value.Map:
		if child, ok := v.Lookup(part); ok {
			return child, true
		}
		return v.Lookup(TypedKey(part))
	case *value.List:
		return listChild(v.Items, part)
	}
	return nil, false
}

func listChild(items []any, part string) (any, bool) {
	var key any = part
	index, err := strconv.ParseInt(strings.TrimSpace(part), 10, 64)
	if err == nil {
		key = index
	}
	for _, item := range items {
		if m, ok := item.(*value.Map); ok {
			if child, ok := m.Lookup(key); ok {
				return child, true
			}
		}
	}
	if index < 0 {
		index += int64(len(items))
	}
	if err != nil || index < 0 || index >= int64(len(items)) {
		return nil, false
	}
	return items[index], true
}

var (
	intKey   = regexp.MustCompile(`^[-+]?(0x[0-9a-fA-F]+|0b[01]+|0[0-7]*|[1-9][0-9]*)$`)
	floatKey = regexp.MustCompile(`^([-+]?[0-9]+\.[0-9]*|\.[0-9]+)([eE][-+][0-9]+)?$`)
)

// TypedKey returns the key that [Child] tries when a map lacks the text part:
// the number, boolean, None or quoted text that part spells in YAML.
func TypedKey(part string) any {
	text := strings.Trim(part, " ")
	switch text {
	case "":
		return part
	case "true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON":
		return true
	case "false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF":
		return false
	case "None", "null", "Null", "NULL", "~":
		return nil
	}
	switch first, last := text[0], len(text)-1; {
	case first > '9':
	case first == '"' || first == '\'':
		if last > 0 && text[last] == first {
			return text[1:last]
		}
	case intKey.MatchString(text):
		base := 0
		if first == '0' && !strings.ContainsAny(text, "xb") {
			base = 10 // Salt reads 0644 as decimal.
		}
		if n, err := strconv.ParseInt(text, base, 64); err == nil {
			return n
		}
	case floatKey.MatchString(text):
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return f
		}
	}
	return text
}
