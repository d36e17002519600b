package verdict

import (
	"fmt"
	"slices"
	"strings"
)

// growth judges the slopes that have limits.
func (s Series) growth() (checks []Check) {
	limits := s.Limits
	if limits.Growth == 0 && limits.CacheGrowth == 0 {
		return nil
	}
	if s.Length < MinLoad {
		return []Check{{s.Name, "growth", NotJudged, fmt.Sprintf("no slope was judged, which takes at least %.0f s of load", MinLoad.Seconds())}}
	}
	if limits.Growth > 0 {
		checks = slices.Concat(s.memoryGrowth(), s.countGrowth())
	}
	if limits.CacheGrowth > 0 {
		checks = append(checks, s.trend(CacheBytes, float64(limits.CacheGrowth)/MB, 0), s.trend(CacheInodes, max(countNoise, s.warm(CacheInodes)/10), 0))
	}
	return checks
}

func (s Series) memoryGrowth() (checks []Check) {
	noise := float64(s.Limits.Growth) / MB
	judge := func(r Resource, creep float64) {
		checks = append(checks, s.trend(r, noise, creep))
		if s.Length >= CreepLoad {
			checks = append(checks, s.creep(r, creep))
		}
	}
	judge(s.lasting(RSS), RSSCreep)
	if s.has(LiveHeap) {
		judge(LiveHeap, HeapCreep)
	}
	// A child may last as long as the load, and grow.
	if s.Idle.Children == 0 && s.Most(Children) > 0 {
		checks = append(checks, s.trend(childRSS, noise, RSSCreep))
	}
	if s.Length < CreepLoad {
		checks = append(checks, Check{s.Name, "creep", NotJudged, fmt.Sprintf("that takes at least %.0f minutes of load", CreepLoad.Minutes())})
	}
	return checks
}

func (s Series) countGrowth() (checks []Check) {
	for _, r := range []Resource{Goroutines, Descriptors, Threads, Children} {
		if !s.has(r) {
			continue
		}
		r = s.lasting(r)
		noise := max(countNoise, s.Limits.Counts)
		if r.Name == Threads.Name {
			noise = max(noise, s.Limits.Threads)
		}
		checks = append(checks, s.trend(r, max(float64(noise), s.warm(r)/10), 0))
	}
	return checks
}

// trend fails a resource that clearly gained more than noise, and faster than creep
// an hour. A pass names the slowest growth that it rules out, which is never within
// the noise, however level the samples were.
func (s Series) trend(r Resource, noise, creep float64) Check {
	name := r.Name + " growth"
	slope, ok := s.slope(r)
	if !ok {
		return s.tooFewSamples(name)
	}
	limit := max(noise/slope.hours(), creep)
	if slope.Low > limit {
		return check(s.Name, name, false, "from %.1f to %s, or %s; the noise floor is %s",
			slope.Start, amount(slope.End, r.Unit), slope, amount(limit*slope.hours(), r.Unit))
	}
	return check(s.Name, name, true, "%s; this rules out more than %s an hour", slope, amount(max(slope.High, limit), r.Unit))
}

// creep passes only if the whole interval is under the limit, and fails if the
// slope itself is not.
func (s Series) creep(r Resource, limit float64) Check {
	name := r.Name + " creep"
	slope, ok := s.slope(r)
	if !ok {
		return s.tooFewSamples(name)
	}
	c := check(s.Name, name, slope.High < limit, "%s; the limit is %s", slope, amount(limit, r.Unit))
	if slope.PerHour < limit && limit <= slope.High {
		c.Outcome, c.Detail = NotJudged, fmt.Sprintf("%s has %s, which is within the interval", s.Name, c.Detail)
	}
	return c
}

func (s Series) tooFewSamples(name string) Check {
	return Check{s.Name, name, NotJudged, "too few samples of " + s.Name + " have it"}
}

func (s Slope) String() string {
	return fmt.Sprintf("%s an hour (95%%: %.2f to %.2f)", strings.TrimSpace(fmt.Sprintf("%+.2f %s", s.PerHour, s.Unit)), s.Low, s.High)
}

func amount(v float64, unit string) string { return strings.TrimSpace(fmt.Sprintf("%.1f %s", v, unit)) }
