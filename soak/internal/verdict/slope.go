package verdict

import (
	"time"

	"github.com/brine/brine/conformance/fleet"
)

// blocks is how many equal spans the load after warm-up is cut into; twice as many
// if it is long enough to show creep. Two thirds of them must have samples.
const blocks = 12

// A Slope is a line fitted to the floor of a resource after warm-up, in the
// resource's unit.
type Slope struct {
	Resource string        `json:"resource"`
	Unit     string        `json:"unit"`
	From     time.Duration `json:"from_ns"` // the end of warm-up
	To       time.Duration `json:"to_ns"`   // the end of the load
	Start    float64       `json:"start"`   // the line's value at From
	End      float64       `json:"end"`     // and at To
	PerHour  float64       `json:"per_hour"`
	Low      float64       `json:"low_per_hour"`
	High     float64       `json:"high_per_hour"` // with Low, the 95% interval of PerHour
}

func (s Slope) hours() float64 { return (s.To - s.From).Hours() }

// WarmUp is when warm-up ends: after a quarter of the load.
func (s Series) WarmUp() time.Duration { return s.Length / 4 }

// Slopes fits a line to each resource that was sampled often enough. A short load
// has none. If the daemon has no children when idle, the lines of RSS, descriptors
// and threads are those of its own process.
func (s Series) Slopes() (slopes []Slope) {
	for _, r := range Resources {
		if slope, ok := s.slope(s.lasting(r)); ok {
			slopes = append(slopes, slope)
		}
	}
	return slopes
}

// lasting leaves out of a resource what comes and goes, or comes once: the children
// of a daemon that keeps none, and huge pages of code, of which the first call of
// one function can bring in 2 MiB.
func (s Series) lasting(r Resource) Resource {
	value := r.Value
	r.Value = func(u fleet.Usage) (float64, bool) {
		u.RSS += s.Load[len(s.Load)/2].HugeMapped - u.HugeMapped
		if s.Idle.Children == 0 {
			u.RSS -= u.ChildRSS
			u.Descriptors -= u.ChildDescriptors
			u.Threads -= u.ChildThreads
		}
		return value(u)
	}
	return r
}

func (s Series) slope(r Resource) (Slope, bool) {
	if s.Length < MinLoad {
		return Slope{}, false
	}
	n := blocks
	if s.Length >= CreepLoad {
		n *= 2
	}
	floors := s.floors(r, n)
	if len(floors) < n*2/3 {
		return Slope{}, false
	}
	l := fit(floors)
	return Slope{
		Resource: r.Name, Unit: r.Unit, From: s.WarmUp(), To: s.Length,
		Start: l.at(s.WarmUp().Hours()), End: l.at(s.Length.Hours()),
		PerHour: l.slope, Low: l.low, High: l.high,
	}, true
}

// floors reduces each of n blocks to the lowest decile of its samples: a collector's
// sawtooth and bursts of work lift some samples, but a leak lifts them all.
func (s Series) floors(r Resource, n int) (floors []point) {
	edge := func(i int) time.Duration {
		return s.WarmUp() + (s.Length-s.WarmUp())*time.Duration(i)/time.Duration(n)
	}
	for i := range n {
		if hours, values := s.between(r, edge(i), edge(i+1)); len(values) > 0 {
			floors = append(floors, point{quantile(hours, 0.5), quantile(values, 0.1)})
		}
	}
	return floors
}

// between returns the samples of a resource in a span of the load.
func (s Series) between(r Resource, from, to time.Duration) (hours, values []float64) {
	for _, sample := range s.Load {
		if sample.At < from || sample.At >= to {
			continue
		}
		if v, ok := r.Value(sample.Usage); ok {
			hours, values = append(hours, sample.At.Hours()), append(values, v)
		}
	}
	return hours, values
}
