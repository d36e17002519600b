package files

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/brine/brine/framing/value"
)

func TestWalkDepthAtItsEdge(t *testing.T) {
	h := newHost(t)
	// The deepest folder is opened too, to see that it is empty.
	for depth, fits := range map[int]bool{511: true, 512: false} {
		top := h.path(strconv.Itoa(depth))
		h.must(os.MkdirAll(top+strings.Repeat("/a", depth), 0o700))
		err := walker{visit: func(entry) error { return nil }}.walk(t.Context(), top)
		if (err == nil) != fits || !fits && !strings.Contains(err.Error(), "more than 512 folders deep") {
			t.Errorf("%d folders within the top one: %.100v", depth, err)
		}
	}
}

func TestDiffSizeAtItsEdge(t *testing.T) {
	for size, want := range map[int]string{4 << 20: "-old\n", 4<<20 + 1: "too large for a diff"} {
		got, err := diff(t.Context(), textContent("old\n"), textContent(strings.Repeat("a", size)), "", "")
		if !strings.Contains(got, want) {
			t.Errorf("%d bytes: %.100q, %v", size, got, err)
		}
	}
}

func TestListedChangesAtTheirEdge(t *testing.T) {
	changes, change := value.NewMap(), value.NewMap()
	for i := range 100_002 {
		listChange(changes, strconv.Itoa(i), change)
	}
	if !changes.Has("99999") || changes.Has("100000") || changes.Int("unlisted") != 2 {
		t.Errorf("%d entries, with %d unlisted", changes.Len(), changes.Int("unlisted"))
	}
}
