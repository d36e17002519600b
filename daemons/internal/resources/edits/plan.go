package edits

import (
	"context"

	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

const noChanges = "No changes needed to be made"

// plan is the plan that saves text. A test run reports foreseen, and a real one done.
func (d *document) plan(text string, backup suffix, foreseen, done state.Result) (state.Plan, error) {
	if d.refusal != nil {
		return state.Plan{}, d.refusal
	}
	return state.Plan{Result: foreseen, Apply: func(ctx context.Context) (state.Result, error) {
		return d.commit(ctx, text, backup, done)
	}}, nil
}

// commit saves text, and returns done if that worked.
func (d *document) commit(ctx context.Context, text string, backup suffix, done state.Result) (state.Result, error) {
	if err := d.save(ctx, text, backup); err != nil {
		return state.Result{}, err
	}
	return done, nil
}

// planDiff is plan for the states whose change is just a diff.
func (d *document) planDiff(text string, backup suffix, show bool, foreseen string) (state.Plan, error) {
	if text == d.text {
		return state.Done(noChanges)
	}
	changes := value.NewMap("diff", d.report(text, show))
	return d.plan(text, backup, said(foreseen, changes), said("Changes were made", changes))
}

func said(comment string, changes *value.Map) state.Result {
	return state.Result{Comment: comment, Changes: changes}
}

// finish ends an execution function: it saves text, unless this is a dry run,
// and returns the report.
func (d *document) finish(ctx context.Context, text string, backup suffix, show, dry bool) (any, error) {
	if !dry {
		if err := d.save(ctx, text, backup); err != nil {
			return nil, err
		}
	}
	return d.report(text, show), nil
}

type fileName struct {
	Name string `salt:"name,required" doc:"The file's absolute path."`
}

type filePath struct {
	Path string `salt:"path,required" doc:"The file's path."`
}

type backedUp struct {
	Backup suffix `salt:"backup" default:".bak" doc:"The ending of a copy of the old file, or False for none."`
}

type shown struct {
	ShowChanges bool `salt:"show_changes" default:"true" doc:"Report the diff, and not just that there is one."`
}

type dryRun struct {
	DryRun bool `salt:"dry_run" default:"false" doc:"Report the change without making it."`
}

type placed struct {
	Append  bool `salt:"append_if_not_found" default:"false" doc:"Add it at the end of a file that lacks it."`
	Prepend bool `salt:"prepend_if_not_found" default:"false" doc:"Add it at the start of a file that lacks it."`
}

type mayBeMissing struct {
	IgnoreIfMissing bool `salt:"ignore_if_missing" default:"false" doc:"Do nothing if there is no such file."`
}

type encoded struct {
	Encoding onlyUTF8 `salt:"encoding" doc:"The file's encoding: only utf-8 or ascii."`
}
