// Package lru is a cache bounded both in entries and in bytes.
package lru

import (
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Cache drops its least recently used entries to stay within its bounds. It is
// safe for concurrent use and starts no goroutine.
type Cache[K comparable, V any] struct {
	maxCost int

	mu      sync.Mutex
	entries *simplelru.LRU[K, entry[V]]
	cost    int
}

type entry[V any] struct {
	val  V
	cost int
}

// New returns a cache of at most maxEntries entries whose costs add up to at
// most maxCost. It panics unless maxEntries is positive.
func New[K comparable, V any](maxEntries, maxCost int) *Cache[K, V] {
	c := &Cache[K, V]{maxCost: maxCost}
	entries, err := simplelru.NewLRU(maxEntries, func(_ K, e entry[V]) { c.cost -= e.cost })
	if err != nil {
		panic("lru: " + err.Error())
	}
	c.entries = entries
	return c
}

// Get returns the value under key and marks it as used.
func (c *Cache[K, V]) Get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.entries.Get(key)
	return e.val, ok
}

// Put replaces the value under key. The cost is the bytes that the key and the
// value keep alive. A value that costs more than the whole cache is not kept,
// and neither is the one it would have replaced.
func (c *Cache[K, V]) Put(key K, val V, cost int) {
	cost = max(cost, 0)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
	if cost > c.maxCost {
		return
	}
	for cost > c.maxCost-c.cost {
		c.entries.RemoveOldest()
	}
	c.entries.Add(key, entry[V]{val, cost})
	c.cost += cost
}

// Delete drops the value under key, if there is one.
func (c *Cache[K, V]) Delete(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
}

// Clear drops every entry.
func (c *Cache[K, V]) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Purge()
}

// Size returns the number of entries and the sum of their costs.
func (c *Cache[K, V]) Size() (entries, cost int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries.Len(), c.cost
}
