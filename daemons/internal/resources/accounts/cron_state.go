package accounts

import (
	"context"
	"fmt"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type cronOwner struct {
	User string `salt:"user" default:"root" doc:"The user whose table it is."`
}

// plan plans an edit to the entry called name. kind is "Cron" or "Cron env".
func (o cronOwner) plan(ctx context.Context, c *state.Call, kind, name string, change cronEdit) (state.Plan, error) {
	user := cronUser(o.User)
	t, err := user.table(ctx, c.Env)
	if err != nil {
		return state.Plan{}, err
	}
	worded := func(comment string) state.Result {
		return state.Result{Comment: kind + " " + name + " " + comment, Extra: value.NewMap("name", name)}
	}
	status := change(t)
	foreseen, done := cronComments(status, o.User)
	if status == cronPresent || status == cronAbsent {
		if c.Test {
			done = foreseen
		}
		return state.Plan{Result: worded(done)}, nil
	}
	return state.Plan{Result: worded(foreseen), Apply: func(ctx context.Context) (state.Result, error) {
		if _, err := user.edit(ctx, c.Env, change); err != nil {
			return worded(""), module.Failf("%s %s for user %s failed to commit with error \n%w", kind, name, user, err)
		}
		result := worded(done)
		result.Changes = value.NewMap(o.User, name)
		return result, nil
	}}, nil
}

// cronComments returns the end of a test run's comment, and of a real one's.
func cronComments(status, user string) (foreseen, done string) {
	switch status {
	case cronNew:
		return "is set to be added", fmt.Sprintf("added to %s's crontab", user)
	case cronUpdated:
		return "is set to be updated", "updated"
	case cronRemoved:
		return "is set to be removed", fmt.Sprintf("removed from %s's crontab", user)
	case cronAbsent:
		return "is absent", "already absent"
	}
	return "already present", "already present"
}

type namedJob struct {
	Name string `salt:"name,required" doc:"The command."`
	cronOwner
	ID      any    `salt:"identifier" default:"false" doc:"What the job is known by, so that its command can change; by default the command."`
	Special string `salt:"special,orfalse" doc:"A schedule such as @daily, instead of the five fields."`
}

func (a namedJob) identity() (cmd, id string) {
	cmd = strings.TrimSpace(a.Name)
	switch a.ID {
	case false:
		return cmd, cmd
	case nil:
		return cmd, ""
	}
	return cmd, strings.TrimSpace(value.Str(a.ID))
}

func planJob(ctx context.Context, c *state.Call, a struct {
	namedJob
	cronTimes
	cronNotes
}) (state.Plan, error) {
	cmd, id := a.identity()
	j, err := newJob(cmd, id, a.Special, a.cronTimes, a.cronNotes)
	if err != nil {
		return state.Plan{}, err
	}
	return a.plan(ctx, c, "Cron", cmd, func(t *crontab) string { return t.put(j) })
}

func planNoJob(ctx context.Context, c *state.Call, a struct {
	namedJob
	state.Lenient
}) (state.Plan, error) {
	cmd, id := a.identity()
	return a.plan(ctx, c, "Cron", cmd, func(t *crontab) string {
		return t.remove(cmd, id, func(j cronJob) bool { return j.special == a.Special })
	})
}

func planVar(ctx context.Context, c *state.Call, a struct {
	Name  string `salt:"name,required" doc:"The variable's name."`
	Value string `salt:"value" doc:"Its value."`
	cronOwner
}) (state.Plan, error) {
	v, err := newVar(a.Name, a.Value)
	if err != nil {
		return state.Plan{}, err
	}
	return a.plan(ctx, c, "Cron env", a.Name, func(t *crontab) string { return t.setVar(v) })
}

func planNoVar(ctx context.Context, c *state.Call, a struct {
	Name string `salt:"name,required" doc:"The variable's name."`
	cronOwner
}) (state.Plan, error) {
	name := strings.TrimSpace(a.Name)
	return a.plan(ctx, c, "Cron env", name, func(t *crontab) string { return t.removeVar(name) })
}
