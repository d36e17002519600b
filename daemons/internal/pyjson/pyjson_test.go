package pyjson_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/daemons/internal/pyjson/pycases"
	"github.com/brine/brine/framing/value"
)

func TestLoad(t *testing.T) {
	for src, want := range map[string]string{
		`{"z": 1, "a": 2, "z": 3}`:          "{'z': 3, 'a': 2}",
		`[NaN, -Infinity, 1E999, -0, 1e2]`:  "[nan, -inf, inf, 0, 100.0]",
		`["\ud83d\ude00", "\ud83dx", "\/"]`: "['😀', '\ufffdx', '/']",
		"\ufeff[1]":                         "[1]",
		"\xff\xfe\"\x00=\xd8\x00\xde\"\x00": "'😀'",
		"\xfe\xff\x001":                     "1",
		"\xff\xfe\x00\x001\x00\x00\x00":     "1",
		"\x00\x00\xfe\xff\x00\x00\x001":     "1",
		"\xff\xfe1":                         "Invalid UTF-16: line 1 column 1 (char 0)",
		"[\n\"caf\xe9\"]":                   "Invalid UTF-8: line 2 column 5 (char 6)",
		"[1,\n]":                            "Expecting value: line 2 column 1 (char 4)",
		strings.Repeat("1", 4300):           strings.Repeat("1", 4300),
		strings.Repeat("1", 4301):           "Integer has more than 4300 digits: line 1 column 1 (char 0)",
	} {
		if got := loadCase(value.NewMap("source", src)); got != want {
			t.Errorf("Load(%.40q) = %.80s; want %.80s", src, got, want)
		}
	}
}

func TestDepthLimit(t *testing.T) {
	src := strings.Repeat("[", value.MaxDepth) + strings.Repeat("]", value.MaxDepth)
	v, err := pyjson.Load([]byte(src))
	if err != nil {
		t.Fatal(err)
	}
	if out, err := pyjson.Dump(v, pyjson.Options{}); err != nil || string(out) != src {
		t.Errorf("Dump at the limit: %v", err)
	}
	if _, err := pyjson.Load([]byte("[" + src + "]")); err == nil || !strings.Contains(err.Error(), "256 levels") {
		t.Errorf("Load past the limit: %v", err)
	}
	cycle := value.NewMap()
	cycle.Set("self", cycle)
	for _, deep := range []any{value.NewList(v), cycle} {
		if _, err := pyjson.Dump(deep, pyjson.Options{}); err == nil {
			t.Error("Dump took a value past the limit")
		}
	}
}

// FuzzLoad checks memory, agreement with Go's reader and the round trip.
func FuzzLoad(f *testing.F) {
	for _, c := range pycases.Recorded(f, "json_load")[:40] {
		f.Add(c.Bytes("source"))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		var v any
		var err error
		if used := pycases.Allocated(func() { v, err = pyjson.Load(src) }); used > 1<<20+256*len(src) {
			t.Fatalf("allocated %d bytes for %d", used, len(src))
		}
		if err != nil {
			e, ok := errors.AsType[*pyjson.Error](err)
			if !ok || json.Valid(src) && utf8.Valid(src) && !strings.Contains(e.Cause, "more than") {
				t.Fatalf("refused with %T: %v", err, err)
			}
			return
		}
		written, err := pyjson.Dump(v, pyjson.Options{EnsureASCII: len(src)%2 == 0})
		if err != nil {
			t.Fatal(err)
		}
		if back, err := pyjson.Load(written); err != nil || value.Repr(back) != value.Repr(v) {
			t.Fatalf("%s was written as %q and read as %s, %v", value.Repr(v), written, value.Repr(back), err)
		}
	})
}
