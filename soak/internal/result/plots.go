package result

import (
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/soak/internal/chart"
	"github.com/brine/brine/soak/internal/verdict"
)

// A play is a scenario as one of several runs played it.
type play struct {
	Scenario
	run string // empty if there is only one
}

func (p play) label(impls string) string {
	if p.run == "" {
		return impls
	}
	return impls + ", " + p.run
}

// byName gathers the plays of each scenario, with those of Brine alone first.
func byName(runs []Run) (all [][]play) {
	for n, r := range runs {
		for _, s := range r.Scenarios {
			p := play{Scenario: s.fitted()}
			if len(runs) > 1 {
				p.run = fmt.Sprintf("run %d", n+1)
			}
			i := slices.IndexFunc(all, func(plays []play) bool { return plays[0].Name == s.Name })
			if i < 0 {
				i, all = len(all), append(all, nil)
			}
			all[i] = append(all[i], p)
		}
	}
	for _, plays := range all {
		slices.SortStableFunc(plays, func(a, b play) int { return strings.Compare(a.impls(), b.impls()) })
	}
	return all
}

// chart draws one resource of a group's daemons, a line for each.
func (s Scenario) chart(g group, r verdict.Resource) chart.Chart {
	first := g.series[0]
	c := chart.Chart{
		Title: fmt.Sprintf("%s of %s, %s", r.Name, g.name(), implName(first.Impl)),
		Unit:  r.Unit, Second: first.Impl != brine, Length: first.Length, WarmUp: first.WarmUp(),
	}
	if !s.Reference {
		c.Limit = g.most(func(series verdict.Series) float64 { return limit(series, r) })
	}
	for _, series := range g.series {
		var line chart.Line
		for _, sample := range slices.Concat([]verdict.Sample{{Usage: series.Idle}}, series.Load) {
			if v, ok := r.Value(sample.Usage); ok {
				line.Load = append(line.Load, chart.Point{At: sample.At, Value: v})
			}
		}
		if v, ok := r.Value(series.Rest); ok && rested(series) {
			line.Rest = &v
		}
		// Many fitted lines would hide the samples, so only the steepest is drawn.
		if slope, ok := s.steepest(r, g.series...); ok && len(c.Lines) == 0 {
			line.Fit = []chart.Point{{At: slope.From, Value: slope.Start}, {At: slope.To, Value: slope.End}}
		}
		c.Lines = append(c.Lines, line)
	}
	return c
}

// limit is the most that a daemon may hold at any moment, or 0.
func limit(s verdict.Series, r verdict.Resource) float64 {
	switch r.Name {
	case verdict.Descriptors.Name:
		return float64(s.Limits.MaxDescriptors)
	case verdict.RSS.Name:
		bytes := s.Limits.MaxRSS
		if gained := s.Idle.RSS + s.Limits.Peak; s.Limits.Peak > 0 && (bytes == 0 || gained < bytes) {
			bytes = gained
		}
		return float64(bytes) / verdict.MB
	}
	return 0
}

// trend describes a group's steepest slope, if it has one.
func (s Scenario) trend(g group, r verdict.Resource) string {
	slope, ok := s.steepest(r, g.series...)
	if !ok {
		return "no slope fitted"
	}
	return fmt.Sprintf("%s an hour (%s to %s)", withUnit(signed(slope.PerHour), r), signed(slope.Low), signed(slope.High))
}

func withUnit(number string, r verdict.Resource) string {
	return strings.TrimSpace(number + " " + r.Unit)
}

// headline is the one figure that a plot is labelled with.
func (g group) headline(r verdict.Resource) string {
	if r.Name == verdict.CPU.Name {
		return withUnit(amount(r, g.cpu()), r) + " since idle"
	}
	return "peak " + g.peakText(r)
}

func (g group) peakText(r verdict.Resource) string { return withUnit(amount(r, g.peak(r)), r) }
