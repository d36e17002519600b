// Package result holds what a soak run measured, and writes it for people and programs.
package result

import (
	"time"

	"github.com/brine/brine/soak/internal/verdict"
)

// A Run is one call of the soak.
type Run struct {
	Began     time.Time
	Duration  time.Duration // asked of each scenario
	Transport string
	Version   string // of Brine
	Machine   string
	Scenarios []Scenario
}

// A Scenario is one load on one choice of implementations. A run that compares
// Brine with Python Salt holds two of the same name.
type Scenario struct {
	Name, About         string
	Master, Minion, API string // brine, or the release of Python Salt
	// Reference marks a run of Python Salt for comparison. Its checks are shown,
	// but do not decide the verdict.
	Reference bool
	NotRun    string // why it was left out, if it was
	Error     string // what ended it early, if anything did
	Series    []verdict.Series
	Work      []verdict.Work
	Checks    []verdict.Check
}
