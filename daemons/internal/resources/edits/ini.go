package edits

import (
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// ini is a parsed INI file. A key or a section may occur more than once, and
// each occurrence is kept until that key is set or removed.
type ini struct {
	separator string        // without spaces around it; empty for white space
	sections  []*iniSection // the first has no name, and holds what precedes any heading
}

type iniSection struct {
	name  string
	lines []iniLine
}

// An iniLine is an option or, if it has no key, a line that is kept as it is.
type iniLine struct{ key, text string }

func parseINI(text, separator string) *ini {
	section := &iniSection{}
	f := &ini{separator: strings.TrimSpace(separator), sections: []*iniSection{section}}
	depth := 0 // of the latest option; a deeper line continues its value
	for _, line := range bareLines(text) {
		bare, last := strings.TrimSpace(line), len(section.lines)-1
		indent := len(strings.ReplaceAll(indentOf(line), "\t", "    "))
		key, held, isOption := f.split(line)
		switch {
		case len(bare) > 2 && bare[0] == '[' && bare[len(bare)-1] == ']':
			section = &iniSection{name: bare[1 : len(bare)-1]}
			f.sections = append(f.sections, section)
		case bare == "" || bare[0] == '#' || bare[0] == ';':
			section.lines = append(section.lines, iniLine{text: line})
		case indent > depth && last >= 0 && section.lines[last].key != "":
			section.lines[last].text += "\n" + line
		case isOption:
			section.lines, depth = append(section.lines, iniLine{key, held}), indent
		default:
			section.lines = append(section.lines, iniLine{text: line})
		}
	}
	for _, s := range f.sections {
		s.trim()
	}
	return f
}

func (f *ini) split(line string) (key, held string, ok bool) {
	line = strings.TrimLeft(line, space)
	i := strings.Index(line, f.separator)
	if f.separator == "" {
		i = strings.IndexAny(line, " \t")
	}
	if i <= 0 {
		return "", "", false
	}
	return strings.TrimRight(line[:i], space), strings.TrimLeft(line[i+len(f.separator):], space), true
}

// trim drops the blank lines at either end.
func (s *iniSection) trim() {
	blank := func(l iniLine) bool { return l.key == "" && strings.TrimSpace(l.text) == "" }
	for len(s.lines) > 0 && blank(s.lines[0]) {
		s.lines = s.lines[1:]
	}
	for len(s.lines) > 0 && blank(s.lines[len(s.lines)-1]) {
		s.lines = s.lines[:len(s.lines)-1]
	}
}

func (f *ini) format(noSpaces bool) string {
	between := f.separator
	if between == "" {
		between = " "
	} else if !noSpaces {
		between = " " + between + " "
	}
	var b strings.Builder
	for _, s := range f.sections {
		if s.name != "" {
			b.WriteString("\n[" + s.name + "]\n")
		}
		for _, l := range s.lines {
			if l.key != "" {
				b.WriteString(l.key + between)
			}
			b.WriteString(l.text + "\n")
		}
	}
	return strings.TrimPrefix(b.String(), "\n")
}

func (f *ini) named(name string) []*iniSection {
	return slices.DeleteFunc(slices.Clone(f.sections), func(s *iniSection) bool { return s.name != name })
}

func (f *ini) has(section string) bool { return len(f.named(section)) > 0 }

// options returns the last value of each key in a section.
func (f *ini) options(section string) *value.Map {
	m := value.NewMap()
	for _, s := range f.named(section) {
		for _, l := range s.lines {
			if l.key != "" {
				m.Set(l.key, l.text)
			}
		}
	}
	return m
}

// all returns the options before any heading, and then each section's.
func (f *ini) all() *value.Map {
	m := f.options("")
	for _, s := range f.sections[1:] {
		m.Set(s.name, f.options(s.name))
	}
	return m
}

// removeOption returns the value that the option had, or nil.
func (f *ini) removeOption(section, key string) any {
	old := f.options(section).Get(key)
	if old != nil {
		for _, s := range f.named(section) {
			s.lines = slices.DeleteFunc(s.lines, func(l iniLine) bool { return l.key == key })
		}
	}
	return old
}

// removeSection returns the options that the section had, or nil if there is none.
func (f *ini) removeSection(name string) *value.Map {
	if name == "" || !f.has(name) {
		return nil
	}
	old := f.options(name)
	f.sections = slices.DeleteFunc(f.sections, func(s *iniSection) bool { return s.name == name })
	return old
}

func beforeAfter(before, after any) *value.Map { return value.NewMap("before", before, "after", after) }

// update sets options, and sections of options, and returns what changed.
func (f *ini) update(wanted *value.Map) (*value.Map, error) {
	changes := value.NewMap()
	for key, v := range wanted.All() {
		var change *value.Map
		var err error
		if body, ok := v.(*value.Map); ok {
			change, err = f.setSection(value.Str(key), body)
		} else {
			change, err = f.setOption("", value.Str(key), v)
		}
		if err != nil {
			return nil, err
		}
		if change.Len() > 0 {
			changes.Set(key, change)
		}
	}
	return changes, nil
}

func (f *ini) setSection(name string, body *value.Map) (*value.Map, error) {
	if err := oneLine("A section's name", name); err != nil {
		return nil, err
	}
	isNew := !f.has(name)
	if isNew {
		f.sections = append(f.sections, &iniSection{name: name})
	}
	changes := value.NewMap()
	for key, v := range body.All() {
		change, err := f.setOption(name, value.Str(key), v)
		if err != nil {
			return nil, err
		}
		if change != nil {
			changes.Set(key, change)
		}
	}
	if isNew {
		return beforeAfter(nil, f.options(name)), nil
	}
	return changes, nil
}

// setOption returns nil if the option has that value already.
func (f *ini) setOption(section, key string, v any) (*value.Map, error) {
	if _, nested := v.(*value.Map); nested {
		return nil, module.Invalidf("The option %s is a dictionary, but sections do not nest", value.Repr(key))
	}
	option := iniLine{key, strings.Trim(strings.TrimLeft(value.Str(v), " \t"), "\n")}
	if strings.HasPrefix(value.Str(v), "\n") {
		option.text = "\n" + option.text
	}
	if err := f.check(option); err != nil {
		return nil, err
	}
	old := f.options(section).Get(key)
	if old == option.text {
		return nil, nil
	}
	s, i := f.placeOf(section, key, old != nil)
	f.removeOption(section, key)
	s.lines = slices.Insert(s.lines, i, option)
	return beforeAfter(old, option.text), nil
}

// check refuses an option that would be read back as something else.
func (f *ini) check(option iniLine) error {
	probe := ini{f.separator, []*iniSection{{lines: []iniLine{option}}}}
	back := parseINI(probe.format(false), f.separator)
	if len(back.sections) != 1 || !slices.Equal(back.sections[0].lines, []iniLine{option}) {
		return module.Invalidf("The option %s would not be read back as it was given: "+
			"a key cannot hold the separator or begin a comment, and a value's further lines must be indented", value.Repr(option.key))
	}
	return nil
}

// placeOf returns where an option belongs: where it first is, or else in place
// of a line that has it commented out, which is dropped, or else at the end.
func (f *ini) placeOf(section, key string, present bool) (*iniSection, int) {
	sections := f.named(section)
	for _, s := range sections {
		for i, l := range s.lines {
			if l.key == key {
				return s, i
			}
			if present || l.key != "" || !strings.HasPrefix(l.text, "#") {
				continue
			}
			if commented, _, _ := f.split(strings.TrimLeft(l.text, "#")); commented == key {
				s.lines = slices.Delete(s.lines, i, i+1)
				return s, i
			}
		}
	}
	return sections[0], len(sections[0].lines)
}
