package periodic

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/schedule"
	"github.com/brine/brine/framing/value"
)

func listJobs(ctx context.Context, env *modules.Env, a struct {
	ShowAll      bool   `salt:"show_all" default:"false" doc:"Include the jobs whose names begin with two underscores."`
	ShowDisabled bool   `salt:"show_disabled" default:"true" doc:"Include disabled jobs."`
	Where        string `salt:"where" doc:"Only the jobs of opts, or of pillar."`
	ReturnYAML   bool   `salt:"return_yaml" default:"true" doc:"Return YAML text, which also says whether each job is saved."`
	Offline      bool   `salt:"offline" default:"false" doc:"List the saved schedule, not the running minion's."`
}) (any, error) {
	s, err := scheduleAccess{Offline: a.Offline}.open(ctx, env)
	if err != nil {
		return nil, err
	}
	if a.Where == "opts" {
		s.all = s.own
	} else if a.Where == "pillar" && !a.Offline {
		s.all = s.pillar
	}
	var saved *value.Map
	if a.ReturnYAML {
		saved, _ = readSchedule(savedFile(env, Schedule)) // a file that cannot be read saves nothing
	}
	list := value.NewMap()
	for key, v := range s.all.All() {
		switch job := s.job(value.Str(key)); {
		case strings.HasPrefix(value.Str(key), "__") && !a.ShowAll:
		case job == nil:
			list.Set(key, v)
		case job.Bool("enabled") || a.ShowDisabled:
			if list.Set(key, job); a.ReturnYAML {
				job.Set("saved", saved.Has(key))
			}
		}
	}
	if a.ReturnYAML {
		return dump(Schedule, list)
	}
	return list, nil
}

func isEnabled(ctx context.Context, env *modules.Env, a struct {
	Name string `salt:"name" doc:"The job's name."`
}) (any, error) {
	s, err := liveSchedule{}.open(ctx, env)
	if err != nil {
		return nil, err
	}
	if a.Name == "" {
		return !s.all.Has("enabled") || s.all.Bool("enabled"), nil
	}
	return s.job(a.Name), nil
}

// timesOf returns when a job last ran and is next due, each as text or None.
func timesOf(ctx context.Context, env *modules.Env, name, format string) (last, next any, err error) {
	times, err := (&store{env: env, part: Schedule}).ask(ctx, OpTimes, "name", name)
	if err != nil {
		return nil, nil, module.Failf("Cannot learn the job's times: %w", err)
	}
	text := func(key string) any {
		if !times.Has(key) {
			return nil
		}
		var b strings.Builder
		jinja.WriteTime(func(piece string) { b.WriteString(piece) }, time.Unix(times.Int(key), 0), format)
		return b.String()
	}
	return text("last"), text("next"), nil
}

func nextFireTime(ctx context.Context, env *modules.Env, a struct {
	Name string `salt:"name,required" doc:"The job's name."`
}) (*value.Map, error) {
	_, next, err := timesOf(ctx, env, a.Name, "%Y-%m-%dT%H:%M:%S")
	return value.NewMap("result", true, "next_fire_time", next), err
}

func jobStatus(ctx context.Context, env *modules.Env, a struct {
	Name   string `salt:"name,required" doc:"The job's name."`
	Format string `salt:"time_fmt" default:"%Y-%m-%dT%H:%M:%S" doc:"The form of the times, as for strftime."`
}) (*value.Map, error) {
	s, err := liveSchedule{}.open(ctx, env)
	if err != nil || s.job(a.Name) == nil {
		return nil, err
	}
	status := s.job(a.Name)
	last, next, err := timesOf(ctx, env, a.Name, a.Format)
	if status.Set("_next_fire_time", next); last != nil {
		status.Set("_last_run", last)
	}
	if _, errs := schedule.ParseMinion(value.NewMap(a.Name, s.all.Get(a.Name))); errs != nil {
		status.Set("_error", errs[0].Error())
	}
	return status, err
}

func reload(ctx context.Context, env *modules.Env, _ module.None) (*value.Map, error) {
	comments, ok := value.NewList(), true
	report := func(err error, done, failed string) {
		o := plain(true, done).unless(err, failed)
		comments.Append(o.comment)
		ok = ok && o.ok
	}
	if env.Pillar != nil && env.RefreshPillar != nil && env.Pillar().Has(Schedule) {
		report(env.RefreshPillar(ctx), "Reloaded schedule from pillar on minion.", "Failed to reload schedule from pillar on minion.")
	}
	entries, err := readSchedule(includedFile(env, "schedule.conf"))
	if err == nil && entries.Len() == 0 {
		err = errors.New("it is empty")
	} else if err == nil {
		err = (&store{env: env, part: Schedule}).change(ctx, entries)
	}
	if !errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrNoMinion) {
		report(err, "Reloaded schedule on minion from schedule.conf.", "Failed to reload schedule on minion from schedule.conf.")
	}
	return outcome{ok: ok, comment: comments}.fields(), nil
}
