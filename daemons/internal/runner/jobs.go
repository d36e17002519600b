package runner

import (
	"context"
	"errors"
	"slices"

	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/jid"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/value"
)

func jobsModule() module.Module[*Env] {
	return module.New("jobs",
		module.Func("active", "Return the jobs that minions are running, and who has returned.", jobsActive),
		module.Func("lookup_jid", "Return what each minion returned for a job.", jobsLookup),
		module.Func("list_job", "Return a job with its returns.", jobsListOne),
		module.Func("print_job", "Return a job with its returns, under its id.", jobsPrint),
		module.Func("exit_success", "Return for each minion whether its return to a job was a true value.", jobsExitSuccess),
		module.Func("list_jobs", "Return the stored jobs by id.", jobsList),
		module.Func("list_jobs_filter", "Return the latest jobs, oldest first.", jobsListLatest),
		module.Func("last_run", "Return the latest job that fits, with its returns, or False.", jobsLastRun),
	)
}

type jobArgs struct {
	JID any `salt:"jid,required" doc:"The job's id."`
	_   any `salt:"ext_source,unsupported"`
}

type progressArg struct {
	_ any `salt:"display_progress,unsupported" default:"false"`
}

// describe returns a job as listings show it, less its start time.
func describe(load *value.Map) *value.Map {
	field := func(key string, fallback any) any {
		if v, ok := load.Lookup(key); ok {
			return v
		}
		return fallback
	}
	shown := value.NewMap("Function", field("fun", "unknown-function"), "Arguments", value.NewList(load.List("arg")...),
		"Target", field("tgt", "unknown-target"), "Target-type", field("tgt_type", "list"), "User", field("user", "root"))
	holders := append([]any{load}, load.List("arg")...)
	for i, item := range holders {
		if m, _ := item.(*value.Map); m.Has("metadata") && (i == 0 || m.Bool("__kwarg__")) {
			shown.Set("Metadata", m.Get("metadata"))
			break
		}
	}
	return shown
}

func listing(id string, load *value.Map) *value.Map {
	shown := describe(load)
	shown.Set("StartTime", jid.StartTime(id))
	return shown
}

// details returns a job with its minions and their results.
func (env *Env) details(ctx context.Context, id string) (*value.Map, error) {
	shown := value.NewMap("Error", "Cannot contact returner or no job with this jid")
	switch job, err := env.Roster.Store.Job(ctx, id); {
	case err == nil:
		if shown = describe(job.Load); len(job.Minions) > 0 {
			shown.Set("Minions", slices.Sorted(slices.Values(job.Minions)))
		}
	case !errors.Is(err, store.ErrNotFound):
		return nil, err
	}
	results := value.NewMap()
	for ret, err := range env.Roster.Store.Returns(ctx, id) {
		if err != nil {
			return nil, err
		}
		result := value.NewMap()
		for _, key := range []string{"return", "retcode", "success", "out"} {
			if v, ok := ret.Load.Lookup(key); ok {
				result.Set(key, v)
			}
		}
		results.Set(ret.Minion, result)
	}
	shown.Update(value.NewMap("StartTime", jid.StartTime(id), "Result", results))
	return shown, nil
}

// withOutputter wraps data so that salt-run prints it with an outputter, if one is named.
func withOutputter(outputter string, data any) any {
	if outputter == "" {
		return data
	}
	return value.NewMap("outputter", outputter, "data", data)
}

func jobsListOne(ctx context.Context, env *Env, a struct {
	jobArgs
	progressArg
}) (*value.Map, error) {
	shown, err := env.details(ctx, value.Str(a.JID))
	all := value.NewMap("jid", a.JID)
	all.Update(shown)
	return all, err
}

func jobsPrint(ctx context.Context, env *Env, a jobArgs) (*value.Map, error) {
	shown, err := env.details(ctx, value.Str(a.JID))
	return value.NewMap(value.Str(a.JID), shown), err
}

func jobsLookup(ctx context.Context, env *Env, a struct {
	jobArgs
	Returned bool `salt:"returned" default:"true" doc:"Include the minions that returned."`
	Missing  bool `salt:"missing" default:"false" doc:"Include those that did not."`
	progressArg
}) (any, error) {
	shown, err := env.details(ctx, value.Str(a.JID))
	if err != nil {
		return nil, err
	}
	found, results, outputter := value.NewMap(), shown.Map("Result"), ""
	for i, minion := range results.Keys() {
		result := results.Map(value.Str(minion))
		if i == 0 {
			outputter = result.Text("out")
		}
		if a.Returned {
			found.Set(minion, result.Get("return"))
		}
	}
	for _, minion := range shown.List("Minions") {
		if a.Missing && !results.Has(minion) {
			found.Set(minion, "Minion did not return")
		}
	}
	return withOutputter(outputter, found), nil
}

func jobsExitSuccess(ctx context.Context, env *Env, a jobArgs) (*value.Map, error) {
	shown, err := env.details(ctx, value.Str(a.JID))
	verdicts, results := value.NewMap(), shown.Map("Result")
	for _, minion := range slices.Concat(shown.List("Minions"), results.Keys()) {
		verdicts.Set(minion, results.Map(value.Str(minion)).Bool("return"))
	}
	return verdicts, err
}

func jobsActive(ctx context.Context, env *Env, _ progressArg) (*value.Map, error) {
	active := value.NewMap()
	err := env.gather(ctx, client.Request{Target: everyone, Fun: "saltutil.running"}, func(ret client.Return) {
		for _, item := range ret.Load.List("return") {
			job, _ := item.(*value.Map)
			id := job.Text("jid")
			if id == "" {
				continue
			}
			if !active.Has(id) {
				active.Set(id, listing(id, job))
			}
			shown := active.Map(id)
			shown.Set("Running", &value.List{Items: append(shown.List("Running"), value.NewMap(ret.Minion, job.Get("pid")))})
		}
	})
	if err != nil {
		return nil, err
	}
	for _, id := range active.Keys() {
		returned := value.NewList()
		for ret, err := range env.Roster.Store.Returns(ctx, value.Str(id)) {
			if err != nil {
				return nil, err
			}
			returned.Append(ret.Minion)
		}
		active.Map(value.Str(id)).Set("Returned", returned)
	}
	return active, nil
}
