package runner

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/jid"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/store"
	"github.com/brine/brine/framing/value"
)

// globs is an argument that is a list of patterns, or text with commas between them.
type globs []string

func (g *globs) Coerce(v any) error {
	items, isList := value.Items(v)
	for _, item := range items {
		*g = append(*g, value.Str(item))
	}
	if !isList && value.Truthy(v) {
		for part := range strings.SplitSeq(value.Str(v), ",") {
			*g = append(*g, strings.TrimSpace(part))
		}
	}
	return nil
}

// admit reports whether there is no pattern, or one matches v or an element of it.
func (g globs) admit(v any) bool {
	names, isList := value.Items(v)
	if !isList {
		names = []any{v}
	}
	return len(g) == 0 || slices.ContainsFunc(g, func(pattern string) bool {
		return slices.ContainsFunc(names, func(name any) bool { return pyre.Glob(pattern, value.Str(name)) })
	})
}

// moment is an argument that is a time, in UTC unless it has a zone.
type moment struct{ time.Time }

func (m *moment) Coerce(v any) error {
	if !value.Truthy(v) {
		return nil
	}
	for _, day := range []string{"2006-1-2", "2006, Jan 2", "2006 Jan 2", "Jan 2 2006", "Jan 2, 2006", "2006/1/2"} {
		for _, clock := range []string{"", " 15:04", " 15:04:05", "T15:04", "T15:04:05", "T15:04:05Z07:00", " 15:04:05Z07:00"} {
			if t, err := time.Parse(day+clock, value.Str(v)); err == nil {
				m.Time = t
				return nil
			}
		}
	}
	return errors.New(`must be a time such as "2025-03-16 19:00" or "2025, Mar 16 19:00"`)
}

// search says which jobs are wanted. Its zero value wants all.
type search struct {
	metadata         *value.Map
	function, target globs
	from, to         moment
}

func (s search) admits(shown *value.Map) bool {
	if !s.function.admit(shown.Get("Function")) || !s.target.admit(shown.Get("Target")) {
		return false
	}
	if !s.from.IsZero() || !s.to.IsZero() {
		started, err := time.Parse("2006, Jan 02 15:04:05", shown.Text("StartTime"))
		if err != nil || started.Before(s.from.Time) || !s.to.IsZero() && started.After(s.to.Time) {
			return false
		}
	}
	for key, want := range s.metadata.All() {
		if got, ok := shown.Map("Metadata").Lookup(key); ok && value.Equal(got, want) {
			return true
		}
	}
	return s.metadata.Len() == 0
}

func jobsList(ctx context.Context, env *Env, a struct {
	_         any        `salt:"ext_source,unsupported"`
	Outputter string     `salt:"outputter" doc:"The outputter that prints the result."`
	Metadata  *value.Map `salt:"search_metadata" doc:"Only jobs whose metadata has any of these entries."`
	Function  globs      `salt:"search_function" doc:"Only jobs whose function matches one of these globs."`
	Target    globs      `salt:"search_target" doc:"Only jobs whose target matches one of these globs."`
	From      moment     `salt:"start_time" doc:"Only jobs from this time on, in UTC."`
	To        moment     `salt:"end_time" doc:"Only jobs up to this time, in UTC."`
	progressArg
}) (any, error) {
	wanted, found := search{a.Metadata, a.Function, a.Target, a.From, a.To}, value.NewMap()
	for job, err := range env.Roster.Store.Jobs(ctx, store.OldestFirst) {
		if err != nil {
			return nil, err
		}
		if shown := listing(job.JID, job.Load); wanted.admits(shown) {
			found.Set(job.JID, shown)
		}
	}
	return withOutputter(a.Outputter, found), nil
}

func jobsListLatest(ctx context.Context, env *Env, a struct {
	Count         int    `salt:"count,required" doc:"How many."`
	FilterFindJob bool   `salt:"filter_find_job" default:"true" doc:"Leave out saltutil.find_job."`
	_             any    `salt:"ext_source,unsupported"`
	Outputter     string `salt:"outputter" doc:"The outputter that prints the result."`
	progressArg
}) (any, error) {
	if a.Count < 0 {
		return nil, module.Invalidf("count cannot be negative")
	}
	found := value.NewList()
	for job, err := range env.Roster.Store.Jobs(ctx, store.NewestFirst) {
		if err != nil {
			return nil, err
		}
		if len(found.Items) == a.Count {
			break
		}
		if !a.FilterFindJob || job.Load.Text("fun") != "saltutil.find_job" {
			shown := describe(job.Load)
			shown.Update(value.NewMap("JID", job.JID, "StartTime", jid.StartTime(job.JID)))
			found.Append(shown)
		}
	}
	slices.Reverse(found.Items)
	return withOutputter(a.Outputter, found), nil
}

func jobsLastRun(ctx context.Context, env *Env, a struct {
	_         any        `salt:"ext_source,unsupported"`
	Outputter string     `salt:"outputter" doc:"The outputter that prints the result."`
	Metadata  *value.Map `salt:"metadata" doc:"Only jobs whose metadata has any of these entries."`
	Function  globs      `salt:"function" doc:"Only jobs whose function matches one of these globs."`
	Target    globs      `salt:"target" doc:"Only jobs whose target matches one of these globs."`
	progressArg
}) (any, error) {
	wanted := search{metadata: a.Metadata, function: a.Function, target: a.Target}
	for job, err := range env.Roster.Store.Jobs(ctx, store.NewestFirst) {
		if err != nil {
			return nil, err
		}
		if wanted.admits(listing(job.JID, job.Load)) {
			shown, err := env.details(ctx, job.JID)
			return withOutputter(a.Outputter, value.NewMap(job.JID, shown)), err
		}
	}
	return false, nil
}
