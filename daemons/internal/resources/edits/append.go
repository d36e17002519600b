package edits

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// holdsLoosely reports whether a run of whole lines in text is the words of
// chunk, with any white space, or none, between them.
func holdsLoosely(text, chunk string) bool {
	const blank = " \t\r\f\v"
	words := strings.FieldsFunc(chunk, func(r rune) bool { return strings.ContainsRune(space, r) })
	for more := true; more; _, text, more = strings.Cut(text, "\n") {
		rest, ok := strings.TrimLeft(text, blank), true
		for i := 0; ok && i < len(words); i++ {
			if i > 0 {
				rest = strings.TrimLeft(rest, space)
			}
			rest, ok = strings.CutPrefix(rest, words[i])
		}
		if rest = strings.TrimLeft(rest, blank); ok && (rest == "" || rest[0] == '\n') {
			return true
		}
	}
	return false
}

// lacking returns the lines of the chunks that text does not hold.
func lacking(text string, chunks []string, holds func(text, chunk string) bool) []string {
	var lines []string
	for _, chunk := range chunks {
		if !holds(text, chunk) {
			lines = append(lines, bareLines(chunk)...)
		}
	}
	return lines
}

// spacedDiff is the diff of file.append, which has a blank line after each heading.
func spacedDiff(before, after string) string {
	lines := bareLines(diff(joinLines(bareLines(before)), joinLines(bareLines(after))))
	for i, line := range lines {
		if i < 2 || strings.HasPrefix(line, "@@") {
			lines[i] += "\n"
		}
	}
	return strings.Join(lines, "\n")
}

// addition is the arguments that file.append and file.prepend share.
type addition struct {
	fileName
	Text     any  `salt:"text" doc:"A text, or a list of texts that are each looked for."`
	MakeDirs bool `salt:"makedirs" default:"false" doc:"Make the folders above a missing file."`
	sourced
	shown
}

// plan plans an addition. add returns the new text and how many lines it has gained.
func (a addition) plan(ctx context.Context, c *state.Call, verb string, differ func(before, after string) string,
	add func(text string, chunks []string) (string, int),
) (state.Plan, error) {
	d, err := readNamed(a.Name, true)
	if err != nil {
		return state.Plan{}, err
	}
	chunks, err := a.chunks(ctx, c)
	if err != nil {
		return state.Plan{}, err
	}
	text, n := add(d.text, chunks)
	done := said("File "+a.Name+" is in correct state", nil)
	if n > 0 {
		done = said(fmt.Sprintf("%s %d lines", verb, n), value.NewMap("diff", "<show_changes=False>"))
		if a.ShowChanges {
			done.Changes.Set("diff", differ(d.text, text))
		}
	}
	switch {
	case !d.exists && d.refusal != nil:
		return state.Plan{}, d.refusal
	case !d.exists:
		return a.planNew(d, text, done)
	case n == 0:
		return state.Done(done.Comment)
	}
	return d.plan(text, "", said("File "+a.Name+" is set to be updated", done.Changes), done)
}

func (a addition) chunks(ctx context.Context, c *state.Call) ([]string, error) {
	chunks, err := a.fetch(ctx, c)
	switch {
	case err != nil || chunks != nil:
		return chunks, err
	case a.Text == nil:
		return nil, module.Failf("There is no text to add: give text, source or sources")
	}
	return texts(a.Text), nil
}

func (a addition) planNew(d *document, text string, done state.Result) (state.Plan, error) {
	return state.Change("File "+a.Name+" is set to be created", value.NewMap("new", a.Name), func(ctx context.Context) (state.Result, error) {
		dir := filepath.Dir(d.path)
		if a.MakeDirs {
			if err := hostfile.MakeDirs(ctx, dir, hostfile.Same); err != nil {
				return state.Result{}, err
			}
		} else if _, err := os.Stat(dir); err != nil {
			return state.Result{}, notFound(a.Name)
		}
		return d.commit(ctx, text, "", done)
	})
}

func planAppend(ctx context.Context, c *state.Call, a struct {
	addition
	IgnoreWhitespace bool `salt:"ignore_whitespace" default:"true" doc:"Take lines that differ only in white space for the text."`
}) (state.Plan, error) {
	holds := strings.Contains
	if a.IgnoreWhitespace {
		holds = holdsLoosely
	}
	return a.plan(ctx, c, "Appended", spacedDiff, func(text string, chunks []string) (string, int) {
		lines := lacking(text, chunks, holds)
		return terminated(text, "\n") + joinLines(lines), len(lines)
	})
}

func planPrepend(ctx context.Context, c *state.Call, a struct {
	addition
	Header bool `salt:"header" doc:"Look for the text only at the very start."`
}) (state.Plan, error) {
	return a.plan(ctx, c, "Prepended", diff, func(text string, chunks []string) (string, int) {
		lines := lacking(text, chunks, func(text, chunk string) bool { return !a.Header && holdsLoosely(text, chunk) })
		if a.Header {
			if held := bareLines(text); slices.Equal(lines, held[:min(len(held), len(lines))]) {
				return text, 0
			}
		}
		return joinLines(lines) + text, len(lines)
	})
}

type linesArgs struct {
	filePath
	Lines []any `salt:"lines,varargs"`
	Args  any   `salt:"args" doc:"The lines, in place of the further arguments; for those that hold an equals sign."`
}

func (a linesArgs) lines() []string {
	if a.Args != nil {
		return texts(a.Args)
	}
	return texts(value.Tuple(a.Lines))
}

// fileAppend writes in place, since the file may be a log: large, and held open by others.
func fileAppend(_ context.Context, _ *modules.Env, a linesArgs) (string, error) {
	f, err := hostfile.OpenChecked(hostfile.ExpandHome(a.Path), os.O_RDWR|os.O_APPEND)
	if err != nil {
		return "", err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	lines := a.lines()
	text, last := joinLines(lines), make([]byte, 1)
	if n, _ := f.ReadAt(last, info.Size()-1); n == 1 && last[0] != '\n' {
		text = "\n" + text
	}
	_, err = f.WriteString(text)
	return fmt.Sprintf(`Wrote %d lines to "%s"`, len(lines), a.Path), errors.Join(err, f.Close())
}

func filePrepend(ctx context.Context, _ *modules.Env, a linesArgs) (string, error) {
	d, err := read(a.Path)
	if err != nil {
		return "", err
	}
	lines := a.lines()
	return fmt.Sprintf(`Prepended %d lines to "%s"`, len(lines), a.Path), d.save(ctx, joinLines(lines)+d.text, "")
}
