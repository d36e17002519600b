package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/brine/brine/soak/internal/verdict"
)

// report judges a scenario, and prints its figures and each check that did not pass.
func report(out io.Writer, series []verdict.Series, work []verdict.Work) (checks []verdict.Check) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(series) > 0 {
		fmt.Fprintln(table, "  memory, MB\tidle\twarm\tend\tpeak\trest\tdescriptors\tthreads\tchildren\tzombies\tCPU")
	}
	for _, s := range series {
		checks = append(checks, s.Judge()...)
		warm, end := "-", "-"
		if early, late, ok := s.Levels(); ok {
			warm, end = megabytes(early), megabytes(late)
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\t%s\t%d -> %d\t%d -> %d\t%d -> %d\t%d\t%.1f s\n", s.Name,
			megabytes(s.Idle.RSS), warm, end, megabytes(s.Peak()), megabytes(s.Rest.RSS),
			s.Idle.Descriptors, s.Rest.Descriptors, s.Idle.Threads, s.Rest.Threads,
			s.Idle.Children, s.Rest.Children, s.Rest.Zombies, (s.Rest.CPU - s.Idle.CPU).Seconds())
	}
	fmt.Fprintln(table, "\n  work\tbegun\tdone\ta second")
	for _, w := range work {
		checks = append(checks, w.Judge())
		rate := "-"
		if len(series) > 0 {
			rate = fmt.Sprintf("%.1f", float64(w.Done)/series[0].Length.Seconds())
		}
		fmt.Fprintf(table, "  %s\t%d\t%d\t%s\n", w.Name, w.Begun, w.Done, rate)
	}
	fmt.Fprintln(table)
	_ = table.Flush() // with the output gone, the exit code still tells the verdict

	var unjudged []string
	for _, c := range checks {
		switch line := c.Name + ": " + c.Detail; {
		case c.Outcome == verdict.Failed:
			fmt.Fprintf(out, "  FAILED: %s, %s\n", c.Subject, line)
		case c.Outcome == verdict.NotJudged && !slices.Contains(unjudged, line):
			unjudged = append(unjudged, line)
			fmt.Fprintf(out, "  Not judged: %s.\n", line)
		}
	}
	fmt.Fprintf(out, "  %s.\n\n", summary(checks))
	return checks
}

func megabytes(bytes int64) string { return fmt.Sprintf("%.1f", float64(bytes)/verdict.MB) }

func summary(checks []verdict.Check) string {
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
