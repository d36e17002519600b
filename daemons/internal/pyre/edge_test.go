package pyre

import (
	"strconv"
	"testing"

	"github.com/brine/brine/daemons/internal/lru/lrutest"
)

func TestPatternCacheAtItsEdges(t *testing.T) {
	lrutest.Holds(t, cache, func(i int) cacheKey { return cacheKey{pattern: strconv.Itoa(i)} }, 512, 8<<20)
}
