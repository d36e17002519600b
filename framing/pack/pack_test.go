package pack

import (
	"bytes"
	"errors"
	"math/big"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/brine/brine/framing/value"
)

var scalars = rapid.OneOf(
	rapid.Just[any](nil),
	rapid.Bool().AsAny(),
	rapid.Int64().AsAny(),
	rapid.Map(rapid.Uint64(), func(n uint64) any { return value.Of(n) }),
	rapid.Float64().AsAny(),
	rapid.String().AsAny(),
	rapid.SliceOf(rapid.Byte()).AsAny(),
	rapid.Map(rapid.Int64Range(0, 1<<56), func(n int64) any { return time.UnixMicro(n).UTC() }),
	rapid.Custom(func(t *rapid.T) any {
		return value.Ext{Type: rapid.Int8Max(datetimeExt-1).Draw(t, "type"), Data: rapid.String().Draw(t, "data")}
	}),
)

func values(depth int) *rapid.Generator[any] {
	if depth == 0 {
		return scalars
	}
	items := rapid.SliceOfN(values(depth-1), 0, 18)
	return rapid.OneOf(
		scalars,
		rapid.Map(items, func(items []any) any { return value.NewList(items...) }),
		rapid.Custom(func(t *rapid.T) any {
			m := value.NewMap()
			for _, item := range items.Draw(t, "values") {
				m.Set(scalars.Draw(t, "key"), item)
			}
			return m
		}),
	)
}

func TestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := values(3).Draw(t, "value")
		data, err := Encode(v)
		if err != nil {
			t.Fatal(err)
		}
		back, err := Decode(data, Limits{})
		clear(data) // the result must not share it
		if err != nil || value.Repr(back) != value.Repr(v) || !value.Equal(back, v) {
			t.Fatalf("got %s, %v", value.Repr(back), err)
		}
	})
}

func TestScannerFedByteByByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s Scanner
		for _, v := range rapid.SliceOfN(values(3), 1, 3).Draw(t, "messages") {
			data, err := Encode(v)
			if err != nil {
				t.Fatal(err)
			}
			s.Limits.MaxBytes = len(data)
			for i := range data {
				if _, err := s.Scan(data[:i]); !errors.Is(err, ErrTruncated) {
					t.Fatalf("after %d of %d bytes: %v", i, len(data), err)
				}
			}
			if n, err := s.Scan(append(data, 0xc1)); n != len(data) || err != nil {
				t.Fatalf("got %d, %v; want %d", n, err, len(data))
			}
		}
	})
}

func TestDecodesWhatPythonDoesNotWrite(t *testing.T) {
	for data, want := range map[string]string{
		"ca 3fc00000":             "1.5",
		"cf 0000000000000001":     "1",
		"d3 0000000000000001":     "1",
		"db 00000001 61":          "'a'",
		"a1 ff":                   `b'\xff'`,
		"dd 00000000":             "[]",
		"83 0101 0202 c303":       "{1: 3, 2: 2}",
		"92 c7004f d4ff61":        "[ExtType(code=79, data=b''), ExtType(code=-1, data=b'a')]",
		"82 a161 01 c40161 02":    "{'a': 1, b'a': 2}",
		"df 00000001 c0 dc0001c0": "{None: [None]}",
	} {
		if v, err := Decode(unhex(t, data), Limits{}); err != nil || value.Repr(v) != want {
			t.Errorf("%s: got %s, %v; want %s", data, value.Repr(v), err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for data, want := range map[string]error{
		"":                          ErrTruncated,
		"92 01":                     ErrTruncated,
		"cd 01":                     ErrTruncated,
		"c6 10000000":               ErrTruncated,
		"dd 00100000":               ErrTruncated,
		"c1":                        ErrMalformed,
		"01 02":                     ErrMalformed,
		"81 90 01":                  ErrMalformed,
		"81 80 01":                  ErrMalformed,
		"d4 4e 00":                  ErrMalformed,
		"dd ffffffff":               ErrTooMany,
		"df ffffffff":               ErrTooMany,
		"df 80000000":               ErrTooMany,
		"c6 ffffffff":               ErrTooLarge,
		"db ffffffff":               ErrTooLarge,
		"c9 ffffffff 01":            ErrTooLarge,
		strings.Repeat("91", 1<<20): ErrTooDeep,
		strings.Repeat("81", 1<<20): ErrTooDeep,
	} {
		if _, err := Decode(unhex(t, data), Limits{}); !errors.Is(err, want) {
			t.Errorf("%.20s: got %v, want %v", data, err, want)
		}
	}
	if _, err := AsMap(Decode([]byte{0x90}, Limits{})); !errors.Is(err, ErrMalformed) {
		t.Error("a list as a map:", err)
	}
}

func TestLimitsAtTheirEdges(t *testing.T) {
	deep := strings.Repeat("91", value.MaxDepth-1)
	for _, c := range []struct {
		within, past string
		limits       Limits
		want         error
	}{
		{deep + "9101", deep + "9190", Limits{}, ErrTooDeep},
		{"93 01 9101 01", "93 01 92", Limits{MaxNodes: 5}, ErrTooMany},
		{"82 0101 0202", "83", Limits{MaxNodes: 6}, ErrTooMany},
		{"a3 616263", "a4", Limits{MaxBytes: 4}, ErrTooLarge},
		{"93 010203", "94", Limits{MaxBytes: 4}, ErrTooLarge},
		{"92 a161 01", "92 a2", Limits{MaxBytes: 4}, ErrTooLarge},
	} {
		if _, err := Decode(unhex(t, c.within), c.limits); err != nil {
			t.Errorf("%.20s: %v", c.within, err)
		}
		// The header alone is enough, and the refusal leaves the scanner ready.
		s := Scanner{Limits: c.limits}
		if _, err := s.Scan(unhex(t, c.past)); !errors.Is(err, c.want) {
			t.Errorf("%.20s: got %v, want %v", c.past, err, c.want)
		}
		if _, err := s.Scan(unhex(t, c.within)); err != nil {
			t.Errorf("%.20s after a refusal: %v", c.within, err)
		}
	}
	for data, want := range map[string]error{
		"dd 003fffff": ErrTruncated, "dd 00400000": ErrTooMany,
		"c6 7ffffffa": ErrTruncated, "c6 7ffffffb": ErrTooLarge,
	} {
		if err := Check(unhex(t, data), Limits{}); !errors.Is(err, want) {
			t.Errorf("%s under the defaults: got %v, want %v", data, err, want)
		}
	}
}

func TestEncode(t *testing.T) {
	for want, v := range map[string]any{
		"01":        1,
		"90":        []string(nil),
		"80":        (*value.Map)(nil),
		"c400":      []byte(nil),
		"c401 ff":   "\xff",
		"91 c0":     value.Tuple{nil},
		"92 9101c3": value.NewList(Raw{0x91, 0x01}, true),
		"b4 3138343436373434303733373039353531363136": new(big.Int).Lsh(big.NewInt(1), 64),
	} {
		if got, err := Append([]byte{0xc1}, v); err != nil || !bytes.Equal(got, unhex(t, "c1"+want)) {
			t.Errorf("%v: got %x, %v; want %s", v, got, err, want)
		}
	}
	if got, err := Append([]byte("kept"), value.NewList(1, struct{}{})); err == nil || string(got) != "kept" {
		t.Errorf("a foreign type: got %q, %v", got, err)
	}
}

func TestEncodeDepthAtItsEdge(t *testing.T) {
	for _, wrap := range []func(any) any{
		func(v any) any { return value.NewList(v) },
		func(v any) any { return value.NewMap("k", v) },
	} {
		var v any
		for range value.MaxDepth {
			v = wrap(v)
		}
		if data, err := Encode(v); err != nil || Check(data, Limits{}) != nil {
			t.Error("at the limit:", err)
		}
		if _, err := Encode(wrap(v)); !errors.Is(err, ErrTooDeep) {
			t.Error("past the limit:", err)
		}
	}
}

func TestRawField(t *testing.T) {
	for data, want := range map[string]string{
		"82 a161 9101 a162 02":       "9101",
		"de0001 d90161 c0":           "c0",
		"81 c40161 01":               "01",
		"82 a161 01 a161 02":         "02",
		"82 a162 a161 01 02":         "",
		"81 a162 81a16101":           "",
		"82 a161 01 a162":            "",
		"92 a161 01":                 "",
		"df ffffffff a161 01":        "",
		"82 a161 01 a162 ddffffffff": "",
		"de 00":                      "",
		"":                           "",
	} {
		if got := Raw(unhex(t, data)).Field("a"); !bytes.Equal(got, unhex(t, want)) {
			t.Errorf("%s: got %x, want %s", data, got, want)
		}
	}
}

func TestRawBytes(t *testing.T) {
	for data, want := range map[string]bool{
		"a161": true, "d90161": true, "da000161": true, "db0000000161": true,
		"c40161": true, "c5000161": true, "c60000000161": true,
		"": false, "61": false, "a261": false, "a16161": false, "c5": false, "d40161": false,
	} {
		if got, ok := Raw(unhex(t, data)).Bytes(); ok != want || ok && string(got) != "a" {
			t.Errorf("%s: got %q, %v", data, got, ok)
		}
	}
}
