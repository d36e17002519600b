package output

import (
	"io"
	"strings"
	"testing"

	"github.com/brine/brine/framing/value"
)

func TestWrite(t *testing.T) {
	for _, c := range []struct {
		name string
		data any
		want string
	}{
		{"", value.NewMap("web", true), "web:\n    True\n"},
		{"nested", []any{[]byte{0xff}, []byte("text")}, "- b'\\xff'\n- text\n"},
		{"nested", value.NewMap(), ""},
		{"quiet", "anything", ""},
		{"text", value.NewMap("web", "a\nb"), "web: a\nweb: b\n"},
		{"newline_values_only", value.NewMap("a", []any{1, "x"}, "b", nil), "1\nx\nNone\n"},
		// Data of the wrong shape falls back to nested.
		{"key", value.NewMap("other", 1), "other:\n    1\n"},
		{"highstate", []any{"x"}, "- x\n"},
		{"highstate", value.NewMap("web", value.NewMap("a", value.NewMap("result", 1))), "web:\n    ----------\n    a:\n        ----------\n        result:\n            1\n"},
	} {
		var out strings.Builder
		if err := Write(&out, c.name, c.data, Options{}); err != nil || out.String() != c.want {
			t.Errorf("%s of %v: got %q, %v; want %q", c.name, c.data, &out, err, c.want)
		}
	}
}

func TestWriteReportsFailures(t *testing.T) {
	cycle := value.NewList()
	cycle.Append(cycle)
	reader, closed := io.Pipe()
	reader.Close()
	for want, err := range map[string]error{
		`unknown outputter "tabel"`: Write(io.Discard, "tabel", 1, Options{}),
		"contains itself":           Write(io.Discard, "nested", cycle, Options{}),
		"keys must be str":          Write(io.Discard, "json", value.NewMap([]byte{0xff}, 1), Options{}),
		"closed pipe":               Write(closed, "raw", 1, Options{}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEscapeSequencesAreDisarmed(t *testing.T) {
	const wipe = "\x1b[2J"
	ret := value.NewMap("result", false, "comment", wipe, "changes", value.NewMap(wipe, wipe), "warnings", []any{wipe}, "__run_num__", 0)
	run := value.NewMap(wipe, value.NewMap(strings.Repeat(wipe+"_|-", 3)+wipe, ret), "text", wipe, "list", []any{wipe})
	for name, data := range map[string]any{
		"nested":    run,
		"highstate": run,
		"no_return": run,
		"key":       value.NewMap("minions_pre", value.NewMap(wipe, wipe)),
	} {
		for _, opts := range []Options{{}, {State: StateOptions{Output: "terse"}}, {KeepEscapes: true}} {
			text, err := Format(name, data, opts)
			if err != nil || !strings.Contains(text, "[2J") || strings.Contains(text, "\x1b") != opts.KeepEscapes {
				t.Errorf("%s with %+v: %q, %v", name, opts, text, err)
			}
		}
	}
}
