package edits

import (
	"errors"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

const space = " \t\n\r\f\v"

// ending returns the line break at the end of a line, if it has one.
func ending(line string) string {
	for _, eol := range []string{"\r\n", "\n", "\r"} {
		if strings.HasSuffix(line, eol) {
			return eol
		}
	}
	return ""
}

func chomp(line string) string { return strings.TrimRight(line, "\r\n") }

// terminated returns text such that another line can follow it.
func terminated(text, eol string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + eol
}

// bareLines splits text into lines without their breaks.
func bareLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSuffix(line, ending(line)))
	}
	return lines
}

// joinLines puts a newline after each line.
func joinLines(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

// oneLine refuses text that would spill into the next line of a file.
func oneLine(what, text string) error {
	if strings.ContainsAny(text, "\r\n") {
		return module.Invalidf("%s cannot hold a line break", what)
	}
	return nil
}

// regexFlags are the flags of Python's re, as a number, a name or a list of names.
type regexFlags pyre.Flags

// Coerce implements module.Coercer.
func (f *regexFlags) Coerce(v any) error {
	*f = 0
	if n, ok := v.(int64); ok || v == nil {
		*f = regexFlags(n)
		return nil
	}
	for _, name := range texts(v) {
		flag, err := pyre.ParseFlag(name)
		if err != nil {
			return errors.New("holds an " + err.Error())
		}
		*f |= regexFlags(flag)
	}
	return nil
}

// compile compiles a pattern for a whole file. Salt matches those as bytes, so
// classes such as \w are ASCII.
func (f regexFlags) compile(pattern string) (*pyre.Regexp, error) {
	flags := pyre.Flags(f)
	if flags&pyre.Unicode == 0 {
		flags |= pyre.ASCII
	}
	return pyre.Compile(pattern, flags)
}

const multiline = regexFlags(pyre.Multiline)

// search reports whether a pattern matches anywhere in a file's text.
func (f regexFlags) search(pattern, text string) (bool, error) {
	re, err := f.compile(pattern)
	if err != nil {
		return false, err
	}
	m, err := re.Search(text)
	return m != nil, err
}

// matching returns the numbers of the lines that hold a pattern.
func matching(lines []string, pattern string, flags pyre.Flags, orLiteral bool) ([]int, error) {
	re, err := pyre.Compile(pattern, flags)
	if err != nil {
		return nil, err
	}
	var found []int
	for i, line := range lines {
		m, err := re.Search(line)
		if err != nil {
			return nil, err
		}
		if m != nil || orLiteral && strings.Contains(line, pattern) {
			found = append(found, i)
		}
	}
	return found, nil
}

// items returns the items of a list, or else v as the only one.
func items(v any) []any {
	if list, ok := value.Items(v); ok || v == nil {
		return list
	}
	return []any{v}
}

// texts is items, each as Python prints it.
func texts(v any) []string {
	var list []string
	for _, item := range items(v) {
		if b, ok := item.([]byte); ok {
			item = string(b)
		}
		list = append(list, value.Str(item))
	}
	return list
}
