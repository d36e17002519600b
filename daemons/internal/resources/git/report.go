package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

// report gathers what a state has done, or in a test run would do.
type report struct {
	steps   []string
	changes *value.Map
}

func (r *report) say(format string, a ...any) { r.steps = append(r.steps, fmt.Sprintf(format, a...)) }

func (r *report) story() string {
	if len(r.steps) > 1 {
		return strings.Join(r.steps, ". ") + "."
	}
	return strings.Join(r.steps, "")
}

// plan returns the plan to do work, whose result is the comment. A test run
// reports forecast and the changes so far. A failure tells what was done before it.
func (r *report) plan(forecast string, work func(context.Context) (string, error)) (state.Plan, error) {
	return state.Change(forecast, r.changes, func(ctx context.Context) (state.Result, error) {
		r.steps, r.changes = nil, value.NewMap()
		comment, err := work(ctx)
		if err == nil {
			return state.Result{Comment: comment, Changes: r.changes}, nil
		}
		if comment = reason(err); r.steps != nil {
			comment += "\n\nChanges already made: " + r.story()
		}
		return state.Result{Outcome: state.Failed, Comment: comment, Changes: r.changes}, nil
	})
}

// withoutSecrets keeps the credentials of a state's URL out of its result's name.
func withoutSecrets(name word, plan state.Plan, err error) (state.Plan, error) {
	if err != nil {
		plan = state.Plan{Result: state.Result{Outcome: state.Failed, Comment: reason(err)}}
	}
	shown := value.NewMap("name", web.RedactText(string(name)))
	plan.Extra = shown
	if apply := plan.Apply; apply != nil {
		plan.Apply = func(ctx context.Context) (state.Result, error) {
			result, err := apply(ctx)
			result.Extra = shown
			return result, err
		}
	}
	return plan, nil
}

// explain puts words before an error's reason, if there is an error.
func explain(words string, err error) error {
	if err == nil {
		return nil
	}
	return errors.New(words + reason(err))
}

// awaited reports whether this is a test run that lacks the user or the folder,
// which an earlier state may make.
func (r repo) awaited(c *state.Call) bool {
	if !c.Test {
		return false
	}
	if _, err := os.Stat(r.dir); r.dir != "" && errors.Is(err, os.ErrNotExist) {
		return true
	}
	_, known := hostfile.UID(r.user)
	return r.user != "" && !known
}

// reason is an error without the command that met it.
func reason(err error) string {
	if refusal, ok := errors.AsType[*commandError](err); ok && refusal.message != "" {
		return refusal.message
	}
	return err.Error()
}

func oldNew(before, after any) *value.Map { return value.NewMap("old", before, "new", after) }
