package engine

import (
	"strings"

	"github.com/brine/brine/framing/value"
)

// signs are what the results of a step's requisites say.
type signs uint16

const (
	met         signs = 1 << iota // one ran, and is as the requisite wants it
	broken                        // one that had to succeed failed
	noFailure                     // a target of onfail succeeded
	noChange                      // a target of onchanges failed or changed nothing
	changed                       // a target of onchanges changed
	watchFired                    // a target of watch changed
	willChange                    // a rehearsal found something to change
	wontChange                    // a rehearsal found nothing
	skipAskedOf                   // a result has skip_req
)

func (s signs) has(other signs) bool { return s&other != 0 }

// sign reads one result for one kind of requisite.
func (r requisite) sign(o *outcome) (s signs) {
	if o.fields.Bool("skip_req") {
		s = skipAskedOf
	}
	switch {
	case r == onchanges || r == onchangesAny:
		if o.failed() || !o.changed() {
			return s | noChange
		}
		return s | changed
	case r <= onfailAll:
		if o.result() == true {
			return s | noFailure
		}
	case o.failed() || o.withheld:
		return s | broken
	case (r == watch || r == watchAny) && o.changed():
		return s | watchFired
	case r == prereq && o.result() == nil:
		return s | willChange
	case r == prereq:
		return s | wontChange
	}
	if o.fields.Get("__state_ran__") != false {
		s |= met
	}
	return s
}

// signsOf sums up the requisites of a step, all of which have ended.
func signsOf(s *step) (all signs) {
	var byKind [requisiteKinds]signs
	for _, e := range s.in {
		for _, kind := range e.kinds {
			byKind[kind] |= kind.sign(e.from.outcome)
		}
	}
	for kind, seen := range byKind {
		switch requisite(kind) {
		case onfail, onfailAny, requireAny, watchAny: // one is enough
			if seen.has(met | watchFired) {
				seen &^= broken | noFailure
			}
		}
		all |= seen
	}
	return all
}

// verdict is what a step's requisites let it do.
type verdict struct {
	skip      string // why it does not run, if so
	broken    bool   // it does not run, and fails
	react     bool   // mod_watch follows, unless the state changes something
	unreacted bool   // mod_watch would follow, but for skip_req
}

func judge(s *step) verdict {
	const notRun = "State was not run because "
	seen := signsOf(s)
	switch {
	case seen.has(broken):
		return verdict{skip: "One or more requisite failed: " + culprits(s), broken: true}
	case seen.has(skipAskedOf) && seen.has(changed|willChange):
		return verdict{skip: notRun + "requisites were skipped by another state"}
	case seen.has(skipAskedOf) && seen.has(watchFired):
		return verdict{unreacted: true}
	case seen.has(wontChange) && seen.has(willChange):
		return verdict{}
	case seen.has(wontChange):
		return verdict{skip: "No changes detected"}
	case seen.has(noFailure) && (!seen.has(changed) || !seen.has(watchFired)):
		return verdict{skip: notRun + "onfail req did not change"}
	case seen.has(noChange) && !seen.has(changed):
		return verdict{skip: notRun + "none of the onchanges reqs changed"}
	}
	return verdict{react: seen.has(watchFired)}
}

// culprits names the failed requisites of s.
func culprits(s *step) string {
	var names []string
	listed := map[string]bool{}
	for _, e := range s.in {
		if o := e.from.outcome; o.failed() || o.withheld {
			name := value.Str(e.from.low.Get("__sls__")) + "." + value.Str(e.from.low.Get("__id__"))
			if !listed[name] {
				listed[name], names = true, append(names, name)
			}
		}
	}
	return strings.Join(names, ", ")
}

// watchedChanges names the targets of watch that changed, as "module: ID".
func watchedChanges(s *step) (names []string) {
	for _, e := range s.in {
		for _, kind := range e.kinds {
			if kind == watch && e.from.outcome.changed() {
				names = append(names, e.from.low.Text("state")+": "+value.Str(e.from.low.Get("__id__")))
			}
		}
	}
	return names
}
