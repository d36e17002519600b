package certs

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

func TestKeyFileSizeAtItsEdge(t *testing.T) {
	h := newHost(t)
	for size, fits := range map[int64]bool{8 << 20: true, 8<<20 + 1: false} {
		h.must(os.Truncate(h.path("ca.crt"), size))
		if data, err := load(h.path("ca.crt")); (err == nil) != fits || fits && int64(len(data)) != size {
			t.Errorf("read %d of %d bytes: %v", len(data), size, err)
		}
	}
}

func TestASigningPeerGetsAMinute(t *testing.T) {
	var wait any
	env := &modules.Env{Funcs: module.NewTable(module.New("publish", module.Func("publish", "Get no answer.",
		func(_ context.Context, _ *modules.Env, a struct {
			Args   []any      `salt:"args,varargs"`
			Kwargs *value.Map `salt:"kwargs,kwargs"`
		}) (*value.Map, error) {
			wait = a.Kwargs.Get("timeout")
			return value.NewMap(), nil
		})))}
	_, err := authority{"ca", "web"}.ask(t.Context(), env, value.NewMap(), false)
	if wait != int64(60) || err == nil || !strings.Contains(err.Error(), "did not respond") {
		t.Errorf("waited for %v: %v", wait, err)
	}
}
