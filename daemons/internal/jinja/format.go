package jinja

import (
	"strconv"
	"strings"
)

// formatter is one call of str.format.
type formatter struct {
	*State
	args   Args
	next   int // the argument that {} takes
	manual bool
}

func (f *formatter) expand(format string, depth int) string {
	if depth > 2 {
		f.Failf("Max string recursion exceeded")
	}
	return f.capture(func() {
		for {
			i := strings.IndexAny(format, "{}")
			if f.Tick(); i < 0 {
				f.write(format)
				return
			}
			f.write(format[:i])
			brace, rest := format[i:i+1], format[i+1:]
			if strings.HasPrefix(rest, brace) {
				f.write(brace)
				format = rest[1:]
				continue
			}
			end := closingBrace(rest)
			if brace == "}" || end < 0 {
				f.Failf("Single '%s' encountered in format string", brace)
			}
			f.write(f.field(rest[:end], depth))
			format = rest[end+1:]
		}
	})
}

func closingBrace(text string) int {
	open := 1
	for i := range len(text) {
		switch text[i] {
		case '{':
			open++
		case '}':
			if open--; open == 0 {
				return i
			}
		}
	}
	return -1
}

func (f *formatter) field(text string, depth int) string {
	name, text := cutBefore(text, ".[!:")
	v := f.argument(name)
	for text != "" && text[0] != '!' && text[0] != ':' {
		if text[0] == '.' {
			name, text = cutBefore(text[1:], ".[!:")
			v = f.attr(v, name)
			continue
		}
		key, rest, closed := strings.Cut(text[1:], "]")
		if text[0] != '[' || !closed {
			f.Failf("Missing ']' in format string")
		}
		if n, err := strconv.ParseUint(key, 10, 63); err == nil {
			v = f.item(v, int64(n))
		} else {
			v = f.item(v, key)
		}
		text = rest
	}
	how, layout, _ := strings.Cut(text, ":")
	if how != "" {
		v = f.convert(v, how[1:])
	}
	if layout != "" {
		layout = f.expand(layout, depth+1)
	}
	return f.formatValue(v, layout)
}

func cutBefore(text, chars string) (before, rest string) {
	if i := strings.IndexAny(text, chars); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

func (f *formatter) argument(name string) any {
	i, err := strconv.Atoi(name)
	switch {
	case name == "":
		i = f.next
		f.next++
	case err == nil && name[0] >= '0':
		f.manual = true
	default:
		v, ok := f.args.Named.Lookup(name)
		if !ok {
			f.Failf("KeyError: %s", f.Repr(name))
		}
		return v
	}
	if f.manual && f.next > 0 {
		f.Failf("cannot switch between automatic and manual field numbering")
	}
	if i >= len(f.args.Pos) {
		f.Failf("Replacement index %d out of range for positional args tuple", i)
	}
	return f.args.Pos[i]
}
