package verdict

import (
	"math"
	"slices"
)

const (
	// z95 is how many standard deviations enclose 95% of a normal distribution.
	z95 = 1.96
	// maxCorrelation keeps an interval finite. It widens one threefold.
	maxCorrelation = 0.8
)

type point struct{ hours, value float64 }

type line struct{ intercept, slope, low, high float64 }

func (l line) at(hours float64) float64 { return l.intercept + l.slope*hours }

// fit takes the median of the slopes between all pairs of points (Theil and Sen),
// which a few stray points do not move. The interval comes from the ranks of those
// slopes, and is widened as far as neighbouring points stray together.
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
	r := correlation(offsets)
	widen := math.Sqrt((1 + r) / (1 - r))
	l.low = l.slope + widen*(quantile(slopes, 0.5-reach)-l.slope)
	l.high = l.slope + widen*(quantile(slopes, 0.5+reach)-l.slope)
	return l
}

// correlation estimates that of each residual with the next, from 0 to maxCorrelation.
func correlation(residuals []float64) float64 {
	n := float64(len(residuals))
	var mean, squares, products float64
	for _, v := range residuals {
		mean += v / n
	}
	for i, v := range residuals {
		squares += (v - mean) * (v - mean)
		if i > 0 {
			products += (v - mean) * (residuals[i-1] - mean)
		}
	}
	if squares == 0 {
		return 0
	}
	// Taking a line out of n points lowers a correlation r by about (2+4r)/n.
	return min(max((n*products/squares+2)/(n-4), 0), maxCorrelation)
}

// quantile interpolates between the two nearest values.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	rank, part := math.Modf(min(max(q, 0), 1) * float64(len(sorted)-1))
	below, above := sorted[int(rank)], sorted[min(int(rank)+1, len(sorted)-1)]
	return below + part*(above-below)
}
