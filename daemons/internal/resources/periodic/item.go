package periodic

import (
	"errors"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/schedule"
	"github.com/brine/brine/framing/value"
)

// itemKeys are those of a schedule's entry, in the order in which one is built.
const itemKeys = `function seconds minutes hours days return_job metadata args kwargs maxrunning name enabled jid_include splay
	range when once once_fmt cron returner after return_config return_kwargs until run_on_start skip_during_range`

// argumentFor returns the name of the argument that gives an entry's key.
func argumentFor(key string) string {
	if key == "args" || key == "kwargs" {
		return "job_" + key
	}
	return key
}

// strays returns the arguments that no key of an entry comes from.
func strays(given *value.Map) *value.Map {
	rest := given.Copy()
	for key := range strings.FieldsSeq(itemKeys) {
		rest.Delete(argumentFor(key))
	}
	return rest
}

// buildItem makes an entry from the arguments of schedule.add. If they make none
// that can run, it says why instead.
func buildItem(name string, given *value.Map) (item *value.Map, problem string) {
	_, argsOK := value.Items(given.Get("job_args"))
	switch interval := slices.ContainsFunc([]any{"seconds", "minutes", "hours", "days"}, given.Has); {
	case name == "":
		return nil, "Job name is required."
	case schedule.IsShared(name):
		return nil, "A job cannot be called " + name + ", which is a setting of the whole schedule."
	case interval && (given.Has("when") || given.Has("cron")):
		return nil, `Unable to use "seconds", "minutes", "hours", or "days" with "when" or "cron" options.`
	case given.Has("when") && given.Has("cron"):
		return nil, `Unable to use "when" and "cron" options together.  Ignoring.`
	case given.Has("job_args") && !argsOK:
		return nil, "job_args is not a list. please correct and try again."
	case given.Has("job_kwargs") && given.Map("job_kwargs") == nil:
		return nil, "job_kwargs is not a dict. please correct and try again."
	}
	given = schedule.Merge(given, value.NewMap("maxrunning", 1, "name", name, "enabled", true, "jid_include", true))
	item = value.NewMap()
	for key := range strings.FieldsSeq(itemKeys) {
		if v := given.Get(argumentFor(key)); v != nil {
			item.Set(key, v)
		}
	}
	if _, errs := schedule.ParseMinion(value.NewMap(name, item)); errs != nil {
		return nil, "Invalid " + errors.Join(errs...).Error() + "."
	}
	return item, ""
}

// job returns an entry as schedule.list shows it, or nil if name is not a job's.
func (s *store) job(name string) *value.Map {
	entry := s.all.Map(name)
	if entry == nil || schedule.IsShared(name) {
		return nil
	}
	shown, keys := value.NewMap(), strings.Fields(itemKeys+" run_after_skip_range")
	for key, v := range entry.All() {
		if v == "true" || v == "false" {
			v = v == "true"
		}
		if v != nil && slices.Contains(keys, value.Str(key)) {
			shown.Set(key, v)
		}
	}
	if !shown.Has("name") && !s.offline {
		shown.Set("name", name)
	}
	if !entry.Has("enabled") {
		shown.Set("enabled", true)
	}
	return shown
}
