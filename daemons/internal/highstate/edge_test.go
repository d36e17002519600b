package highstate

import (
	"testing"

	"github.com/brine/brine/daemons/internal/fileclient"
)

func TestKeptTemplatesAtTheirEdge(t *testing.T) {
	r := newRig(t, "", "", map[string]string{"base/a": "text"})
	ref, cost := fileclient.Ref{Saltenv: "base", Path: "a"}, len("text")+len("a")+keptOverhead
	for before, kept := range map[int]int{64<<20 - cost: 1, 64<<20 - cost + 1: 0} {
		s := newSource(r.env, nil)
		s.keptBytes = before
		if text := must(s.read(t.Context(), ref)); string(text) != "text" || len(s.kept) != kept {
			t.Errorf("after %d bytes, read %q and kept %d", before, text, len(s.kept))
		}
	}
}
