package verdict

import (
	"cmp"
	"time"
)

// MB is the unit in which memory is limited and reported.
const MB = 1_000_000

const (
	// MinLoad is the shortest load to which slopes are fitted. It spans many
	// collections, and several rises and falls of a stalled subscriber.
	MinLoad = 100 * time.Second
	// CreepLoad is the shortest load that can show or rule out creep.
	CreepLoad = 55 * time.Minute
	// RSSCreep and HeapCreep are the limits of creep, in MB an hour.
	RSSCreep, HeapCreep = 2.0, 1.0

	// zombieLife is far longer than a busy daemon takes to wait for a child that has ended.
	zombieLife = 5 * time.Second
	// The least noise floors: of a count under load, and of the live heap at rest.
	countNoise, heapNoise = 8, 2 * MB
)

// Limits says how much a daemon may gain.
type Limits struct {
	Peak int64 // bytes above idle, at any moment
	// Growth is the noise floor of RSS and live heap: the bytes that either may gain
	// from the end of warm-up to the end of the load. With 0, as for a load that is
	// not steady, no slope of memory or of a count is judged.
	Growth int64
	// Counts raises the noise floor of goroutines, descriptors, threads and children,
	// which is 8 or a tenth of their level.
	Counts int
	// CacheGrowth is the noise floor of the cache's size. With 0 it is not judged.
	CacheGrowth int64

	// These apply once the load has stopped.
	Rest int64 // bytes of RSS above idle; 0 is no limit
	// Heap is bytes of live heap above the warm level. With 0 it is the largest
	// of Growth, Rest and 2 MB.
	Heap int64
	// Files and Goroutines may stay in a pool that fills on demand. Sockets and
	// pipes get no allowance.
	Files, Goroutines int
	// Threads above the most seen in warm-up. Go parks the threads it has
	// started, and never ends them.
	Threads int

	// These are absolute, and 0 is no limit.
	MaxRSS         int64 // bytes, at any moment
	MaxDescriptors int   // in any sample
}

func (l Limits) heap() int64 { return cmp.Or(l.Heap, max(l.Growth, l.Rest, heapNoise)) }
