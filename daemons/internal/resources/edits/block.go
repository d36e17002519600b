package edits

import (
	"context"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
)

// block is what file.blockreplace does to a text.
type block struct {
	Start   string `salt:"marker_start" default:"#-- start managed zone --" doc:"Text in the line that opens the block."`
	End     string `salt:"marker_end" default:"#-- end managed zone --" doc:"Text in the line that closes it."`
	Content string `salt:"content" default:"" doc:"What belongs between the markers."`
	placed
	backedUp
	shown
	BeforeMatch string `salt:"insert_before_match" doc:"Add a missing block before the first line with this pattern."`
	AfterMatch  string `salt:"insert_after_match" doc:"Add a missing block after the first line with this pattern."`
}

func (b block) check() error {
	places := slices.DeleteFunc([]bool{b.Append, b.Prepend, b.BeforeMatch != "", b.AfterMatch != ""}, func(given bool) bool { return !given })
	if len(places) > 1 {
		return module.Invalidf("Only one of append_if_not_found, prepend_if_not_found, insert_before_match, and insert_after_match is permitted")
	}
	for _, marker := range []string{b.Start, b.End} {
		if chomp(marker) != "" && strings.Contains(b.Content, marker) {
			return module.Invalidf("The content holds the marker '%s', so the block could not be found again", marker)
		}
	}
	return nil
}

// apply fills every marked block, with the line break of the text's first line.
// newline says whether to add a break after the content; if None, only if it has none.
func (b block) apply(text string, newline module.Opt[bool]) (string, error) {
	if err := b.check(); err != nil {
		return "", err
	}
	lines, eol := hostfile.Lines(text), "\n"
	if ending(at(lines, 0)) == "\r\n" {
		eol = "\r\n"
	}
	body := strings.NewReplacer("\r\n", eol, "\n", eol).Replace(b.Content)
	if newline.Or(!strings.HasSuffix(body, "\n")) {
		body += eol
	}
	var out strings.Builder
	inside, found := false, false
	for _, line := range lines {
		if opens := strings.Contains(line, b.Start); opens || !inside {
			inside = opens
			out.WriteString(line)
		} else if i := strings.Index(line, b.End); i >= 0 {
			inside, found = false, true
			out.WriteString(body + chomp(line[i:]) + eol)
		}
	}
	switch {
	case inside:
		return "", module.Failf("Unterminated marked block. End of file reached before marker_end.")
	case found:
		return out.String(), nil
	}
	i, err := b.place(lines)
	if err != nil {
		return "", err
	}
	return terminated(strings.Join(lines[:i], ""), eol) + b.Start + eol + body + chomp(b.End) + eol + strings.Join(lines[i:], ""), nil
}

// place returns how many lines come before a new block.
func (b block) place(lines []string) (int, error) {
	switch pattern := b.BeforeMatch + b.AfterMatch; {
	case b.Prepend:
		return 0, nil
	case b.Append:
		return len(lines), nil
	case pattern != "":
		found, err := matching(lines, pattern, 0, false)
		switch {
		case err != nil:
			return 0, err
		case found != nil && b.AfterMatch != "":
			return found[0] + 1, nil
		case found != nil:
			return found[0], nil
		}
	}
	return 0, module.Failf("Cannot edit marked block. Markers were not found in file.")
}

func planBlock(ctx context.Context, c *state.Call, a struct {
	fileName
	block
	sourced
	Newline module.Opt[bool] `salt:"append_newline" doc:"Add a line break after the content; by default only if it has none."`
}) (state.Plan, error) {
	d, err := readNamed(a.Name, false)
	if err != nil {
		return state.Plan{}, err
	}
	fetched, err := a.fetch(ctx, c)
	if err != nil {
		return state.Plan{}, err
	}
	for _, line := range accumulatedFor(c, a.Name) {
		if a.Content != "" {
			a.Content += "\n"
		}
		a.Content += line
	}
	a.Content += strings.Join(fetched, "")
	text, err := a.apply(d.text, a.Newline)
	if err != nil {
		return state.Plan{}, module.Failf("Encountered error managing block: %w", err)
	}
	return d.planDiff(text, a.Backup, a.ShowChanges, "Changes would be made")
}

func fileBlockreplace(ctx context.Context, _ *modules.Env, a struct {
	filePath
	block
	dryRun
	Newline module.Opt[bool] `salt:"append_newline" default:"false" doc:"Add a line break after the content; if None, only if it has none."`
}) (any, error) {
	d, err := readExisting(a.Path)
	if err != nil {
		return nil, err
	}
	text, err := a.apply(d.text, a.Newline)
	if err != nil {
		return nil, err
	}
	return d.finish(ctx, text, a.Backup, a.ShowChanges, a.DryRun)
}
