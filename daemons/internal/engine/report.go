package engine

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

// report records a result, and does what follows from it.
func (r *run) report(ctx context.Context, s *step, o *outcome) {
	if o.fields.Get("__state_ran__") != false && !o.withheld {
		r.reload(ctx, s.low, o)
	}
	r.record(s, o)
	if o.failed() { // without the comment, which may quote a command and its secrets
		r.env.Log.Error("State failed", "id", loggedID(s.low), "function", functionOf(s.low))
	}
	r.announce(ctx, s.low, o)
	failhard, own := s.low.Lookup("failhard")
	if !own {
		failhard = r.env.Opts.Get("failhard")
	}
	if o.failed() && value.Truthy(failhard) && !r.Test {
		r.halted = true
	}
}

// loggedID returns a chunk's ID, which is often its name, unless no_log hides
// that. The name may be a URL with a password.
func loggedID(low *value.Map) any {
	if low.Bool("no_log") {
		return masked(low.Get("__id__"), 0)
	}
	return web.RedactText(value.Str(low.Get("__id__")))
}

func (r *run) record(s *step, o *outcome) {
	if s.number == 0 {
		r.count += o.calls
		s.number = r.count
	}
	if s.low.Bool("no_log") {
		o.mask()
	}
	o.fields.Set("__run_num__", s.number-1)
	r.results.Set(s.tag, o.fields)
	r.recordSubStates(s, o)
}

// recordSubStates gives a result of its own to each state that a function ran
// for itself and reported under sub_state_run.
func (r *run) recordSubStates(s *step, o *outcome) {
	reported, _ := o.fields.Delete("sub_state_run")
	subs, _ := value.Items(reported)
	for _, item := range subs {
		fields, _ := item.(*value.Map)
		tag := tagOf(fields.Map("low"))
		// It must not hide a state of the tree's own with the same ID and name.
		if r.results.Has(tag) && fields.Get("result") != false {
			continue
		}
		sub := &outcome{fields: value.NewMap("name", s.low.Get("name"), "changes", fields.Get("changes"),
			"result", fields.Get("result"), "comment", fields.Get("comment"), "__state_ran__", true, "__run_num__", r.count)}
		if s.low.Bool("no_log") {
			sub.mask()
		}
		r.count++
		r.results.Set(tag, sub.stamp(s.low, time.Now()).fields)
	}
}

// disabledBy returns the glob with which state.disable turned a chunk's function off.
func (r *run) disabledBy(low *value.Map) string {
	for _, glob := range r.disabled {
		if pyre.Glob(glob, functionOf(low)) {
			return glob
		}
	}
	return ""
}

// reload refreshes what a chunk asks for.
func (r *run) reload(ctx context.Context, low *value.Map, o *outcome) {
	refresh := func(key string, fn func(context.Context) error) {
		if !low.Bool(key) || fn == nil {
			return
		}
		if err := fn(ctx); err != nil {
			o.warn([]string{key + " failed: " + err.Error()})
		}
	}
	refresh("reload_grains", r.env.RefreshGrains)
	refresh("reload_pillar", r.env.RefreshPillar)
	if low.Bool("force_reload_modules") || o.changed() && bearsOnPython(low) {
		pyhost.Reload(ctx)
	}
}

// bearsOnPython reports whether a state's changes may have made a module able to load.
func bearsOnPython(low *value.Map) bool {
	fun := functionOf(low)
	return low.Bool("reload_modules") || low.Bool("reload_grains") || low.Bool("reload_pillar") ||
		low.Get("state") == "pkg" || low.Get("state") == "pip" || fun == "file.recurse" || fun == "file.symlink" ||
		fun == "file.managed" && slices.Contains([]string{".py", ".pyx", ".pyo", ".pyc", ".so"}, path.Ext(low.Text("name")))
}

// announce fires the event that fire_event or state_events asks for.
func (r *run) announce(ctx context.Context, low *value.Map, o *outcome) {
	asked := low.Get("fire_event")
	if !value.Truthy(asked) && !r.env.Opts.Bool("state_events") {
		return
	}
	id, data := r.env.Opts.Text("id"), value.NewMap("ret", o.fields.Clone())
	jid := cmp.Or(r.Jid, r.OrchestrationJid, "None") // the id keeps its place, by which the master admits the tag
	var tag string
	if text, ok := asked.(string); ok {
		tag = eventTag("salt/state_result", jid, id, text)
	} else if asked == true {
		tag = eventTag("salt/state_result", jid, id, value.Str(o.fields.Get("name")))
	} else {
		tag = eventTag("salt/job", jid, "prog", id, value.Str(o.fields.Get("__run_num__")))
		data.Set("len", r.total)
	}
	var err error
	if r.env.Master != nil {
		_, err = r.env.Master(ctx, "_minion_event", value.NewMap("tag", tag, "data", data, "pretag", nil, "jid", jid))
	} else if r.env.FireLocal != nil {
		err = r.env.FireLocal(ctx, tag, data)
	}
	if err != nil {
		r.env.Log.Warn("A state's event was not sent", "id", loggedID(low), "error", err)
	}
}

func eventTag(tag string, parts ...string) string {
	for _, part := range parts {
		if part != "" {
			tag += "/" + part
		}
	}
	return tag
}
