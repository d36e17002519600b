package main

import (
	"io"

	"github.com/brine/brine/soak/internal/result"
	"github.com/brine/brine/soak/internal/verdict"
)

// report judges a scenario, and prints its figures and each check that did not pass.
func report(out io.Writer, series []verdict.Series, work []verdict.Work) []verdict.Check {
	checks := verdict.Judge(series, work)
	result.Scenario{Series: series, Work: work, Checks: checks}.Print(out)
	return checks
}
