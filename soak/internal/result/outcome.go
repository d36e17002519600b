package result

import (
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/soak/internal/verdict"
)

const brine = "brine"

// The outcomes of a scenario and of a run.
const (
	passed     = "passed"
	failed     = "FAILED"
	unfinished = "no verdict"
	reference  = "reference"
	endedEarly = "ended early" // of a reference, which cannot fail the run
)

// Interrupted is the Error of a scenario that was stopped from outside.
const Interrupted = "interrupted"

func (s Scenario) outcome() string {
	switch {
	case s.Error == Interrupted:
		return unfinished
	case s.Reference && s.Error != "":
		return endedEarly
	case s.Reference:
		return reference
	case s.Error != "" || !verdict.Pass(s.Checks):
		return failed
	}
	return passed
}

// verdict returns the run's outcome, and a sentence or two that explain it.
func (r Run) verdict() (outcome, why string) {
	names := map[string][]string{}
	var checks []verdict.Check
	for _, s := range r.Scenarios {
		if names[s.outcome()] = append(names[s.outcome()], s.Name); !s.Reference {
			checks = append(checks, s.Checks...)
		}
	}
	why = Count(checks) + "."
	if !slices.ContainsFunc(r.Scenarios, func(s Scenario) bool { return !s.Reference && s.hasSlopes() }) {
		why += " No slope was judged."
	}
	switch {
	case len(names[failed]) > 0:
		return failed, fmt.Sprintf("What failed: %s. %s", strings.Join(names[failed], ", "), why)
	case r.Unfinished || len(names[unfinished]) > 0:
		return unfinished, "The run had not reached its end. " + why
	case len(names[passed]) == 0:
		return unfinished, "No scenario was judged."
	}
	return passed, why
}

// Count says how many checks passed, failed and were not judged.
func Count(checks []verdict.Check) string {
	count := map[verdict.Outcome]int{}
	for _, c := range checks {
		count[c.Outcome]++
	}
	text := fmt.Sprintf("%d checks passed", count[verdict.Passed])
	if n := count[verdict.Failed]; n > 0 {
		text += fmt.Sprintf(", %d failed", n)
	}
	if n := count[verdict.NotJudged]; n > 0 {
		text += fmt.Sprintf(", %d not judged", n)
	}
	return text
}

// remarks returns the checks that failed, and why others were not judged. Each
// reason is given once, with the names of the checks that it holds for.
func (s Scenario) remarks() (failures, unjudged []string) {
	var reasons []string
	names := map[string][]string{}
	for _, c := range s.Checks {
		switch {
		case c.Outcome == verdict.Failed:
			failures = append(failures, fmt.Sprintf("%s, %s: %s", c.Subject, c.Name, c.Detail))
		case c.Outcome == verdict.NotJudged && !slices.Contains(names[c.Detail], c.Name):
			if names[c.Detail] = append(names[c.Detail], c.Name); len(names[c.Detail]) == 1 {
				reasons = append(reasons, c.Detail)
			}
		}
	}
	for _, reason := range reasons {
		unjudged = append(unjudged, strings.Join(names[reason], ", ")+": "+reason)
	}
	return failures, unjudged
}

func implName(impl string) string {
	if impl == brine {
		return "Brine"
	}
	return "Salt " + impl
}

// impls names what played the scenario.
func (s Scenario) impls() string {
	if s.Master == s.Minion && s.Master == s.API {
		return implName(s.Master)
	}
	var python []string
	last := ""
	for _, role := range [][2]string{{s.Master, "master"}, {s.Minion, "minion"}, {s.API, "API"}} {
		switch role[0] {
		case brine:
		case last:
			python = append(python, role[1])
		default:
			python, last = append(python, implName(role[0])+" "+role[1]), role[0]
		}
	}
	return strings.Join(python, ", ")
}
