package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/result"
)

// A report is all that a run found.
type report struct {
	Began     time.Time       `json:"began"`
	Version   string          `json:"version"`
	Machine   string          `json:"machine"`
	Transport fleet.Transport `json:"transport"`
	Rounds    int             `json:"rounds"`
	Smoke     bool            `json:"smoke"`
	Monitored bool            `json:"monitored"`
	Benches   []outcome       `json:"benches"`
}

// An outcome is what one bench found.
type outcome struct {
	Name    string    `json:"name"`
	About   string    `json:"about"`
	Error   string    `json:"error"` // a wrong answer, or whatever else ended it early
	Figures []*figure `json:"figures"`
}

func newReport(ctx context.Context, o options) *report {
	return &report{
		Began: time.Now(), Version: result.Version(ctx), Machine: result.Machine(),
		Transport: o.transport, Rounds: o.rounds, Smoke: o.smoke, Monitored: o.profile,
	}
}

func (o outcome) print(out io.Writer) {
	for _, f := range o.Figures {
		fmt.Fprintf(out, "  %s\n", f.Name)
		for _, s := range f.Sides {
			spread := ""
			if len(s.Values) > 1 {
				spread = fmt.Sprintf("   (%s to %s)", f.Unit.format(s.Low), f.Unit.format(s.High))
			}
			fmt.Fprintf(out, "    %-16s %10s%s\n", s.Side, f.Unit.format(s.Median), spread)
		}
		for _, c := range f.Checks {
			if c.Found != "" {
				fmt.Fprintf(out, "    %-16s %10s   target: %s\n", c.Verdict, c.Found, c.Target)
			}
		}
	}
	if o.Error != "" {
		fmt.Fprintf(out, "  FAILED: %s\n", o.Error)
	}
	fmt.Fprintln(out)
}

func (r *report) save(path string) error {
	text, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}

// verdict fails if any bench did, or missed a target.
func (r *report) verdict(out io.Writer) error {
	var faults []string
	counts := map[verdict]int{}
	for _, o := range r.Benches {
		if o.Error != "" {
			faults = append(faults, fmt.Sprintf("%s: %.300s", o.Name, o.Error))
		}
		for _, f := range o.Figures {
			for _, c := range f.Checks {
				if counts[c.Verdict]++; c.Verdict == missed {
					faults = append(faults, fmt.Sprintf("%s: %s: %s; the target is %s", o.Name, f.Name, c.Found, c.Target))
				}
			}
		}
	}
	fmt.Fprintf(out, "Targets: %d met, %d missed, %d not judged.\n", counts[met], counts[missed], counts[notJudged])
	if len(faults) > 0 {
		return fmt.Errorf("failed:\n  %s", strings.Join(faults, "\n  "))
	}
	fmt.Fprintln(out, "Every answer was right.")
	return nil
}
