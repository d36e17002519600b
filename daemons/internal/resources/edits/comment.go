package edits

import (
	"context"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// commenting says which lines gain or lose a comment mark.
type commenting struct {
	Regex string `salt:"regex,required" doc:"A Python regular expression for the start of the line, without the mark."`
	Char  string `salt:"char" default:"#" doc:"The comment mark."`
	backedUp
}

// parts splits Regex into its inline flags, which must stay first in any
// pattern made from it, and the rest without a leading ^.
func (c commenting) parts() (flags, body string) {
	body = c.Regex
	if head, rest, ok := strings.Cut(body, ")"); ok && strings.HasPrefix(head, "(?") && strings.Trim(head[2:], "aimsx") == "" {
		flags, body = head+")", rest
	}
	return flags, strings.TrimLeft(body, "^")
}

// apply returns the new text, and a diff of just the lines that changed.
func (c commenting) apply(text string, mark bool) (edited, changed string, err error) {
	flags, body := c.parts()
	pattern := flags + body
	if !mark {
		pattern = flags + pyre.Escape(c.Char) + `\s*(?:` + body + ")"
	}
	re, err := pyre.Compile(pattern, 0)
	if err != nil {
		return "", "", err
	}
	var before, after strings.Builder
	lines := hostfile.Lines(text)
	for i, line := range lines {
		m, err := re.Match(line)
		switch {
		case err != nil:
			return "", "", err
		case m == nil:
			continue
		case mark:
			lines[i] = c.Char + line
		default:
			lines[i] = strings.TrimLeft(line, c.Char)
		}
		before.WriteString(line)
		after.WriteString(lines[i])
	}
	return strings.Join(lines, ""), diff(before.String(), after.String()), nil
}

// A toggle is file.comment or file.uncomment as a state.
type toggle struct {
	mark           bool
	todo, finished string // patterns for a line before and after the change
	settled        string // the comment if there is nothing to do
	done, failed   string
	absent         func() (state.Plan, error) // the plan if neither pattern is found
}

func (t toggle) plan(name string, c commenting) (state.Plan, error) {
	d, err := readNamed(name, false)
	if err != nil {
		return state.Plan{}, err
	}
	todo, err := multiline.search(t.todo, d.text)
	if err != nil {
		return state.Plan{}, err
	}
	text := d.text
	if todo {
		if text, _, err = c.apply(text, t.mark); err != nil {
			return state.Plan{}, err
		}
	}
	finished, err := multiline.search(t.finished, text)
	switch {
	case err != nil:
		return state.Plan{}, err
	case !todo && finished:
		return state.Done(t.settled)
	case !todo:
		return t.absent()
	}
	done := said(t.done, nil)
	if !finished {
		done = state.Result{Outcome: state.Failed, Comment: t.failed}
	}
	if text != d.text {
		done.Changes = value.NewMap("diff", diff(d.text, text))
	}
	return d.plan(text, c.Backup, said("File "+name+" is set to be updated", value.NewMap(name, "updated")), done)
}

func planComment(_ context.Context, _ *state.Call, a struct {
	fileName
	commenting
	IgnoreMissing bool `salt:"ignore_missing" default:"false" doc:"Succeed if no line matches, commented or not."`
}) (state.Plan, error) {
	flags, body := a.parts()
	if !strings.HasSuffix(body, `\$`) {
		body = strings.TrimSuffix(body, "$")
	}
	char, group := pyre.Escape(a.Char), "(?:"+body+")"
	return toggle{
		mark: true, todo: flags + `^(?!\s*` + char + `)\s*` + group, finished: flags + char + group,
		settled: "Pattern already commented", done: "Commented lines successfully", failed: "Expected commented lines not found",
		absent: func() (state.Plan, error) {
			if a.IgnoreMissing {
				return state.Done("Pattern not found and ignore_missing set to True")
			}
			return state.Plan{}, module.Failf("%s: Pattern not found", body)
		},
	}.plan(a.Name, a.commenting)
}

func planUncomment(_ context.Context, _ *state.Call, a struct {
	fileName
	commenting
}) (state.Plan, error) {
	flags, body := a.parts()
	rest := `[ \t]*(?:` + body + ")"
	return toggle{
		todo: flags + pyre.Escape(a.Char) + rest, finished: flags + "^" + rest,
		settled: "Pattern already uncommented", done: "Uncommented lines successfully", failed: "Expected uncommented lines not found",
		absent: func() (state.Plan, error) { return state.Plan{}, module.Failf("%s: Pattern not found", a.Regex) },
	}.plan(a.Name, a.commenting)
}

type commentArgs struct {
	filePath
	commenting
}

func (a commentArgs) run(ctx context.Context, mark bool) (any, error) {
	d, err := readExisting(a.Path)
	if err != nil {
		return nil, err
	}
	text, changed, err := a.apply(d.text, mark)
	if err != nil || changed == "" {
		return false, err
	}
	return changed, d.save(ctx, text, a.Backup)
}

func fileComment(ctx context.Context, _ *modules.Env, a commentArgs) (any, error) {
	return a.run(ctx, true)
}

func fileUncomment(ctx context.Context, _ *modules.Env, a commentArgs) (any, error) {
	return a.run(ctx, false)
}

func fileCommentLine(ctx context.Context, _ *modules.Env, a struct {
	commentArgs
	Mark bool `salt:"cmnt" default:"true" doc:"Add the mark; False removes it."`
}) (any, error) {
	return a.run(ctx, a.Mark)
}
