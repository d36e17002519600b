//go:build !race

package gitrepo

import (
	"strconv"
	"testing"
)

func TestTreeListingAtItsEdge(t *testing.T) {
	r := standIn(t, `for size; do :; done; head -c "$size" /dev/zero | tr '\0' x`)
	must(r.readSnapshot(t.Context(), strconv.Itoa(64<<20)))
	_, err := r.readSnapshot(t.Context(), strconv.Itoa(64<<20+1))
	wantError(t, err, "more than 67108864 bytes")
}
