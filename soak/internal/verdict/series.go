package verdict

import (
	"slices"
	"time"

	"github.com/brine/brine/conformance/fleet"
)

// A Sample is a daemon's process tree at a time since the load began.
type Sample struct {
	At time.Duration `json:"at_ns"`
	fleet.Usage
}

// A Series is what was measured of one daemon.
type Series struct {
	Name   string        `json:"name"`
	Role   string        `json:"role"` // master, minion or api
	Impl   string        `json:"impl"` // brine, or the release of Python Salt
	Limits Limits        `json:"limits"`
	Idle   fleet.Usage   `json:"idle"` // before the load
	Length time.Duration `json:"length_ns"`
	Load   []Sample      `json:"load"`
	Rest   fleet.Usage   `json:"rest"` // after it
}

// Judge checks a daemon's peaks, its growth under load and its return to baseline.
func (s Series) Judge() []Check {
	checks := slices.Concat(s.peaks(), s.growth(), s.AtRest())
	if s.has(LiveHeap) {
		checks = append(checks, s.HeapAtRest())
	}
	return checks
}

func (s Series) peaks() []Check {
	gain := s.Peak() - s.Idle.RSS
	checks := []Check{check(s.Name, "peak memory", gain <= s.Limits.Peak,
		"%s above idle; the limit is %s", Megabytes(gain), Megabytes(s.Limits.Peak))}
	if limit := s.Limits.MaxRSS; limit > 0 {
		checks = append(checks, check(s.Name, "peak RSS", s.Peak() <= limit,
			"%s; the limit is %s; the tree's largest samples are %.1f MB of RSS and %.1f MB of PSS",
			Megabytes(s.Peak()), Megabytes(limit), s.Most(RSS), s.Most(PSS)))
	}
	if most, limit := int(s.Most(Descriptors)), s.Limits.MaxDescriptors; limit > 0 {
		checks = append(checks, check(s.Name, "peak descriptors", most <= limit, "%d; the limit is %d", most, limit))
	}
	var oldest time.Duration
	for _, sample := range s.Load {
		oldest = max(oldest, sample.ZombieAge)
	}
	return append(checks, check(s.Name, "zombies under load", oldest < zombieLife,
		"the oldest was seen for %.1f s; the limit is %v", oldest.Seconds(), zombieLife))
}

// AtRest checks that the daemon has let go of what the load made it take, as far
// as that shows without a collection.
func (s Series) AtRest() []Check {
	count := func(name string, rest, baseline, allowance int) Check {
		return check(s.Name, name, rest <= baseline+allowance, "%d at rest, against a baseline of %d and an allowance of %d", rest, baseline, allowance)
	}
	checks := []Check{
		count("sockets and pipes", s.Rest.Descriptors-s.Rest.Files, s.Idle.Descriptors-s.Idle.Files, s.Limits.Sockets),
		count("open files", s.Rest.Files, s.Idle.Files, s.Limits.Files),
		count("threads", s.Rest.Threads, s.warmThreads(), s.Limits.Threads),
		count("children", s.Rest.Children, s.Idle.Children, 0),
		count("zombies", s.Rest.Zombies, 0, 0),
	}
	if s.has(Goroutines) {
		checks = append(checks, count("goroutines", s.Rest.Goroutines, s.Idle.Goroutines, s.Limits.Goroutines))
	}
	if kept := s.Rest.RSS - s.Idle.RSS; s.Limits.Rest > 0 {
		checks = append(checks, check(s.Name, "memory at rest", kept <= s.Limits.Rest,
			"%s above idle; the limit is %s", Megabytes(kept), Megabytes(s.Limits.Rest)))
	}
	return checks
}

// HeapAtRest checks that the live heap is near its warm level, at which the load
// has filled the caches.
func (s Series) HeapAtRest() Check {
	warm := max(s.Idle.LiveHeap, int64(s.warm(LiveHeap)*MB))
	return check(s.Name, "live heap at rest", s.Rest.LiveHeap <= warm+s.Limits.heap(), "%s, against %s when warm and an allowance of %s",
		Megabytes(s.Rest.LiveHeap), Megabytes(warm), Megabytes(s.Limits.heap()))
}

// Peak is the most memory that the daemon has held. A Brine daemon is one process,
// and the commands that it runs are left out. Python Salt works in its children, so
// its peak is the largest sample of the tree. That counts the pages they share once
// for each of them, which Most(PSS) does not.
func (s Series) Peak() int64 {
	peak := s.ownPeak()
	if (fleet.Impl{Name: s.Impl}).IsPython() {
		for u := range s.all {
			peak = max(peak, u.RSS)
		}
	}
	return peak
}

// ownPeak is the most memory that the daemon's own process has held. The kernel
// records it, and misses no moment between samples.
func (s Series) ownPeak() (peak int64) {
	for u := range s.all {
		peak = max(peak, u.PeakRSS, u.RSS-u.ChildRSS)
	}
	return peak
}

// Most is the largest value of a resource in any sample, or 0 if none has it.
func (s Series) Most(r Resource) (most float64) {
	for u := range s.all {
		v, _ := r.Value(u)
		most = max(most, v)
	}
	return most
}

// all yields every sample, from idle to rest.
func (s Series) all(yield func(fleet.Usage) bool) {
	more := yield(s.Idle)
	for _, sample := range s.Load {
		more = more && yield(sample.Usage)
	}
	if more {
		yield(s.Rest)
	}
}

// has reports whether the daemon gives a resource's figures.
func (s Series) has(r Resource) bool {
	_, ok := r.Value(s.Idle)
	return ok
}

// warm is the floor of a resource in the quarter of the load that follows warm-up,
// or 0 with no sample of it.
func (s Series) warm(r Resource) float64 {
	_, values := s.between(r, s.WarmUp(), 2*s.WarmUp())
	if len(values) == 0 {
		return 0
	}
	return quantile(values, 0.25)
}

// warmThreads is the most threads seen by the end of warm-up.
func (s Series) warmThreads() int {
	_, values := s.between(s.lasting(Threads), 0, s.WarmUp())
	return int(slices.Max(append(values, float64(s.Idle.Threads))))
}
