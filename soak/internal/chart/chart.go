// Package chart draws a resource over the time of a load, as SVG.
package chart

import (
	_ "embed"
	"encoding/xml"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Style is the CSS that charts need, with its colours for light and dark.
//
//go:embed style.css
var Style string

// A chart's size, and the edges of the area in which its lines are drawn. The point
// at rest lies to the right of that.
const (
	Width, Height = 300, 164

	left, right, top, bottom = 50, 260, 10, 128
	restAt                   = 284
)

// A Point is a value at a time since the load began.
type Point struct {
	At    time.Duration
	Value float64
}

// A Line is what was measured of one daemon. Only Load is needed.
type Line struct {
	Load []Point
	Fit  []Point // the ends of the fitted line
	Rest *float64
}

// A Chart has a linear scale from zero, which is its own.
type Chart struct {
	Title          string // for those who cannot see it
	Unit           string // empty for a count
	Second         bool   // it takes the second of the two colours
	Length, WarmUp time.Duration
	Limit          float64 // 0 is none
	Lines          []Line
}

// Colour is the class that sets --line to the chart's colour.
func (c Chart) Colour() string {
	if c.Second {
		return "second"
	}
	return "first"
}

// SVG returns the chart as an element whose corner is at x and y.
func (c Chart) SVG(x, y int) string {
	d := drawing{Chart: c}
	d.Length = max(c.Length, time.Second)
	d.scale()
	d.printf(`<svg class="chart %s" x="%d" y="%d" width="%d" height="%d" viewBox="0 0 %[4]d %[5]d" role="img"><title>%s</title>`,
		c.Colour(), x, y, Width, Height, escape(c.Title))
	if c.WarmUp > 0 {
		d.printf(`<path class="warm" d="M%d %dH%.0fV%dH%[1]dz"/>`, left, top, d.x(c.WarmUp), bottom)
	}
	d.valueAxis()
	d.timeAxis()
	// Samples too close to tell apart become a band, coarser if there are many lines.
	spans := max(40, (right-left)/max(3, len(c.Lines)))
	for _, l := range c.Lines {
		if len(l.Load) <= 2*spans {
			d.path("load", l.Load)
			continue
		}
		highs, lows := envelope(l.Load, d.Length, spans)
		slices.Reverse(lows)
		d.path("load band", slices.Concat(l.Load[:1], highs, lows, l.Load[:1]))
	}
	for _, l := range c.Lines {
		d.path("fit", l.Fit)
		if l.Rest != nil {
			d.printf(`<circle cx="%d" cy="%.0f" r="3.5"/>`, restAt, d.y(*l.Rest))
		}
	}
	d.limit()
	return d.out.String() + "</svg>"
}

// Text returns a text element of a class.
func Text(class string, x, y float64, text string) string {
	return fmt.Sprintf(`<text class="%s" x="%.0f" y="%.0f">%s</text>`, escape(class), x, y, escape(text))
}

func escape(text string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(text)) // a Builder takes every write
	return b.String()
}

type drawing struct {
	Chart
	step  float64 // between the value axis's marks
	steps int
	out   strings.Builder
}

func (d *drawing) printf(format string, args ...any) { fmt.Fprintf(&d.out, format, args...) }

func (d *drawing) x(at time.Duration) float64 {
	return left + (right-left)*min(1, float64(at)/float64(d.Length))
}

func (d *drawing) y(value float64) float64 {
	return bottom - (bottom-top)*min(1, max(0, value/(d.step*float64(d.steps))))
}

// scale makes room for every value, and for the limit unless that would flatten them.
func (d *drawing) scale() {
	most := 0.0
	for _, l := range d.Lines {
		for _, p := range l.Load {
			most = max(most, p.Value)
		}
		if l.Rest != nil {
			most = max(most, *l.Rest)
		}
	}
	if d.Limit <= 5*most {
		most = max(most, d.Limit)
	}
	if most == 0 {
		most = 0.9
	}
	most *= 1.05
	if d.step = roundStep(most / 5); d.Unit == "" {
		d.step = max(1, d.step)
	}
	d.steps = int(math.Ceil(most / d.step))
}

// roundStep returns the least of 1, 2 or 5 times a power of ten that reaches step.
func roundStep(step float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(step)))
	for _, factor := range []float64{1, 2, 5} {
		if step <= factor*power {
			return factor * power
		}
	}
	return 10 * power
}

func (d *drawing) valueAxis() {
	var grid strings.Builder
	for i := range d.steps + 1 {
		value := d.step * float64(i)
		fmt.Fprintf(&grid, "M%d %.0fH%d", left, d.y(value), restAt+10)
		d.out.WriteString(Text("end", left-5, d.y(value)+4, short(value)))
	}
	d.printf(`<path class="grid" d="%s"/>`, &grid)
	unit := d.Unit
	if unit == "" {
		unit = "count"
	}
	d.printf(`<g transform="rotate(-90)">%s</g>`, Text("mid", -(top+bottom)/2, 11, unit))
}

func (d *drawing) timeAxis() {
	unit, name := time.Second, "seconds"
	if d.Length > 5*time.Hour {
		unit, name = time.Hour, "hours"
	} else if d.Length > 4*time.Minute {
		unit, name = time.Minute, "minutes"
	}
	length := float64(d.Length) / float64(unit)
	step := max(1, roundStep(length/6.5))
	for at := 0.0; at <= length*1.01; at += step {
		d.out.WriteString(Text("mid", d.x(time.Duration(at*float64(unit))), bottom+15, short(at)))
	}
	d.out.WriteString(Text("mid", (left+right)/2, bottom+30, name+" of load") + Text("mid", restAt+2, bottom+15, "rest"))
}

func (d *drawing) limit() {
	label := "limit " + short(math.Round(d.Limit*10)/10)
	switch y := d.y(d.Limit); {
	case d.Limit == 0:
	case y == top:
		d.out.WriteString(Text("limit end", right, top+12, label+" ↑"))
	default:
		d.printf(`<path class="limit" d="M%d %.0fH%d"/>%s`, left, y, right, Text("limit end", right, y-4, label))
	}
}

// path writes each step from the point before it, in tenths, and joins level steps.
func (d *drawing) path(class string, points []Point) {
	if len(points) == 0 {
		return
	}
	place := func(p Point) (x, y int) { return int(math.Round(10 * d.x(p.At))), int(math.Round(10 * d.y(p.Value))) }
	x, y := place(points[0])
	d.printf(`<path class="%s" transform="scale(.1)" d="M%d %dl0 0`, class, x, y)
	for i, p := range points[1:] {
		nextX, nextY := place(p)
		if i+2 < len(points) && nextY == y {
			if afterX, afterY := place(points[i+2]); afterY == y && (nextX-x)*(afterX-nextX) >= 0 {
				continue
			}
		}
		d.printf(" %d %d", nextX-x, nextY-y)
		x, y = nextX, nextY
	}
	d.out.WriteString(`"/>`)
}

// envelope returns the highest and the lowest value in each span of time.
func envelope(points []Point, length time.Duration, spans int) (highs, lows []Point) {
	span := func(p Point) time.Duration { return p.At / (length / time.Duration(spans)) }
	for i, p := range points {
		if i == 0 || span(p) != span(points[i-1]) {
			highs, lows = append(highs, p), append(lows, p)
		}
		if n := len(highs) - 1; p.Value >= highs[n].Value {
			highs[n] = p
		}
		if n := len(lows) - 1; p.Value <= lows[n].Value {
			lows[n] = p
		}
	}
	return highs, lows
}

func short(value float64) string {
	switch {
	case value >= 1e6:
		return short(value/1e6) + "M"
	case value >= 1e4:
		return short(value/1e3) + "k"
	}
	return strconv.FormatFloat(value, 'g', 5, 64)
}
