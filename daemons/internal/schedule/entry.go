// Package schedule reads Salt's schedule setting and says when its jobs are due.
//
// [Parse] and [Plan] are pure: they read no clock and start nothing. [Run] is
// the thin loop that drives a plan by the real clock.
package schedule

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brine/brine/framing/value"
)

// maxCount bounds every number in an entry, so that no sum overflows a Duration.
const maxCount = 100 * 365 * 86400

var errTiming = errors.New("expected exactly one of cron, when, once and an interval (seconds, minutes, hours, days)")

// Entry is one scheduled job. Its values are shared between runs: clone them
// before handing them to a function.
type Entry struct {
	Key            string // in the schedule; Name is the same unless the entry gives one
	Name, Function string
	Args           []any
	Kwargs         *value.Map // nil if there are none
	Metadata       *value.Map // nil if there is none
	// ReturnJob says whether the result is announced.
	ReturnJob bool
	// Fields are the entry as it was given, with what the schedule sets for all,
	// and without enabled.
	Fields   *value.Map
	Disabled bool
	// Ignored names the keys that have no effect. Only a minion's entry has any.
	Ignored []string

	interval time.Duration // zero if calendar is set
	calendar calendar
	splay    splay
	window   window

	maxRunning int
	runOnStart bool
	// forceStart is an explicit run_on_start, which overrides the window.
	forceStart bool
}

// splay is the range of a random delay, in seconds.
type splay struct{ least, most int64 }

var (
	entryKeys = strings.Fields(`function func fun name args kwargs metadata return_job enabled maxrunning jid_include
		run_on_start splay seconds minutes hours days cron when once once_fmt range skip_during_range after until`)
	units = map[string]int64{"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400}
)

// Parse returns the enabled entries of a master's schedule, and an error that
// names each entry that cannot be used. A bad entry costs only itself.
func Parse(setting *value.Map) ([]*Entry, []error) {
	entries, errs := parseAll(setting, parseForMaster)
	return slices.DeleteFunc(entries, func(e *Entry) bool { return e.Disabled }), errs
}

// IsShared reports whether a key of a schedule applies to every entry, and is not one.
func IsShared(key string) bool {
	return key == "enabled" || key == "splay" || key == "skip_during_range"
}

func parseAll(setting *value.Map, parse func(string, *value.Map) (*Entry, error)) (entries []*Entry, errs []error) {
	for key, v := range setting.All() {
		name := value.Str(key)
		if IsShared(name) {
			continue
		}
		fields, ok := v.(*value.Map)
		if !ok {
			errs = append(errs, fmt.Errorf("schedule entry %q: expected a mapping, not %s", name, value.TypeName(v)))
			continue
		}
		enabled := unlessOff(setting, "enabled") && unlessOff(fields, "enabled")
		fields = fields.Copy()
		fields.Delete("enabled")
		for _, shared := range []string{"splay", "skip_during_range"} {
			if !fields.Has(shared) {
				fields.Set(shared, setting.Get(shared))
			}
		}
		e, err := parse(name, fields)
		if err != nil {
			errs = append(errs, fmt.Errorf("schedule entry %q: %w", name, err))
			continue
		}
		e.Disabled = !enabled
		entries = append(entries, e)
	}
	return entries, errs
}

// unlessOff reads a switch that is on by default.
func unlessOff(fields *value.Map, key string) bool { return !fields.Has(key) || fields.Bool(key) }

func parseForMaster(name string, fields *value.Map) (*Entry, error) {
	for key := range fields.All() {
		if !slices.Contains(entryKeys, value.Str(key)) {
			return nil, fmt.Errorf("%s is not supported", value.Repr(key))
		}
	}
	if !unlessOff(fields, "jid_include") {
		return nil, errors.New("jid_include cannot be turned off; use maxrunning to let runs overlap")
	}
	e, err := parseEntry(name, fields)
	if err == nil && !e.timed() {
		return nil, errTiming
	}
	return e, err
}

func (e *Entry) timed() bool { return e.interval > 0 || e.calendar != nil }

func parseEntry(name string, fields *value.Map) (*Entry, error) {
	e := &Entry{Key: name, Fields: fields, Name: name, ReturnJob: unlessOff(fields, "return_job"), maxRunning: 1}
	if own := fields.Text("name"); own != "" {
		e.Name = own
	}
	for _, read := range []func(*value.Map) error{e.readCall, e.readTiming, e.readSplay, e.window.read} {
		if err := read(fields); err != nil {
			return nil, err
		}
	}
	if fields.Has("maxrunning") {
		n, err := count(fields.Get("maxrunning"))
		if err != nil || n < 1 {
			return nil, errors.New("maxrunning: expected a number that is at least 1")
		}
		e.maxRunning = int(min(n, math.MaxInt32))
	}
	e.forceStart = fields.Bool("run_on_start")
	e.runOnStart = e.forceStart && e.timed() || e.interval > 0 && !fields.Has("run_on_start")
	return e, nil
}

func (e *Entry) readCall(fields *value.Map) error {
	for _, key := range []string{"fun", "func", "function"} {
		if fields.Has(key) {
			e.Function = fields.Text(key)
		}
	}
	if e.Function == "" {
		return errors.New("function: expected the name of a function")
	}
	if _, ok := value.Items(fields.Get("args")); !ok && fields.Get("args") != nil {
		return errors.New("args: expected a list")
	}
	for _, key := range []string{"kwargs", "metadata"} {
		if fields.Map(key) == nil && fields.Get(key) != nil {
			return fmt.Errorf("%s: expected a mapping", key)
		}
	}
	e.Args, e.Kwargs, e.Metadata = fields.List("args"), fields.Map("kwargs"), fields.Map("metadata")
	return nil
}

func (e *Entry) readTiming(fields *value.Map) error {
	var seconds int64
	ways := map[string]bool{}
	for key, v := range fields.All() {
		var err error
		switch name := value.Str(key); name {
		case "seconds", "minutes", "hours", "days":
			var n int64
			n, err = count(v)
			seconds += n * units[name]
			ways["interval"] = true
		case "cron":
			e.calendar, err = parseCron(v)
			ways[name] = true
		case "when":
			e.calendar, err = parseWhen(v)
			ways[name] = true
		case "once":
			e.calendar, err = parseOnce(v, fields.Text("once_fmt"))
			ways[name] = true
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	if len(ways) > 1 {
		return errTiming
	}
	if ways["interval"] && (seconds < 1 || seconds > maxCount) {
		return errors.New("the interval must be from one second to a hundred years")
	}
	e.interval = time.Duration(seconds) * time.Second
	return nil
}

func (e *Entry) readSplay(fields *value.Map) error {
	if !fields.Bool("splay") {
		return nil
	}
	least, most := any(int64(1)), fields.Get("splay")
	if ends := fields.Map("splay"); ends.Len() == 2 {
		least, most = ends.Get("start"), ends.Get("end")
	}
	var errLeast, errMost error
	e.splay.least, errLeast = count(least)
	e.splay.most, errMost = count(most)
	if errLeast != nil || errMost != nil || e.splay.most < e.splay.least {
		return errors.New("splay: expected seconds, or a start and an end that is no smaller")
	}
	return nil
}

// count reads a whole number, quoted or not.
func count(v any) (int64, error) {
	n, err := strconv.ParseFloat(strings.TrimSpace(value.Str(v)), 64)
	if err != nil || n < 0 || n > maxCount || n != math.Trunc(n) {
		return 0, fmt.Errorf("expected a whole number from 0 to %d, not %.40s", int64(maxCount), value.Repr(v))
	}
	return int64(n), nil
}

// Stamped returns the entry's metadata with the time at which a run began.
func (e *Entry) Stamped(began time.Time) *value.Map {
	metadata := e.Metadata.Copy()
	// Salt's _TT ends in the month where one would expect the minute.
	metadata.Update(value.NewMap("_TOS", began.Format("-0700"), "_TS", began.Format(time.ANSIC), "_TT", began.UTC().Format("2006 January 02 Mon 15 01")))
	return metadata
}
