//go:build !race

package files

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

func TestFoundFilesAtTheirEdge(t *testing.T) {
	h := newHost(t)
	h.put("a/match", "a/other", "b/match")
	nearlyFull := modules.NewTable(module.New("nearly", module.Func("full", "Find files, with room for one.",
		func(ctx context.Context, _ env, a findArgs) (int, error) {
			found := &value.List{Items: make([]any, 999_999)}
			_, err := a.find(ctx, found)
			return len(found.Items), err
		})))
	if n, err := nearlyFull.Call(t.Context(), h.Env, "nearly.full", nil, h.Args("{path: $DIR/a, name: match}")); n != int64(1_000_000) {
		t.Errorf("found %v: %v", n, err)
	}
	if _, err := nearlyFull.Call(t.Context(), h.Env, "nearly.full", nil, h.Args("{path: $DIR, name: match}")); err == nil || !strings.Contains(err.Error(), "more than 1000000") {
		t.Errorf("one more: %v", err)
	}
}

func TestTemplateSizeAtItsEdge(t *testing.T) {
	h := newHost(t)
	const args = "{name: $DIR/out, source: $DIR/in, template: jinja}"
	h.Write(h.path("in"), "{#"+strings.Repeat("a", 32<<20-5)+"#}b")
	if r := h.Apply("file.managed", args); r.Changes.Len() == 0 {
		t.Errorf("at the edge: %s", r.Comment)
	}
	h.must(os.Truncate(h.path("in"), 32<<20+1))
	if r := h.Apply("file.managed", args); !strings.Contains(r.Comment, "33554432") {
		t.Errorf("past it: %s", r.Comment)
	}
}
