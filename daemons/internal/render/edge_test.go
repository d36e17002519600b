package render

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/daemons/internal/lru/lrutest"
	"github.com/brine/brine/framing/value"
)

func TestTemplateLimitsAtTheirEdges(t *testing.T) {
	r := newRenderer(t, Options{})
	for source, fits := range map[string]bool{
		"a: {{ range(100000)|length }}": true, "a: {{ range(100001)|length }}": false,
		"a: {{ 2 ** 16383 > 0 }}": true, "a: {{ 2 ** 16384 > 0 }}": false,
		"a: " + strings.Repeat("1", 4300): true, "a: " + strings.Repeat("1", 4301): false,
	} {
		if _, err := r.Render(t.Context(), Input{Source: []byte(source)}); (err == nil) != fits {
			t.Errorf("%.40s: %.200v", source, err)
		}
	}
	renders, in := 0, Input{Source: []byte("{{ salt.slsutil.renderer() }}")}
	in.Call = func(ctx context.Context, _ string, _ []any, _ *value.Map) (any, error) {
		renders++
		return r.Render(ctx, in)
	}
	if _, err := r.Render(t.Context(), in); renders != 16 || !errors.Is(err, jinja.ErrTooDeep) {
		t.Errorf("%d renders within one another: %.200v", renders, err)
	}
	lrutest.Holds(t, r.cache, func(i int) cacheKey { return cacheKey{source: strconv.Itoa(i)} }, 4096, 64<<20)
}
