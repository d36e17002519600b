package packages

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/framing/value"
)

// source is an entry of apt's sources: a line, or a deb822 stanza, which may
// have several types, URIs and suites.
type source struct {
	types, uris, suites, comps []string
	options                    []pair // as a line spells them: arch=amd64,i386
	disabled                   bool
	comment                    string // after a line's #, or a stanza's comment lines

	file string
	text string // as it is in the file; empty once changed
}

func isStanzaFile(path string) bool { return strings.HasSuffix(path, ".sources") }

func (s *source) valid() bool { return len(s.types) > 0 && len(s.uris) > 0 && len(s.suites) > 0 }

// edit returns a copy to change.
func (s *source) edit() *source {
	changed := *s
	changed.options, changed.text = slices.Clone(s.options), ""
	return &changed
}

func (s *source) option(name string) string {
	for _, o := range s.options {
		if o.name == name {
			return o.value
		}
	}
	return ""
}

// setOption removes the option if text is empty.
func (s *source) setOption(name, text string) {
	switch i := slices.IndexFunc(s.options, func(o pair) bool { return o.name == name }); {
	case i >= 0 && text == "":
		s.options = slices.Delete(s.options, i, i+1)
	case i >= 0:
		s.options[i].value = text
	case text != "":
		s.options = append(s.options, pair{name, text})
	}
}

func splitList(text string) []string {
	return strings.Fields(strings.ReplaceAll(text, ",", " "))
}

func (s *source) architectures() []string { return splitList(s.option("arch")) }

// parseLine reads the one-line format. What is no entry gives an invalid source.
func parseLine(text string) *source {
	s := &source{text: text}
	line := strings.TrimSpace(text)
	line, s.disabled = strings.CutPrefix(line, "#")
	line, s.comment, _ = strings.Cut(line, "#")
	kind, rest := span(strings.TrimSpace(line), func(r rune) bool { return r != ' ' && r != '\t' })
	if options, ok := strings.CutPrefix(strings.TrimSpace(rest), "["); ok {
		options, rest, _ = strings.Cut(options, "]")
		for option := range strings.FieldsSeq(options) {
			name, val, _ := strings.Cut(option, "=")
			s.options = append(s.options, pair{name, val})
		}
	}
	label := 0 // a cdrom's may have spaces
	if rest = strings.TrimSpace(rest); strings.HasPrefix(rest, "cdrom:[") {
		label = strings.IndexByte(rest, ']') + 1
	}
	if f := strings.Fields(rest[label:]); len(f) >= 2 && (kind == "deb" || kind == "deb-src") && strings.Contains(rest[:label]+f[0], ":") {
		s.types, s.uris, s.suites, s.comps = []string{kind}, []string{rest[:label] + f[0]}, f[1:2], f[2:]
	}
	return s
}

func (s *source) line(kind, uri, suite string) string {
	words := []string{kind}
	if s.disabled {
		words = []string{"#", kind}
	}
	var options []string
	for _, o := range s.options {
		if isWord(o.value) && !strings.HasPrefix(o.name, "X-") { // unlike a key inside a stanza
			options = append(options, o.name+"="+o.value)
		}
	}
	if len(options) > 0 {
		words = append(words, "["+strings.Join(options, " ")+"]")
	}
	words = slices.Concat(words, []string{uri, suite}, s.comps)
	if s.comment != "" && !isStanzaFile(s.file) {
		words = append(words, "#"+s.comment)
	}
	return strings.Join(words, " ")
}

// fieldNames pairs the options of a line with the fields of a stanza. The first three are lists.
func fieldNames() []pair {
	return []pair{{"arch", "Architectures"}, {"lang", "Languages"}, {"target", "Targets"}, {"trusted", "Trusted"}, {"signed-by", "Signed-By"}}
}

func parseStanza(text string) *source {
	s := &source{text: text}
	var fields []pair
	for _, line := range lines(text) {
		switch name, val, _ := strings.Cut(line, ":"); {
		case line[0] == '#':
			s.comment += line + "\n"
		case strings.TrimSpace(line) == "":
		case (line[0] == ' ' || line[0] == '\t') && len(fields) > 0:
			fields[len(fields)-1].value += "\n" + line
		default:
			fields = append(fields, pair{name, strings.TrimSpace(val)})
		}
	}
	lists := map[string]*[]string{"types": &s.types, "uris": &s.uris, "suites": &s.suites, "components": &s.comps}
	for _, f := range fields {
		switch i := slices.IndexFunc(fieldNames(), func(n pair) bool { return strings.EqualFold(n.value, f.name) }); {
		case lists[strings.ToLower(f.name)] != nil:
			*lists[strings.ToLower(f.name)] = strings.Fields(f.value)
		case strings.EqualFold(f.name, "Enabled"):
			s.disabled = !isYes(f.value)
		case i >= 3:
			s.options = append(s.options, pair{fieldNames()[i].name, f.value})
		case i >= 0:
			s.options = append(s.options, pair{fieldNames()[i].name, strings.Join(strings.Fields(f.value), ",")})
		default:
			s.options = append(s.options, f)
		}
	}
	return s
}

func isYes(text string) bool {
	return slices.Contains([]string{"yes", "true", "with", "on", "enable", "1"}, strings.ToLower(text))
}

func (s *source) stanza() string {
	text := s.comment
	field := func(name string, words ...string) {
		if val := strings.Join(words, " "); val != "" {
			text += name + ":" + either(val[0] == '\n', "", " ") + val + "\n"
		}
	}
	field("Types", s.types...)
	field("URIs", s.uris...)
	field("Suites", s.suites...)
	field("Components", s.comps...)
	field("Enabled", either(s.disabled, "no", ""))
	for _, o := range s.options {
		switch i := slices.IndexFunc(fieldNames(), func(n pair) bool { return n.name == o.name }); {
		case i >= 3:
			field(fieldNames()[i].value, o.value)
		case i >= 0:
			field(fieldNames()[i].value, splitList(o.value)...)
		default:
			field(o.name, o.value)
		}
	}
	return text
}

// describe is Salt's dictionary for one type, URI and suite of the source.
func (s *source) describe(kind, uri, suite string) *value.Map {
	line := s.line(kind, uri, suite)
	if s.text != "" && !isStanzaFile(s.file) {
		line = strings.TrimSpace(s.text)
	}
	return value.NewMap("file", s.file, "comps", s.comps, "disabled", s.disabled, "enabled", !s.disabled, "dist", suite, "suites", s.suites,
		"type", kind, "types", s.types, "uri", uri, "uris", s.uris, "line", line, "architectures", s.architectures(), "signedby", s.option("signed-by"))
}

// sourceList is all of apt's sources, with the text between them. Saving writes
// only the files that changed, and in them leaves other entries as they were.
type sourceList struct {
	entries []*source
	changed []string
}

func (h host) readSources() (*sourceList, error) {
	l := &sourceList{}
	parts, _ := filepath.Glob(h.path("etc/apt/sources.list.d/*"))
	for _, path := range append([]string{h.path("etc/apt/sources.list")}, parts...) {
		if isStanzaFile(path) || strings.HasSuffix(path, ".list") {
			if err := l.read(path); err != nil {
				return nil, err
			}
		}
	}
	return l, nil
}

// read adds a file, unless it is missing or has been read.
func (l *sourceList) read(path string) error {
	if slices.ContainsFunc(l.entries, func(s *source) bool { return s.file == path }) {
		return nil
	}
	content, err := hostfile.Read(path, hostfile.MaxText)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	texts, parse := hostfile.Lines(string(content)), parseLine
	if isStanzaFile(path) {
		texts, parse = paragraphs(texts), parseStanza
	}
	for _, text := range texts {
		s := parse(text)
		s.file = path
		l.entries = append(l.entries, s)
	}
	return err
}

// paragraphs joins the lines between blank ones, and drops those.
func paragraphs(lines []string) []string {
	texts := []string{""}
	for _, line := range lines {
		if strings.TrimSpace(line) == "" {
			texts = append(texts, "")
		} else {
			texts[len(texts)-1] += line
		}
	}
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

func (l *sourceList) touch(path string) {
	if !slices.Contains(l.changed, path) {
		l.changed = append(l.changed, path)
	}
}

// replace puts others in the place of old, or at the end if old is nil.
func (l *sourceList) replace(old *source, others ...*source) {
	for _, s := range others {
		l.touch(s.file)
	}
	if i := slices.Index(l.entries, old); i >= 0 {
		l.touch(old.file)
		l.entries = slices.Replace(l.entries, i, i+1, others...)
	} else {
		l.entries = append(l.entries, others...)
	}
}

func (l *sourceList) content(path string) string {
	var texts []string
	for _, s := range l.entries {
		switch {
		case s.file != path:
		case s.text != "":
			texts = append(texts, strings.TrimSuffix(s.text, "\n")+"\n")
		case isStanzaFile(path):
			texts = append(texts, s.stanza())
		default:
			texts = append(texts, s.line(s.types[0], s.uris[0], s.suites[0])+"\n")
		}
	}
	return strings.Join(texts, either(isStanzaFile(path), "\n", ""))
}

// emptied reports whether a part of the list is left without entries, and so goes.
func (l *sourceList) emptied(path string) bool {
	return filepath.Base(filepath.Dir(path)) == "sources.list.d" &&
		!slices.ContainsFunc(l.entries, func(s *source) bool { return s.file == path && s.valid() })
}

func (l *sourceList) save(ctx context.Context) error {
	for _, path := range l.changed {
		var err error
		if l.emptied(path) {
			err = os.Remove(path)
		} else {
			err = hostfile.Write(ctx, path, hostfile.Same, []byte(l.content(path)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
