package periodic

import (
	"context"
	"fmt"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/schedule"
	"github.com/brine/brine/framing/value"
)

func scheduleModule() module.Module[*modules.Env] {
	return module.New("schedule",
		module.Func("list", "Return the scheduled jobs.", listJobs),
		module.Func("is_enabled", "Return a job's entry or, without a name, whether the schedule is enabled.", isEnabled),
		module.Func("show_next_fire_time", "Return when a job is next due.", nextFireTime),
		module.Func("job_status", "Return a job's entry, with when it last ran and is next due.", jobStatus),
		module.Func("build_schedule_item", "Return the entry that schedule.add would make.", showItem),
		module.Func("reload", "Read the schedule again from the pillar, and from schedule.conf in minion.d.", reload),
		changer("add", "Add a job to the schedule.", addJob),
		changer("modify", "Replace a job's entry. Only its function is kept, if none is given.", modifyJob),
		changer("delete", "Remove a job from the schedule.", deleteJob),
		changer("purge", "Remove every job but the pillar's and those whose names begin with two underscores.", purge),
		changer("enable_job", "Let a job run at its times.", enabling().job),
		changer("disable_job", "Keep a job from running at its times.", disabling().job),
		changer("enable", "Let the schedule run.", enabling().schedule),
		changer("disable", "Keep the whole schedule from running.", disabling().schedule),
		changer("run_job", "Start a scheduled job now.", runJob),
		changer("save", "Write the jobs that are not the pillar's to _schedule.conf in minion.d.", saveSchedule),
	)
}

type scheduleAccess struct {
	Persist bool `salt:"persist,keyword" default:"true" doc:"Save the schedule, so that the change outlasts a restart."`
	Offline bool `salt:"offline,keyword" default:"false" doc:"Work on the saved schedule, not on the running minion's."`
}

func (a scheduleAccess) open(ctx context.Context, env *modules.Env) (*store, error) {
	return store{env: env, part: Schedule, offline: a.Offline, persist: a.Persist}.open(ctx)
}

type scheduleArgs struct {
	Test bool `salt:"test,keyword" default:"false" doc:"Only say what would be done."`
	scheduleAccess
}

type jobArgs struct {
	Name string `salt:"name,required" doc:"The job's name."`
	scheduleArgs
}

type itemFields struct {
	Fields *value.Map `salt:"kwargs,kwargs" doc:"The entry: function, job_args, job_kwargs, seconds, minutes, hours, days, cron, when, once, splay and the rest."`
}

type itemArgs struct {
	jobArgs
	itemFields
}

func (a itemArgs) build(env *modules.Env) (*value.Map, string) {
	if rest := strays(a.Fields); rest.Len() > 0 {
		env.Log.Warn("A scheduled job has no use for some arguments", "entry", a.Name, "arguments", rest.Keys())
	}
	return buildItem(a.Name, a.Fields)
}

func showItem(_ context.Context, env *modules.Env, a itemArgs) (*value.Map, error) {
	item, problem := a.build(env)
	if item == nil {
		return plain(false, problem).fields(), nil
	}
	return item, nil
}

func addJob(ctx context.Context, s *store, a itemArgs) outcome {
	if s.job(a.Name) != nil {
		return unchanged(false, fmt.Sprintf("Job %s already exists in schedule.", a.Name))
	}
	item, problem := a.build(s.env)
	switch {
	case strings.HasPrefix(problem, `Unable to use "seconds"`):
		return unchanged(false, "Error: "+problem)
	case item == nil:
		return unchanged(false, problem)
	case a.Test:
		return unchanged(true, fmt.Sprintf("Job: %s would be added to schedule.", a.Name))
	}
	return outcome{true, fmt.Sprintf("Added job: %s to schedule.", a.Name), value.NewMap(a.Name, "added")}.
		unless(s.put(ctx, a.Name, item), fmt.Sprintf("Failed to add job %s to schedule.", a.Name))
}

func modifyJob(ctx context.Context, s *store, a itemArgs) outcome {
	old := s.job(a.Name)
	if old == nil {
		return unchanged(false, fmt.Sprintf("Job %s does not exist in schedule.", a.Name))
	}
	a.Fields = schedule.Merge(a.Fields, value.NewMap("function", old.Get("function")))
	item, problem := a.build(s.env)
	if item == nil {
		return unchanged(false, problem)
	}
	if value.Equal(item, old) {
		return unchanged(true, fmt.Sprintf("Job %s in correct state", a.Name))
	}
	changes := value.NewMap(a.Name, value.NewMap("old", old, "new", item))
	if a.Test {
		return outcome{true, fmt.Sprintf("Job: %s would be modified in schedule.", a.Name), changes}
	}
	return outcome{true, fmt.Sprintf("Modified job: %s in schedule.", a.Name), changes}.
		unless(s.put(ctx, a.Name, item), fmt.Sprintf("Failed to modify job %s in schedule.", a.Name))
}

func noSuchJob(name string) string { return fmt.Sprintf("Job %s does not exist.", name) }

func deleteJob(ctx context.Context, s *store, a jobArgs) outcome {
	switch {
	case a.Test:
		return unchanged(true, fmt.Sprintf("Job: %s would be deleted from schedule.", a.Name))
	case !s.all.Has(a.Name):
		return unchanged(false, noSuchJob(a.Name))
	}
	return outcome{true, fmt.Sprintf("Deleted Job %s from schedule.", a.Name), value.NewMap(a.Name, "removed")}.
		unless(s.remove(ctx, a.Name), fmt.Sprintf("Failed to delete job %s from schedule.", a.Name))
}

func purge(ctx context.Context, s *store, a scheduleArgs) outcome {
	comments, changes := value.NewList(), value.NewMap()
	for key := range s.all.All() {
		switch name := value.Str(key); {
		case schedule.IsShared(name) || strings.HasPrefix(name, "__"):
		case a.Test:
			comments.Append(fmt.Sprintf("Job: %s would be deleted from schedule.", name))
		case s.pillarOnly(name):
			comments.Append(fmt.Sprintf("Failed to delete job %s from schedule.", name))
		default:
			comments.Append(fmt.Sprintf("Deleted job: %s from schedule.", name))
			changes.Set(key, "removed")
		}
	}
	var err error
	if changes.Len() > 0 {
		err = s.change(ctx, nil, changes.Keys()...)
	}
	return outcome{true, comments, changes}.unless(err, "Failed to purge the schedule.")
}

func (t toggle) job(ctx context.Context, s *store, a jobArgs) outcome {
	var err error
	switch job := s.job(a.Name); {
	case a.Test:
		return unchanged(true, fmt.Sprintf("Job: %s would be %s in schedule.", a.Name, t.past))
	case job == nil:
		return unchanged(false, noSuchJob(a.Name))
	case !s.pillarOnly(a.Name) || job.Bool("enabled") != t.on:
		err = s.put(ctx, a.Name, schedule.Merge(value.NewMap("enabled", t.on), s.all.Map(a.Name)))
	}
	return outcome{true, fmt.Sprintf("%s Job %s in schedule.", t.done, a.Name), value.NewMap(a.Name, t.past)}.
		unless(err, fmt.Sprintf("Failed to %s job %s in schedule.", t.verb, a.Name))
}

func (t toggle) schedule(ctx context.Context, s *store, a scheduleArgs) outcome {
	if a.Test {
		return unchanged(true, "Schedule would be "+t.past+".")
	}
	return outcome{true, t.done + " schedule on minion.", value.NewMap("schedule", t.past)}.
		unless(s.change(ctx, value.NewMap("enabled", t.on)), "Failed to "+t.verb+" schedule on minion.")
}

// liveSchedule is embedded in the arguments of a function that has no use offline.
type liveSchedule struct{}

func (liveSchedule) open(ctx context.Context, env *modules.Env) (*store, error) {
	return scheduleAccess{Persist: true}.open(ctx, env)
}

func runJob(ctx context.Context, s *store, a struct {
	Name  string `salt:"name,required" doc:"The job's name."`
	Force bool   `salt:"force" default:"false" doc:"Start it even if it is disabled."`
	liveSchedule
}) outcome {
	if job := s.job(a.Name); job == nil {
		return plain(false, noSuchJob(a.Name))
	} else if !job.Bool("enabled") && !a.Force {
		return plain(true, fmt.Sprintf("Job %s is disabled.", a.Name))
	}
	_, err := s.ask(ctx, OpRun, "name", a.Name)
	return plain(true, fmt.Sprintf("Scheduling Job %s on minion.", a.Name)).unless(err, fmt.Sprintf("Failed to run job %s on minion.", a.Name))
}

func saveSchedule(ctx context.Context, s *store, a struct {
	Test bool `salt:"test,keyword" default:"false" doc:"Only say what would be done."`
	liveSchedule
}) outcome {
	if a.Test {
		return plain(true, "Schedule would be saved.")
	}
	return plain(true, "Schedule (non-pillar items) saved.").unless(s.change(ctx, nil), "Failed to save schedule.")
}
