package result

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/soak/internal/verdict"
)

// A table is shown alike in the terminal and on the page. Its first row is its head.
type table [][]string

// A group is like daemons, such as minion1 and minion2.
type group struct {
	stem   string
	series []verdict.Series
}

func (g group) name() string {
	if len(g.series) == 1 {
		return g.series[0].Name
	}
	return fmt.Sprintf("%s ×%d", g.stem, len(g.series))
}

func (s Scenario) groups() (groups []group) {
	for _, series := range s.Series {
		stem := strings.TrimRight(series.Name, "0123456789-_ ")
		i := slices.IndexFunc(groups, func(g group) bool { return g.stem == stem })
		if i < 0 {
			i, groups = len(groups), append(groups, group{stem: stem})
		}
		groups[i].series = append(groups[i].series, series)
	}
	return groups
}

// most is the greatest value of any of the group's daemons.
func (g group) most(value func(verdict.Series) float64) (most float64) {
	for _, s := range g.series {
		most = max(most, value(s))
	}
	return most
}

// has reports whether the resource was measured.
func (g group) has(r verdict.Resource) bool {
	return slices.ContainsFunc(g.series, func(s verdict.Series) bool {
		_, idle := r.Value(s.Idle)
		return idle || s.Most(r) > 0
	})
}

// peak is the most in any sample. For RSS the kernel may know of more between them.
func (g group) peak(r verdict.Resource) float64 {
	if r.Name == verdict.RSS.Name {
		return max(g.judgedPeak(), g.most(func(s verdict.Series) float64 { return s.Most(r) }))
	}
	return g.most(func(s verdict.Series) float64 { return s.Most(r) })
}

func (g group) judgedPeak() float64 {
	return g.most(func(s verdict.Series) float64 { return float64(s.Peak()) / verdict.MB })
}

// rested reports whether a sample was taken after the load.
func rested(s verdict.Series) bool { return s.Rest.RSS > 0 }

// levels gives a resource when idle, at its peak and at rest.
func (g group) levels(r verdict.Resource) string {
	if !g.has(r) {
		return "-"
	}
	idle := g.most(func(s verdict.Series) float64 { v, _ := r.Value(s.Idle); return v })
	rest := "-"
	if rested(g.series[0]) {
		rest = amount(r, g.most(func(s verdict.Series) float64 { v, _ := r.Value(s.Rest); return v }))
	}
	return amount(r, idle) + " / " + amount(r, g.peak(r)) + " / " + rest
}

func (g group) cpu() float64 {
	return g.most(func(s verdict.Series) float64 { return s.Most(verdict.CPU) - s.Idle.CPU.Seconds() })
}

func amount(r verdict.Resource, value float64) string {
	if r.Unit == "" || value >= 1000 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.1f", value)
}

func heading(r verdict.Resource) string {
	if r.Unit == "" {
		return r.Name
	}
	return r.Name + ", " + r.Unit
}

// slopes returns those that were saved with the scenario, or else fits them.
func (s Scenario) slopes(series verdict.Series) []verdict.Slope {
	if s.Slopes != nil {
		return s.Slopes[series.Name]
	}
	return series.Slopes()
}

// fitted returns the scenario with its slopes, so that they are fitted only once.
func (s Scenario) fitted() Scenario {
	slopes := map[string][]verdict.Slope{}
	for _, series := range s.Series {
		if found := s.slopes(series); len(found) > 0 {
			slopes[series.Name] = found
		}
	}
	s.Slopes = slopes
	return s
}

func (r Run) fitted() Run {
	r.Scenarios = slices.Clone(r.Scenarios)
	for i, s := range r.Scenarios {
		r.Scenarios[i] = s.fitted()
	}
	return r
}

func (s Scenario) hasSlopes() bool { return len(s.fitted().Slopes) > 0 }

// steepest returns the greatest of the daemons' slopes of a resource.
func (s Scenario) steepest(r verdict.Resource, among ...verdict.Series) (steepest verdict.Slope, ok bool) {
	for _, series := range among {
		for _, slope := range s.slopes(series) {
			if slope.Resource == r.Name && (!ok || slope.PerHour > steepest.PerHour) {
				steepest, ok = slope, true
			}
		}
	}
	return steepest, ok
}

func slopeText(s verdict.Slope, ok bool) string {
	if !ok {
		return "-"
	}
	return fmt.Sprintf("%s (%s to %s)", signed(s.PerHour), signed(s.Low), signed(s.High))
}

func signed(value float64) string {
	switch size := math.Abs(value); {
	case size < 0.005:
		return "0"
	case size < 1:
		return fmt.Sprintf("%+.2f", value)
	case size < 10:
		return fmt.Sprintf("%+.1f", value)
	}
	return fmt.Sprintf("%+.0f", value)
}

// lasting writes a time to the second, without the zeros of 1h0m0s.
func lasting(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Round(time.Second).String())
}

func (s Scenario) length() (longest time.Duration) {
	for _, series := range s.Series {
		longest = max(longest, series.Length)
	}
	return longest
}

// tables returns the scenario's figures. A group's row has the most of its daemons.
func (s Scenario) tables() (tables []table) {
	const levels = "idle / peak / rest"
	across := func(corner string, cell func(group, verdict.Resource) string, resources ...verdict.Resource) table {
		t := table{{corner}}
		for _, r := range resources {
			t[0] = append(t[0], heading(r))
		}
		for _, g := range s.groups() {
			row := []string{g.name()}
			for _, r := range resources {
				row = append(row, cell(g, r))
			}
			t = append(t, row)
		}
		return t
	}
	if len(s.Series) > 0 {
		memory := across(levels, group.levels, verdict.RSS, verdict.PSS, verdict.LiveHeap)
		counts := across(levels, group.levels, verdict.Goroutines, verdict.Descriptors, verdict.Threads, verdict.Children, verdict.Zombies)
		memory[0], counts[0] = append(memory[0], "judged peak"), append(counts[0], heading(verdict.CPU))
		for i, g := range s.groups() {
			memory[i+1] = append(memory[i+1], amount(verdict.RSS, g.judgedPeak()))
			counts[i+1] = append(counts[i+1], amount(verdict.CPU, g.cpu()))
		}
		tables = append(tables, memory, counts)
	}
	if s.hasSlopes() {
		slope := func(g group, r verdict.Resource) string { return slopeText(s.steepest(r, g.series...)) }
		tables = append(tables, across("slope/h (95%)", slope, verdict.RSS, verdict.LiveHeap, verdict.Goroutines, verdict.Descriptors))
	}
	work := table{{"work", "begun", "done", "a second"}}
	for _, w := range s.Work {
		rate := "-"
		if s.length() > 0 {
			rate = fmt.Sprintf("%.1f", float64(w.Done)/s.length().Seconds())
		}
		work = append(work, []string{w.Name, fmt.Sprint(w.Begun), fmt.Sprint(w.Done), rate})
	}
	if len(work) > 1 {
		tables = append(tables, work)
	}
	return tables
}

var summaryHead = []string{"scenario", "on", "result", "checks", "load", "master", "minion", "API", "RSS, MB/h", "heap, MB/h"}

const summaryKey = "Master, minion and API give the peak RSS of the process tree in MB. Slopes are the steepest daemon's."

func (s Scenario) summaryRow() []string {
	row := []string{s.Name, s.impls(), s.outcome(), "-", "-"}
	if len(s.Checks) > 0 {
		count := map[verdict.Outcome]int{}
		for _, c := range s.Checks {
			count[c.Outcome]++
		}
		row[3] = fmt.Sprintf("%d of %d", count[verdict.Passed], count[verdict.Passed]+count[verdict.Failed])
	}
	if s.length() > 0 {
		row[4] = lasting(s.length())
	}
	for _, role := range roles {
		if g := s.role(role); len(g.series) > 0 {
			row = append(row, amount(verdict.RSS, g.peak(verdict.RSS)))
		} else {
			row = append(row, "-")
		}
	}
	for _, r := range []verdict.Resource{verdict.RSS, verdict.LiveHeap} {
		if slope, ok := s.steepest(r, s.Series...); ok {
			row = append(row, signed(slope.PerHour))
		} else {
			row = append(row, "-")
		}
	}
	return row
}

var roles = []string{"master", "minion", "api"}

func (s Scenario) role(role string) group {
	return group{role, slices.DeleteFunc(slices.Clone(s.Series), func(series verdict.Series) bool { return series.Role != role })}
}
