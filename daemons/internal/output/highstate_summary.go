package output

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/brine/brine/framing/value"
)

// tally counts one host's states.
type tally struct {
	total, succeeded, failed, notRun, changed, warned int

	serial, parallel float64 // milliseconds: the sum of one kind, the longest of the other
}

func (t *tally) count(s state, changed bool) {
	t.total++
	switch result := s.Get("result"); {
	case result == nil:
		t.notRun++
	case value.Equal(result, true):
		t.succeeded++
	case value.Equal(result, false):
		t.failed++
	}
	if changed {
		t.changed++
	}
	number, _, _ := strings.Cut(s.field("duration"), " ms")
	ms, _ := strconv.ParseFloat(number, 64) // a state without a duration adds nothing
	if s.Has("__parallel__") {
		t.parallel = max(t.parallel, ms)
	} else {
		t.serial += ms
	}
}

func (t *tally) summary(host string, opts Options) []string {
	width := len("Succeeded: ")
	if t.total > 0 {
		width += len(strconv.Itoa(max(t.succeeded, t.failed, t.notRun, t.warned)))
	}
	rule := strings.Repeat("-", width)
	row := func(c color, label string, n any) string {
		return opts.paint(c, label+": "+padLeft(value.Str(value.Of(n)), width-len(label)-2))
	}
	failColor := cyan
	if t.failed > 0 {
		failColor = red
	}
	lines := []string{
		opts.show(cyan, "\nSummary for "+host+"\n"+rule),
		row(green, "Succeeded", t.succeeded+t.notRun) + t.changeNote(opts),
		row(failColor, "Failed", t.failed),
	}
	if opts.State.Percent && t.total > 0 {
		lines = append(lines, row(green, "Success %", t.percent(t.succeeded+t.notRun)), row(failColor, "Failure %", t.percent(t.failed)))
	}
	if t.warned > 0 {
		lines = append(lines, row(lightRed, "Warnings", t.warned))
	}
	lines = append(lines, opts.paint(cyan, fmt.Sprintf("%s\nTotal states run: %*d", rule, width-7, t.total)))
	if !opts.State.NoProfile {
		elapsed, unit := t.serial+t.parallel, "ms"
		if elapsed > 999 {
			elapsed, unit = elapsed/1000, "s"
		}
		lines = append(lines, opts.paint(cyan, fmt.Sprintf("Total run time: %*.3f %s", width-5, elapsed, unit)))
	}
	return lines
}

func (t *tally) changeNote(opts Options) string {
	var notes []string
	if t.notRun > 0 {
		notes = append(notes, opts.paint(lightYellow, fmt.Sprintf("unchanged=%d", t.notRun)))
	}
	if t.changed > 0 {
		notes = append(notes, opts.paint(green, fmt.Sprintf("changed=%d", t.changed)))
	}
	if notes == nil {
		return ""
	}
	return " (" + strings.Join(notes, ", ") + ")"
}

// percent rounds in decimal, as Python's round(x, 2) does.
func (t *tally) percent(n int) float64 {
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.2f", float64(n)/float64(t.total)*100), 64)
	return rounded
}
