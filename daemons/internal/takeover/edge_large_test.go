//go:build !race

package takeover

import (
	"strings"
	"testing"

	"github.com/brine/brine/framing/pack"
)

// TestDamagedFilesAreNamedAndSkipped goes one past it.
func TestCacheFileSizeAtItsEdge(t *testing.T) {
	s := newSite(t)
	const head = "\x81\xa1v\xdb\x03\xff\xff\xf8" // a map, and the length of its one text
	s.write("grains/huge.p", pack.Raw(head+strings.Repeat("a", 64<<20-len(head))))
	if done := s.start(); done != (Summary{Imported: 1}) {
		t.Errorf("%+v: %q", done, s.warnings)
	}
}
