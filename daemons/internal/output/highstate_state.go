package output

import (
	"strings"

	"github.com/brine/brine/framing/value"
)

// The parts of a state's tag, module_|-id_|-name_|-function.
const (
	tagModule = iota
	tagID
	tagName
	tagFunction
	tagParts
)

// state is one state's result.
type state struct {
	*value.Map
	tag []string
}

// field returns a field as text, or "" if it is missing.
func (s state) field(key string) string {
	if v, ok := s.Lookup(key); ok {
		return value.Str(v)
	}
	return ""
}

func (s state) timed(opts Options) bool { return !opts.State.NoProfile && s.Has("start_time") }

func (s state) warnings() string {
	if text, ok := s.Get("warnings").(string); ok {
		return text
	}
	return strings.Join(s.Strings("warnings"), "\n")
}

func (s state) full(c color, changes string, opts Options) []string {
	lines := []string{opts.paint(c, "----------")}
	row := func(label, text string) { lines = append(lines, "    "+opts.show(c, padLeft(label, 8)+": "+text)) }
	row("ID", s.tag[tagID])
	row("Function", s.tag[tagModule]+"."+s.tag[tagFunction])
	if s.tag[tagName] != s.tag[tagID] {
		row("Name", s.tag[tagName])
	}
	row("Result", s.field("result"))
	row("Comment", s.comment())
	if s.timed(opts) {
		duration := s.field("duration")
		if duration != "" {
			duration += " ms"
		}
		row("Started", s.field("start_time"))
		row("Duration", duration)
	}
	lines = append(lines, opts.paint(c, "     Changes:   "+changes))
	if s.Has("warnings") {
		wrapped := strings.Join(wrap(s.warnings(), pageWidth-detailIndent), "\n"+spaces(detailIndent))
		lines = append(lines, "   "+opts.show(lightRed, " Warnings: "+strings.TrimLeftFunc(wrapped, isSpace)))
	}
	return lines
}

func (s state) comment() string {
	parts := []string{strings.ReplaceAll(strings.TrimFunc(s.field("comment"), isSpace), "\n", "\n"+spaces(detailIndent))}
	switch data := s.Get("data").(type) {
	case *value.List:
		parts = append(parts, strs(data.Items)...)
	case *value.Map:
		for key, val := range data.All() {
			parts = append(parts, "\n\t\t"+value.Str(key)+": "+value.Str(val))
		}
		return strings.Join(parts, "")
	default:
		if s.Has("data") {
			parts = append(parts, value.Str(data))
		}
	}
	return strings.Join(parts, " ")
}

func (s state) terse(c color, opts Options) string {
	verdict := "Clean"
	switch result := s.Get("result"); {
	case result == false:
		verdict = "Failed"
	case result == nil:
		verdict = "Differs"
	case s.Bool("changes"):
		verdict = "Changed"
	}
	module, function, name := s.tag[tagModule], s.tag[len(s.tag)-1], s.tag[tagName]
	var warnings, line string
	if s.Has("warnings") {
		warnings = opts.show(lightRed, "Warnings:\n"+s.warnings())
	}
	if !opts.State.Tabular {
		line = " Name: " + name + " - Function: " + module + "." + function + " - Result: " + verdict
		if s.timed(opts) {
			line += " - Started: " + s.field("start_time") + " - Duration: " + s.field("duration") + " ms"
		}
		return warnings + " " + opts.show(c, line)
	}
	if warnings != "" {
		warnings += "\n"
	}
	if s.timed(opts) {
		line = s.field("start_time") + " [" + padLeft(s.field("duration"), 7) + " ms] "
	}
	line += padLeft(module, 10) + "." + padRight(function, 10) + " " + padRight(verdict, 7) + "   Name: " + name
	return warnings + opts.show(c, line)
}
