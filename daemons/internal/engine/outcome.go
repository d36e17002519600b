package engine

import (
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// outcome is what became of a step.
type outcome struct {
	fields *value.Map // the result, as it is reported
	// calls counts the calls of state functions behind it. Salt gives each a
	// __run_num__, and reports the last.
	calls int
	// withheld marks the target of a prereq that was kept from running. It
	// reports its rehearsal, and yet cannot satisfy a requisite.
	withheld bool
}

func (o *outcome) result() any     { return o.fields.Get("result") }
func (o *outcome) failed() bool    { return o.result() == false }
func (o *outcome) changed() bool   { return o.fields.Bool("changes") }
func (o *outcome) comment() string { return o.fields.Text("comment") }

func outcomeOf(name any, r state.Result) *outcome {
	fields := r.Fields(name)
	if lines, ok := value.Items(fields.Get("comment")); ok && lines != nil {
		fields.Set("comment", strings.Join(fields.Strings("comment"), "\n"))
	} else if ok {
		fields.Set("comment", "")
	}
	return &outcome{fields: fields, calls: 1}
}

func failure(low *value.Map, comment string) *outcome {
	return outcomeOf(low.Get("name"), state.Result{Outcome: state.Failed, Comment: comment})
}

// notRun is the outcome of a state whose function was never reached.
func notRun(low *value.Map, succeeded bool, comment string) *outcome {
	o := failure(low, comment)
	o.fields.Set("result", succeeded)
	o.fields.Set("__state_ran__", false)
	return o.stamp(low, time.Now())
}

// stamp says which state the outcome is of, and when it ran.
func (o *outcome) stamp(low *value.Map, start time.Time) *outcome {
	o.fields.Set("__sls__", low.Get("__sls__"))
	o.fields.Set("start_time", start.Format("15:04:05.000000"))
	o.fields.Set("duration", float64(time.Since(start).Microseconds())/1000)
	o.fields.Set("__id__", low.Get("__id__"))
	return o
}

func (o *outcome) warn(warnings []string) {
	if len(warnings) > 0 {
		o.fields.Set("warnings", joined(o.fields.Get("warnings"), value.Of(warnings)))
	}
}

// mask hides what a state with no_log reports.
func (o *outcome) mask() {
	for _, key := range []string{"name", "comment", "changes", "warnings"} {
		if v, ok := o.fields.Lookup(key); ok {
			o.fields.Set(key, masked(v, 0))
		}
	}
}

func masked(v any, depth int) any {
	const stars = "**********"
	if depth == value.MaxDepth {
		return stars
	}
	if m, ok := v.(*value.Map); ok {
		hidden := value.MakeMap(m.Len())
		for key, item := range m.All() {
			hidden.Set(key, masked(item, depth+1))
		}
		return hidden
	}
	if items, ok := value.Items(v); ok {
		hidden := value.NewList()
		for _, item := range items {
			hidden.Append(masked(item, depth+1))
		}
		return hidden
	}
	if value.Truthy(v) {
		return stars
	}
	return v
}
