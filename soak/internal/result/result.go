// Package result holds what a soak run measured, and writes it for people and programs.
package result

import (
	"time"

	"github.com/brine/brine/soak/internal/verdict"
)

// A Run is one call of the soak.
type Run struct {
	Began     time.Time     `json:"began"`
	Duration  time.Duration `json:"duration_ns"` // asked of each scenario
	Transport string        `json:"transport"`
	Version   string        `json:"brine_version"` // of Brine
	Machine   string        `json:"machine"`
	Scenarios []Scenario    `json:"scenarios"`
	// Unfinished marks a run that was stopped, or is still going. It has no verdict.
	Unfinished bool `json:"unfinished,omitempty"`
}

// A Scenario is one load on one choice of implementations. A run that compares
// Brine with Python Salt holds two of the same name.
type Scenario struct {
	Name  string `json:"name"`
	About string `json:"about"`
	// Each role is filled by "brine", or by a release of Python Salt.
	Master string `json:"master"`
	Minion string `json:"minion"`
	API    string `json:"api"`
	// Reference marks a run of Python Salt for comparison. Its checks are shown,
	// but do not decide the verdict.
	Reference bool             `json:"reference,omitempty"`
	Error     string           `json:"error,omitempty"` // what ended it early, if anything did
	Series    []verdict.Series `json:"daemons"`
	Work      []verdict.Work   `json:"work"`
	Checks    []verdict.Check  `json:"checks"`
	// Slopes are by daemon. Save fits them, so that a later report shows the same.
	Slopes map[string][]verdict.Slope `json:"slopes"`
}
