package verdict

import (
	"math"
	"slices"
	"time"
)

const (
	// blocks is how many equal spans the load after warm-up is cut into.
	blocks = 12
	// minBlocks is how many of them must have samples.
	minBlocks = 8
	// z95 is how many standard deviations enclose 95% of a normal distribution.
	z95 = 1.96
)

// A Slope is a line fitted to the floor of a resource after warm-up, in the
// resource's unit.
type Slope struct {
	Resource, Unit string
	From, To       time.Duration // the end of warm-up, and of the load
	Start, End     float64       // the line's values at those times
	PerHour        float64
	Low, High      float64 // the 95% interval of PerHour
}

// WarmUp is when warm-up ends: after a quarter of the load.
func (s Series) WarmUp() time.Duration { return s.Length / 4 }

// Slopes fits a line to each resource that was sampled often enough. A load
// shorter than MinLoad has none.
func (s Series) Slopes() (slopes []Slope) {
	for _, r := range Resources {
		if slope, ok := s.slope(r); ok {
			slopes = append(slopes, slope)
		}
	}
	return slopes
}

func (s Series) slope(r Resource) (Slope, bool) {
	floors := s.floors(r)
	if s.Length < MinLoad || len(floors) < minBlocks {
		return Slope{}, false
	}
	l := fit(floors)
	return Slope{
		Resource: r.Name, Unit: r.Unit, From: s.WarmUp(), To: s.Length,
		Start: l.at(s.WarmUp().Hours()), End: l.at(s.Length.Hours()),
		PerHour: l.slope, Low: l.low, High: l.high,
	}, true
}

type point struct{ hours, value float64 }

// floors reduces each block to the lower quartile of its samples: a collector's
// sawtooth and bursts of work lift some samples, but a leak lifts them all.
func (s Series) floors(r Resource) (floors []point) {
	var times, values [blocks][]float64
	from := s.WarmUp()
	for _, sample := range s.Load {
		if v, ok := r.Value(sample.Usage); ok && sample.At >= from && sample.At < s.Length {
			i := (sample.At - from) * blocks / (s.Length - from)
			times[i], values[i] = append(times[i], sample.At.Hours()), append(values[i], v)
		}
	}
	for i := range blocks {
		if len(values[i]) > 0 {
			floors = append(floors, point{quantile(times[i], 0.5), quantile(values[i], 0.25)})
		}
	}
	return floors
}

type line struct{ intercept, slope, low, high float64 }

func (l line) at(hours float64) float64 { return l.intercept + l.slope*hours }

// fit takes the median of the slopes between all pairs of points (Theil and Sen),
// and the interval from their ranks.
func fit(points []point) (l line) {
	var slopes, offsets []float64
	for i, a := range points {
		for _, b := range points[i+1:] {
			slopes = append(slopes, (b.value-a.value)/(b.hours-a.hours))
		}
	}
	l.slope = quantile(slopes, 0.5)
	for _, p := range points {
		offsets = append(offsets, p.value-l.slope*p.hours)
	}
	l.intercept = quantile(offsets, 0.5)
	n := float64(len(points))
	reach := z95 * math.Sqrt(n*(n-1)*(2*n+5)/18) / float64(2*len(slopes))
	l.low, l.high = quantile(slopes, 0.5-reach), quantile(slopes, 0.5+reach)
	return l
}

// quantile interpolates between the two nearest values.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	rank, part := math.Modf(min(max(q, 0), 1) * float64(len(sorted)-1))
	below, above := sorted[int(rank)], sorted[min(int(rank)+1, len(sorted)-1)]
	return below + part*(above-below)
}
