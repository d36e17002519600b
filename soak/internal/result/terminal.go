package result

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// columns is the width to which the terminal's sentences are wrapped.
const columns = 110

// Print writes the scenario's figures, and each check that did not pass.
func (s Scenario) Print(out io.Writer) {
	s = s.fitted()
	for _, t := range s.tables() {
		t.print(out, 1)
	}
	if len(s.groups()) < len(s.Series) {
		say(out, "A row of several daemons has the most of any of them.")
	}
	failures, unjudged := s.remarks()
	for _, text := range failures {
		say(out, "FAILED: "+text)
	}
	for _, text := range unjudged {
		say(out, "Not judged: "+text+".")
	}
	fmt.Fprintf(out, "  %s.\n\n", Count(s.Checks))
}

// Summary writes a row for each scenario, and the run's verdict.
func (r Run) Summary(out io.Writer) {
	r = r.fitted()
	t := table{summaryHead}
	for _, s := range r.Scenarios {
		t = append(t, s.summaryRow())
	}
	t.print(out, 3)
	say(out, summaryKey)
	outcome, why := r.verdict()
	say(out, "The soak: "+outcome+". "+why)
}

// print aligns the first columns, which hold words, to the left, and the figures
// to the right.
func (t table) print(out io.Writer, words int) {
	widths := make([]int, len(t[0]))
	for _, row := range t {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for _, row := range t {
		for i, cell := range row {
			if i < words {
				fmt.Fprintf(out, "  %-*s", widths[i], cell)
			} else {
				fmt.Fprintf(out, "  %*s", widths[i], cell)
			}
		}
		fmt.Fprintln(out)
	}
	fmt.Fprintln(out)
}

// say writes an indented sentence, wrapped between its words.
func say(out io.Writer, text string) {
	line := " "
	for i, word := range strings.Fields(text) {
		if i > 0 && utf8.RuneCountInString(line+word) >= columns {
			fmt.Fprintln(out, line)
			line = "   "
		}
		line += " " + word
	}
	fmt.Fprintln(out, line)
}
