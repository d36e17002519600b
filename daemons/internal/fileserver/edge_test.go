package fileserver

import (
	"strconv"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/lru/lrutest"
)

func TestWalkAtItsEdge(t *testing.T) {
	s := newSite(t, "", "a/one", "", "a/sub/two", "")
	for before, fits := range map[int]bool{2_000_000 - 3: true, 2_000_000 - 2: false} {
		w := walker{Roots: s.Roots, walk: walk{listing: &Listing{}}, root: s.dir + "/a", entries: before}
		if _, err := w.folder(t.Context(), "", nil); (err == nil) != fits || !fits && !strings.Contains(err.Error(), "more than 2000000 entries") {
			t.Errorf("three entries after %d: %v", before, err)
		}
	}
}

func TestFileServerCachesAtTheirEdges(t *testing.T) {
	s := newSite(t, "{fileserver_backend: [roots, gitfs], gitfs_remotes: [ROOT/remote]}")
	lrutest.Holds(t, s.hashes, strconv.Itoa, 65536, 8<<20)
	lrutest.Holds(t, s.Roots.walks, strconv.Itoa, 256, 128<<20)
	lrutest.Holds(t, s.Git.listings, strconv.Itoa, 256, 128<<20)
}
