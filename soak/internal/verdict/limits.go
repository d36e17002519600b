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
	Peak int64 `json:"peak_gain_bytes,omitzero"` // bytes above idle, at any moment
	// Growth is the noise floor of RSS and live heap: the bytes that either may gain
	// from the end of warm-up to the end of the load. With 0, as for a load that is
	// not steady, no slope of memory or of a count is judged.
	Growth int64 `json:"growth_bytes,omitzero"`
	// Counts raises the noise floor of goroutines, descriptors, threads and children,
	// which is 8 or a tenth of their level.
	Counts int `json:"counts,omitzero"`
	// CacheGrowth is the noise floor of the cache's size. With 0 neither that nor
	// its inodes are judged.
	CacheGrowth int64 `json:"cache_growth_bytes,omitzero"`

	// These apply once the load has stopped.
	Rest int64 `json:"rest_gain_bytes,omitzero"` // bytes of RSS above idle; 0 is no limit
	// Heap is bytes of live heap above the warm level. With 0 it is the largest
	// of Growth, Rest and 2 MB.
	Heap int64 `json:"heap_bytes,omitzero"`
	// Files and Goroutines may stay in a pool that fills on demand. Sockets and
	// pipes get no allowance.
	Files      int `json:"files,omitzero"`
	Goroutines int `json:"goroutines,omitzero"`
	// Sockets is the exception, for connections that a balancer moves between daemons.
	Sockets int `json:"sockets,omitzero"`
	// Threads above the most seen in warm-up. Go parks the threads it has
	// started, and never ends them.
	Threads int `json:"threads,omitzero"`

	// These are absolute, and 0 is no limit.
	MaxRSS         int64 `json:"max_rss_bytes,omitzero"`   // bytes, at any moment
	MaxDescriptors int   `json:"max_descriptors,omitzero"` // in any sample
}

func (l Limits) heap() int64 { return cmp.Or(l.Heap, max(l.Growth, l.Rest, heapNoise)) }
