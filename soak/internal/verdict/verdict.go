// Package verdict judges what a soak run measured. It is pure: the same figures
// always get the same verdict.
package verdict

import (
	"fmt"
	"slices"
	"time"

	"github.com/brine/brine/conformance/fleet"
)

// MB is the unit in which memory is limited and reported.
const MB = 1_000_000

const (
	// MinLoad is the shortest load whose memory is judged for growth. A quarter of
	// it spans many collections, and the rise and fall of a stalled subscriber.
	MinLoad = 100 * time.Second
	// minSamples is how many samples each compared quarter needs.
	minSamples = 10
)

// Outcome is the result of one check.
type Outcome int

// The outcomes.
const (
	Passed Outcome = iota
	Failed
	NotJudged
)

var outcomeNames = []string{"passed", "failed", "not judged"}

func (o Outcome) String() string { return outcomeNames[o] }

// MarshalText gives the outcome's name.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads an outcome's name.
func (o *Outcome) UnmarshalText(text []byte) error {
	i := slices.Index(outcomeNames, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not an outcome; they are %q", text, outcomeNames)
	}
	*o = Outcome(i)
	return nil
}

// A Check is one thing that was judged, or that could not be.
type Check struct {
	Subject, Name string
	Outcome       Outcome
	Detail        string
}

// Pass reports whether something was judged and nothing failed.
func Pass(checks []Check) bool {
	has := func(o Outcome) bool {
		return slices.ContainsFunc(checks, func(c Check) bool { return c.Outcome == o })
	}
	return has(Passed) && !has(Failed)
}

func check(subject, name string, ok bool, format string, args ...any) Check {
	c := Check{Subject: subject, Name: name, Detail: fmt.Sprintf(format, args...)}
	if !ok {
		c.Outcome = Failed
	}
	return c
}

// Work counts one kind of work.
type Work struct {
	Name        string
	Begun, Done int64  // done is finished with the right answer
	Fault       string // the first thing that went wrong
}

// Judge passes work that was all done, if there was any.
func (w Work) Judge() Check {
	switch {
	case w.Fault != "":
		return check("work", w.Name, false, "%d of %d done: %s", w.Done, w.Begun, w.Fault)
	case w.Begun == 0:
		return check("work", w.Name, false, "none was begun")
	}
	return check("work", w.Name, w.Done == w.Begun, "%d of %d done", w.Done, w.Begun)
}

// Limits says how much a daemon may gain.
type Limits struct {
	Peak   int64 // bytes above idle, at any moment
	Growth int64 // bytes, from the load's second quarter to its last
	Rest   int64 // bytes above idle once the load has stopped; 0 is no limit
	// Files may stay open in a pool that fills on demand. Sockets and pipes
	// get no allowance.
	Files int
	// Threads above the most seen in warm-up. Go parks the threads it has
	// started, and never ends them.
	Threads int

	// The rest are absolute, and 0 is no limit.
	MaxRSS         int64 // bytes, at any moment
	MaxDescriptors int   // in any sample
}

// A Sample is a daemon's process tree at a time since the load began.
type Sample struct {
	At time.Duration
	fleet.Usage
}

// A Series is what was measured of one daemon.
type Series struct {
	Name   string
	Role   string // master, minion or api
	Impl   string // brine, or the release of Python Salt
	Limits Limits
	Idle   fleet.Usage // before the load
	Length time.Duration
	Load   []Sample
	Rest   fleet.Usage // after it
}

// Judge checks a daemon's peak, its growth under load and its return to
// baseline. Growth is not checked if it has no limit.
func (s Series) Judge() []Check {
	gain := s.Peak() - s.Idle.RSS
	checks := []Check{check(s.Name, "peak memory", gain <= s.Limits.Peak,
		"%s above idle; the limit is %s", Megabytes(gain), Megabytes(s.Limits.Peak))}
	if limit := s.Limits.MaxRSS; limit > 0 {
		checks = append(checks, check(s.Name, "peak RSS", s.Peak() <= limit, "%s; the limit is %s", Megabytes(s.Peak()), Megabytes(limit)))
	}
	if most, limit := int(s.Most(Descriptors)), s.Limits.MaxDescriptors; limit > 0 {
		checks = append(checks, check(s.Name, "peak descriptors", most <= limit, "%d; the limit is %d", most, limit))
	}
	if s.Limits.Growth > 0 {
		checks = append(checks, s.growth())
	}
	return append(checks, s.AtRest()...)
}

func (s Series) growth() Check {
	const name = "memory growth"
	early, late, ok := s.Levels()
	switch {
	case s.Length < MinLoad:
		return Check{s.Name, name, NotJudged, fmt.Sprintf("that takes at least %.0f s of load", MinLoad.Seconds())}
	case !ok:
		return Check{s.Name, name, NotJudged, "too few samples of " + s.Name + " were free of passing children"}
	}
	return check(s.Name, name, late-early <= s.Limits.Growth, "from %s after warm-up to %s at the end; the limit is %s more",
		Megabytes(early), Megabytes(late), Megabytes(s.Limits.Growth))
}

// AtRest checks only that the daemon has let go of what the load made it take.
func (s Series) AtRest() []Check {
	count := func(name string, rest, baseline, allowance int) Check {
		return check(s.Name, name, rest <= baseline+allowance, "%d at rest, against a baseline of %d and an allowance of %d", rest, baseline, allowance)
	}
	checks := []Check{
		count("sockets and pipes", s.Rest.Descriptors-s.Rest.Files, s.Idle.Descriptors-s.Idle.Files, 0),
		count("open files", s.Rest.Files, s.Idle.Files, s.Limits.Files),
		count("threads", s.Rest.Threads, s.WarmThreads(), s.Limits.Threads),
		count("children", s.Rest.Children, s.Idle.Children, 0),
		count("zombies", s.Rest.Zombies, 0, 0),
	}
	if kept := s.Rest.RSS - s.Idle.RSS; s.Limits.Rest > 0 {
		checks = append(checks, check(s.Name, "memory at rest", kept <= s.Limits.Rest,
			"%s above idle; the limit is %s", Megabytes(kept), Megabytes(s.Limits.Rest)))
	}
	return checks
}

// Peak is the most memory that the daemon's own process has held. The kernel
// records it, and misses no moment between samples. Children are left out: until
// one has begun its program it shares its parent's memory, and would count it twice.
func (s Series) Peak() int64 {
	peak := s.Rest.PeakRSS
	for _, sample := range s.Load {
		peak = max(peak, sample.PeakRSS)
	}
	return peak
}

// Most is the largest value of a resource in any sample, or 0 if none has it.
func (s Series) Most(r Resource) float64 {
	idle, _ := r.Value(s.Idle)
	rest, _ := r.Value(s.Rest)
	most := max(idle, rest)
	for _, sample := range s.Load {
		v, _ := r.Value(sample.Usage)
		most = max(most, v)
	}
	return most
}

// Levels returns the memory held in the load's second quarter and in its last;
// the first is warm-up. A level is the lower quartile of the samples that have no
// passing child in them: bursts lift some samples, but a leak lifts them all.
func (s Series) Levels() (early, late int64, ok bool) {
	busy := func(sample Sample) bool { return sample.Children > s.Idle.Children }
	second, last := slices.DeleteFunc(s.quarter(1), busy), slices.DeleteFunc(s.quarter(3), busy)
	if s.Length < MinLoad || min(len(second), len(last)) < minSamples {
		return 0, 0, false
	}
	return s.lowerQuartile(second), s.lowerQuartile(last), true
}

// WarmThreads is the most threads seen by the end of warm-up, less one for each
// child.
func (s Series) WarmThreads() int {
	most := s.Idle.Threads
	for _, sample := range s.quarter(0) {
		most = max(most, sample.Threads-sample.Children)
	}
	return most
}

func (s Series) quarter(n time.Duration) []Sample {
	return slices.DeleteFunc(slices.Clone(s.Load), func(sample Sample) bool {
		return sample.At < s.Length*n/4 || sample.At >= s.Length*(n+1)/4
	})
}

// lowerQuartile leaves out the huge pages of code that were mapped since idle:
// a first call of one function can bring in 2 MiB.
func (s Series) lowerQuartile(samples []Sample) int64 {
	sizes := make([]int64, len(samples))
	for i, sample := range samples {
		sizes[i] = sample.RSS - (sample.HugeMapped - s.Idle.HugeMapped)
	}
	slices.Sort(sizes)
	return sizes[len(sizes)/4]
}

// Megabytes prints a number of bytes in MB.
func Megabytes(bytes int64) string { return fmt.Sprintf("%.1f MB", float64(bytes)/MB) }
