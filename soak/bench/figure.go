package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// The names of the sides that targets speak of.
const (
	brineSide  = "Brine"
	pythonSide = "Salt 3008"
	natsSide   = "nats-server"
)

type unit string

const (
	seconds   unit = "seconds"
	octets    unit = "bytes"
	perSecond unit = "a second" // the one unit of which more is better
	coreShare unit = "cores"
	plain     unit = "count"
)

func (u unit) format(v float64) string {
	switch {
	case u == octets && v < 1e6:
		return digits(v/1e3) + " kB"
	case u == octets:
		return digits(v/1e6) + " MB"
	case u == coreShare:
		return digits(v*100) + "%"
	case u != seconds:
		return digits(v)
	case v < 1e-3:
		return digits(v*1e6) + " µs"
	case v < 1:
		return digits(v*1e3) + " ms"
	}
	return digits(v) + " s"
}

// digits gives three significant digits, with no exponent.
func digits(v float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'e', 2, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// A measure is something that is measured, and what is asked of it.
type measure struct {
	Name    string `json:"name"`
	Unit    unit   `json:"unit"`
	targets []target
}

func newMeasure(name string, u unit, targets ...target) *measure { return &measure{name, u, targets} }

// A figure is a measure with its values.
type figure struct {
	*measure
	Sides  []*series `json:"sides"`
	Checks []check   `json:"checks"`
}

// A series is one side's values, a round each.
type series struct {
	Side   string    `json:"side"`
	Values []float64 `json:"values"`
	Median float64   `json:"median"`
	Low    float64   `json:"low"`
	High   float64   `json:"high"`
}

func (f *figure) side(name string) *series {
	if i := slices.IndexFunc(f.Sides, func(s *series) bool { return s.Side == name }); i >= 0 {
		return f.Sides[i]
	}
	return nil
}

func (f *figure) add(side string, v float64) {
	if f.side(side) == nil {
		f.Sides = append(f.Sides, &series{Side: side})
	}
	s := f.side(side)
	s.Values = append(s.Values, v)
	s.Median, s.Low, s.High = median(s.Values), slices.Min(s.Values), slices.Max(s.Values)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (f *figure) summarise(judge bool) {
	for _, t := range f.targets {
		c := t(f)
		if !judge {
			c.Verdict = notJudged
		}
		f.Checks = append(f.Checks, c)
	}
}

type verdict string

const (
	met       verdict = "met"
	missed    verdict = "MISSED"
	notJudged verdict = "not judged"
)

// A check is a target held against the medians.
type check struct {
	Target  string  `json:"target"`
	Found   string  `json:"found"`
	Verdict verdict `json:"verdict"`
}

func (c check) judged(found string, ok bool) check {
	c.Found, c.Verdict = found, missed
	if ok {
		c.Verdict = met
	}
	return c
}

type target func(*figure) check

// beats asks that Brine be so many times as good as another side.
func beats(other string, times float64) target {
	return func(f *figure) check {
		c := check{Target: fmt.Sprintf("at least %vx as good as %s", times, other), Verdict: notJudged}
		ours, theirs := f.side(brineSide), f.side(other)
		if ours == nil || theirs == nil {
			return c
		}
		ratio := theirs.Median / ours.Median
		if f.Unit == perSecond {
			ratio = 1 / ratio
		}
		// A value of zero is a fault of the measurement.
		return c.judged(digits(ratio)+"x", ratio >= times && !math.IsInf(ratio, 0))
	}
}

// atMost bounds a side's median.
func atMost(side string, limit float64) target {
	return func(f *figure) check {
		c := check{Target: fmt.Sprintf("at most %s with %s", f.Unit.format(limit), side), Verdict: notJudged}
		if s := f.side(side); s != nil {
			return c.judged(f.Unit.format(s.Median), s.Median <= limit)
		}
		return c
	}
}

// maxGrowth is tenfold and a tenth for noise, without which a cost that is
// exactly in proportion would fail half of the runs.
const maxGrowth = 11

// inProportion is for two sides, of which the second has ten times the work.
func inProportion(f *figure) check {
	c := check{Target: fmt.Sprintf("at most %dx for ten times the work", maxGrowth), Verdict: notJudged}
	if len(f.Sides) != 2 {
		return c
	}
	ratio := f.Sides[1].Median / f.Sides[0].Median
	return c.judged(digits(ratio)+"x", ratio > 0 && ratio <= maxGrowth)
}
