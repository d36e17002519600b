package main

import (
	"io"

	"github.com/brine/brine/soak/internal/result"
	"github.com/brine/brine/soak/internal/verdict"
)

// report judges a scenario, and prints its figures and each check that did not pass.
func report(out io.Writer, series []verdict.Series, work []verdict.Work) (checks []verdict.Check) {
	for _, s := range series {
		checks = append(checks, s.Judge()...)
	}
	for _, w := range work {
		checks = append(checks, w.Judge())
	}
	result.Scenario{Series: series, Work: work, Checks: checks}.Print(out)
	return checks
}
