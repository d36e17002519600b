package verdict

import "github.com/brine/brine/conformance/fleet"

// A Resource is one thing that a daemon holds or spends.
type Resource struct {
	Name string
	Unit string // MB, s, or empty for a count
	// Value reads it from a sample, in that unit, and reports whether the sample has it.
	Value func(fleet.Usage) (float64, bool) `json:"-"`
}

// The resources. Each is that of the whole process tree.
var (
	RSS         = Resource{"RSS", "MB", func(u fleet.Usage) (float64, bool) { return float64(u.RSS) / MB, true }}
	PSS         = Resource{"PSS", "MB", func(u fleet.Usage) (float64, bool) { return float64(u.PSS) / MB, true }}
	LiveHeap    = Resource{"live heap", "MB", func(u fleet.Usage) (float64, bool) { return float64(u.LiveHeap) / MB, u.LiveHeap > 0 }}
	Goroutines  = Resource{"goroutines", "", func(u fleet.Usage) (float64, bool) { return float64(u.Goroutines), u.Goroutines > 0 }}
	Descriptors = Resource{"descriptors", "", func(u fleet.Usage) (float64, bool) { return float64(u.Descriptors), true }}
	Threads     = Resource{"threads", "", func(u fleet.Usage) (float64, bool) { return float64(u.Threads), true }}
	Children    = Resource{"children", "", func(u fleet.Usage) (float64, bool) { return float64(u.Children), true }}
	Zombies     = Resource{"zombies", "", func(u fleet.Usage) (float64, bool) { return float64(u.Zombies), true }}
	// CPU is the time spent since the daemon started, so its slope is a rate of use.
	CPU         = Resource{"CPU", "s", func(u fleet.Usage) (float64, bool) { return u.CPU.Seconds(), true }}
	CacheBytes  = Resource{"cache size", "MB", func(u fleet.Usage) (float64, bool) { return float64(u.CacheBytes) / MB, u.CacheInodes > 0 }}
	CacheInodes = Resource{"cache inodes", "", func(u fleet.Usage) (float64, bool) { return float64(u.CacheInodes), u.CacheInodes > 0 }}
)

// Resources lists them in the order in which they are reported.
var Resources = []Resource{RSS, PSS, LiveHeap, Goroutines, Descriptors, Threads, Children, Zombies, CPU, CacheBytes, CacheInodes}

var childRSS = Resource{"children's RSS", "MB", func(u fleet.Usage) (float64, bool) { return float64(u.ChildRSS) / MB, true }}
