package fuzz

import (
	"bytes"
	"errors"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

const (
	// packSlack covers an error's text and the fuzzing engine's own goroutines.
	packSlack = 64 << 10
	// packPerByte is above the dearest input: maps of one entry, each indexed.
	packPerByte = 256
)

func packSeeds(f *testing.F) [][]byte {
	f.Helper()
	job, err := pack.Encode(value.NewMap(
		"fun", "cmd.run", "arg", value.NewList("ls", -1, 1.5, nil, true, []byte{0xff}, uint64(1<<63)),
		7, time.Unix(1e9, 0).UTC(), "ext", value.Ext{Type: 79, Data: "x"}, "load", value.NewMap("fun", 1),
	))
	if err != nil {
		f.Fatal(err)
	}
	return [][]byte{
		job, job[:len(job)/2], {}, {0xc1}, {0x81, 0x90, 1},
		{0xdd, 0xff, 0xff, 0xff, 0xff}, {0xdd, 0, 0x3f, 0xff, 0xff}, {0xdf, 0, 0x1f, 0xff, 0xff},
		{0xc6, 0x10, 0, 0, 0}, {0xdb, 0x10, 0, 0, 0}, {0xc9, 0x10, 0, 0, 0, 1},
		bytes.Repeat([]byte{0x91}, 2*value.MaxDepth),
		// A thousand indexed maps.
		append([]byte{0xdc, 0x03, 0xe8}, bytes.Repeat([]byte{0x81, 0xc4, 0, 0x80}, 1000)...),
		// One key of 1 KiB, then a small one 1,023 times.
		append([]byte{0xde, 4, 0, 0xc5, 4, 0}, make([]byte, 1024+1+2*1023)...),
	}
}

func FuzzPackDecode(f *testing.F) {
	for _, seed := range packSeeds(f) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, decode := range []func([]byte, pack.Limits) (any, error){pack.Decode, pack.DecodeLoose} {
			var v any
			var err error
			if n := allocated(func() { v, err = decode(data, pack.Limits{}) }); n > packSlack+packPerByte*uint64(len(data)) {
				t.Fatalf("%d bytes of input allocated %d", len(data), n)
			}
			if err != nil {
				continue
			}
			packed, err := pack.Encode(v)
			if err != nil {
				t.Fatal(err)
			}
			if back, err := decode(packed, pack.Limits{}); err != nil || value.Repr(back) != value.Repr(v) {
				t.Fatalf("%s came back as %s, %v", value.Repr(v), value.Repr(back), err)
			}
		}
	})
}

func FuzzPackScanner(f *testing.F) {
	for _, seed := range packSeeds(f) {
		f.Add(seed, uint8(0), uint16(0), uint16(0))
		f.Add(seed, uint8(6), uint16(40), uint16(12))
	}
	f.Fuzz(func(t *testing.T, data []byte, step uint8, maxBytes, maxNodes uint16) {
		limits := pack.Limits{MaxBytes: int(maxBytes), MaxNodes: int(maxNodes)}
		whole, pieces := pack.Scanner{Limits: limits}, pack.Scanner{Limits: limits}
		want, wantErr := whole.Scan(data)
		got, err := 0, pack.ErrTruncated
		if n := allocated(func() {
			for seen := 0; seen < len(data) && errors.Is(err, pack.ErrTruncated); {
				seen = min(seen+int(step)+1, len(data))
				got, err = pieces.Scan(data[:seen])
			}
		}); n > packSlack {
			t.Fatalf("scanning allocated %d bytes", n)
		}
		if got != want || (err == nil) != (wantErr == nil) || err != nil && err.Error() != wantErr.Error() {
			t.Fatalf("in pieces: %d, %v; whole: %d, %v", got, err, want, wantErr)
		}
		if err != nil {
			return
		}
		if maxBytes > 0 && got > int(maxBytes) {
			t.Fatalf("passed %d bytes", got)
		}
		// Only a bad key or datetime is beyond what the scanner can see.
		if _, err := pack.Decode(data[:got], limits); err != nil && !errors.Is(err, pack.ErrMalformed) {
			t.Fatalf("scanned, yet: %v", err)
		}
	})
}

func FuzzPackField(f *testing.F) {
	for _, seed := range packSeeds(f) {
		f.Add(seed, "fun")
	}
	f.Fuzz(func(t *testing.T, data []byte, key string) {
		var field pack.Raw
		if n := allocated(func() { field = pack.Raw(data).Field(key) }); n > packSlack {
			t.Fatalf("finding a field allocated %d bytes", n)
		}
		if err := pack.Check(field, pack.Limits{}); field != nil && err != nil {
			t.Fatalf("field %x: %v", field, err)
		}
		m, err := pack.AsMap(pack.DecodeLoose(data, pack.Limits{}))
		if err == nil && utf8.ValidString(key) {
			want, present := m.Lookup(key)
			got, _ := pack.DecodeLoose(field, pack.Limits{})
			if present != (field != nil) || value.Repr(got) != value.Repr(want) {
				t.Fatalf("%q in %v gave %x", key, m, field)
			}
		}
	})
}
