package edits

import (
	"cmp"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyre"
)

// lineEdit is what file.line does to a text.
type lineEdit struct {
	Content  module.Opt[string] `salt:"content" doc:"The line."`
	Match    string             `salt:"match" doc:"A pattern or fragment of the line to replace or delete; content by default."`
	Mode     string             `salt:"mode" doc:"ensure, replace, delete or insert."`
	Location string             `salt:"location" doc:"start or end, for insert."`
	Before   string             `salt:"before" doc:"A pattern or fragment of the one line that follows it."`
	After    string             `salt:"after" doc:"A pattern or fragment of the one line that it follows."`
	shown
	Backup bool `salt:"backup" default:"false" doc:"Keep a copy of the old file, with the time in its name."`
	Quiet  bool `salt:"quiet" default:"false" doc:"As an execution function, return False if there is no such file."`
	Indent bool `salt:"indent" default:"true" doc:"Indent the line as its neighbour is."`
}

func (e lineEdit) apply(text string) (string, error) {
	mode := strings.ToLower(e.Mode)
	edit := map[string]func([]string) ([]string, error){
		"delete": e.delete, "replace": e.replace, "insert": e.insert, "ensure": e.ensure,
	}[mode]
	switch {
	case mode == "":
		return "", module.Failf("Mode was not defined. How to process the file?")
	case edit == nil:
		return "", module.Failf(`Unknown mode: "%s"`, mode)
	case mode != "delete" && !e.Content.Set:
		return "", module.Failf("Content can only be empty if mode is ['delete']")
	}
	// A final break is followed by an empty line, so the last line never has one.
	lines := hostfile.Lines(text)
	if ending(text) != "" {
		lines = append(lines, "")
	}
	lines, err := edit(lines)
	if err != nil {
		return "", err
	}
	for i := 0; i < len(lines)-1; i++ {
		if ending(lines[i]) == "" {
			lines[i] = strings.TrimRight(lines[i], space) + cmp.Or(ending(at(lines, i-1)), ending(lines[i+1]), "\n")
		}
	}
	return strings.Join(lines, ""), nil
}

// at returns a line, or nothing for a number beyond either end.
func at(lines []string, i int) string {
	if i < 0 || i >= len(lines) {
		return ""
	}
	return lines[i]
}

func find(lines []string, pattern string) ([]int, error) {
	if pattern == "" {
		return nil, nil
	}
	return matching(lines, pattern, pyre.DotAll, true)
}

// like returns the content, indented as a neighbour is.
func (e lineEdit) like(neighbour string) string {
	if !e.Indent {
		return e.Content.Value
	}
	return indentOf(neighbour) + strings.TrimLeft(e.Content.Value, space)
}

func (e lineEdit) matches(lines []string) ([]int, error) {
	if e.Match == "" && e.Before == "" && e.After == "" {
		return find(lines, e.Content.Value)
	}
	return find(lines, e.Match)
}

// delete removes the first line that matches, and its exact copies.
func (e lineEdit) delete(lines []string) ([]string, error) {
	found, err := e.matches(lines)
	if len(found) == 0 {
		return lines, err
	}
	doomed := lines[found[0]]
	return slices.DeleteFunc(lines, func(line string) bool { return line == doomed }), nil
}

func (e lineEdit) replace(lines []string) ([]string, error) {
	found, err := e.matches(lines)
	if len(found) > 0 {
		lines[found[0]] = e.like(lines[found[0]])
	}
	return lines, err
}

// anchor returns the number of the one line that matches, or -1 if none does.
func anchor(lines []string, name, pattern string) (int, error) {
	found, err := find(lines, pattern)
	if len(found) > 1 {
		return -1, module.Failf(`Found more than expected occurrences in "%s" expression`, name)
	}
	if len(found) == 0 {
		return -1, err
	}
	return found[0], nil
}

func (e lineEdit) anchors(lines []string) (before, after int, err error) {
	if before, err = anchor(lines, "before", e.Before); err == nil {
		after, err = anchor(lines, "after", e.After)
	}
	return before, after, err
}

// put inserts the content at i, indented as line model is, unless line rival holds it already.
func (e lineEdit) put(lines []string, i, model, rival int) []string {
	line := e.like(at(lines, model))
	if rival >= 0 && rival < len(lines) {
		if held := chomp(lines[rival]); held == chomp(e.Content.Value) || held == chomp(line) {
			return lines
		}
	}
	return slices.Insert(lines, i, line)
}

func (e lineEdit) insert(lines []string) ([]string, error) {
	switch {
	case e.Location == "start":
		return slices.Insert(lines, 0, strings.TrimRight(e.Content.Value, space)+cmp.Or(ending(at(lines, 0)), "\n")), nil
	case e.Location == "end" && len(lines) == 0:
		return []string{e.Content.Value}, nil
	case e.Location == "end":
		return append(lines, e.like(lines[len(lines)-1])), nil
	case e.Location != "":
		return nil, module.Failf("The location must be start or end, not '%s'", e.Location)
	case e.Before == "" && e.After == "":
		return nil, module.Failf(`On insert either "location" or "before/after" conditions are required.`)
	}
	before, after, err := e.anchors(lines)
	switch {
	case err != nil:
		return nil, err
	case before >= 0:
		return e.put(lines, before, before, before-1), nil
	case after >= 0:
		return e.put(lines, after+1, after, after+1), nil
	}
	return nil, module.Failf("Neither before or after was found in file")
}

func (e lineEdit) ensure(lines []string) ([]string, error) {
	before, after, err := e.anchors(lines)
	switch {
	case err != nil:
		return nil, err
	case before >= 0 && after >= 0:
		return e.between(lines, after, before)
	case before >= 0:
		return e.put(lines, before, before-1, before-1), nil
	case after >= 0:
		return e.put(lines, after+1, after, after+1), nil
	}
	return nil, module.Failf("Wrong conditions? Unable to ensure line without knowing where to put it before and/or after.")
}

// between makes the content the only line between two others.
func (e lineEdit) between(lines []string, first, last int) ([]string, error) {
	switch {
	case slices.ContainsFunc(lines, func(line string) bool { return strings.TrimLeft(line, space) == e.Content.Value }):
		return lines, nil
	case last == first+1 || last == first+2:
		return slices.Replace(lines, first+1, last, e.like(lines[first])), nil
	}
	return nil, module.Failf(`Found more than one line between boundaries "before" and "after".`)
}
