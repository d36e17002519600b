package yaml

import (
	"bytes"
	"errors"
	"testing"

	"github.com/brine/brine/daemons/internal/pyjson/pycases"
	"github.com/brine/brine/framing/value"
)

// FuzzLoad checks that loading takes memory in proportion to its input, unless
// merges copy aliased maps, and that whatever loads survives being written.
func FuzzLoad(f *testing.F) {
	for i, c := range pycases.Recorded(f, "yaml_load")[:40] {
		f.Add(c.Bytes("source"), uint8(i))
	}
	f.Fuzz(func(t *testing.T, src []byte, style uint8) {
		var v any
		var err error
		limit := 1<<20 + 16<<10*len(src)
		if bytes.Contains(src, []byte("*")) {
			limit += 4 * maxAliased
		}
		if used := pycases.Allocated(func() { v, err = Load(src) }); used > limit {
			t.Fatalf("allocated %d bytes for %d", used, len(src))
		}
		if err != nil {
			if _, ok := errors.AsType[*Error](err); !ok {
				t.Fatalf("error of type %T", err)
			}
			return
		}
		opts := Options{Flow: Flow(style % 3), Width: int(style), ASCII: style&4 != 0, KeepOrder: true}
		written, err := Dump(v, opts)
		if err != nil {
			t.Fatal(err)
		}
		back, err := Load(written)
		if err != nil {
			t.Fatalf("%q: %v", written, err)
		}
		// A pair is written as a list, and so comes back as one.
		if want := value.Repr(v); value.Repr(back) != want && !bytes.Contains(src, []byte("!!pairs")) && !bytes.Contains(src, []byte("!!omap")) {
			t.Fatalf("%s was written as %q and read as %s", want, written, value.Repr(back))
		}
	})
}
