// Package lrutest checks the bounds of a cache that a package has made.
package lrutest

import (
	"testing"

	"github.com/brine/brine/daemons/internal/lru"
)

// Holds fails t unless c keeps so many entries and so much cost, and no more of
// either. key gives a different key for each number. It leaves c empty.
func Holds[K comparable, V any](t *testing.T, c *lru.Cache[K, V], key func(int) K, entries, cost int) {
	t.Helper()
	defer c.Clear()
	var nothing V
	c.Clear()
	for i := range entries + 1 {
		c.Put(key(i), nothing, 0)
	}
	if got, _ := c.Size(); got != entries {
		t.Errorf("it keeps %d of %d entries, and should keep %d", got, entries+1, entries)
	}
	c.Clear()
	c.Put(key(0), nothing, cost)
	_, atEdge := c.Size()
	c.Put(key(1), nothing, 1)
	if _, past := c.Size(); atEdge != cost || past != 1 {
		t.Errorf("it keeps %d of %d bytes, and then %d of one more", atEdge, cost, past)
	}
}
