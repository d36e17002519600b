package ipc

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/brine/brine/framing/pack"
)

func TestWireForm(t *testing.T) {
	const bare = "\x82\xa4head\x80\xa4body\xc4\x02hi"
	for framing, want := range map[Framing]string{Bare: bare, Prefixed: "\x00\x00\x00\x10" + bare} {
		if got := AppendBytes(nil, framing, []byte("hi")); string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMixedFramingsInAnyPieces(t *testing.T) {
	var wire []byte
	var contents [][]byte
	for i, size := range []int{0, 255, 256, 490, 5000, 3, 65535, 65536, 1, 1, 200_000, 700, 700, 700, 9} {
		for _, framing := range []Framing{Bare, Bare, Prefixed} {
			contents = append(contents, bytes.Repeat([]byte{byte(i)}, size))
			wire = AppendBytes(wire, framing, contents[len(contents)-1])
		}
	}
	for _, cut := range []func(io.Reader) io.Reader{iotest.DataErrReader, iotest.HalfReader, iotest.TimeoutReader, iotest.OneByteReader} {
		r := NewReader(cut(bytes.NewReader(wire)), Options{})
		var frames []Frame
		for f, err := r.Next(); !errors.Is(err, io.EOF); f, err = r.Next() {
			if err == nil {
				frames = append(frames, f)
			} else if !errors.Is(err, iotest.ErrTimeout) {
				t.Fatal(err)
			}
		}
		if len(frames) != len(contents) {
			t.Fatalf("got %d frames of %d", len(frames), len(contents))
		}
		for i, f := range frames { // only now, to show that later reads left them alone
			if got, _ := f.Body.Bytes(); !bytes.Equal(got, contents[i]) {
				t.Fatalf("frame %d is damaged", i)
			}
		}
	}
}

func TestSizeLimitAtItsEdge(t *testing.T) {
	content := make([]byte, 1000)
	size := len(AppendBytes(nil, Bare, content))
	for _, framing := range []Framing{Bare, Prefixed} {
		for limit, want := range map[int]error{size: nil, size - 1: pack.ErrTooLarge} {
			r := NewReader(bytes.NewReader(AppendBytes(nil, framing, content)), Options{MaxBytes: limit})
			if _, err := r.Next(); !errors.Is(err, want) {
				t.Errorf("framing %d, limit %d: %v", framing, limit, err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for wire, want := range map[string]error{
		"\x7f\xff\xff\xff":         pack.ErrTooLarge,
		"\x00\x00\x00\x02\x80\x80": pack.ErrMalformed,
		"\x00\x00\x00\x01\x81":     pack.ErrTruncated,
		"\x00\x00\x00\x05\x80":     io.ErrUnexpectedEOF,
		"\x82\xa4he":               io.ErrUnexpectedEOF,
		"\x81\xa4head\x80":         ErrNotFrame,
		"\xc4":                     ErrNotFrame,

		strings.Repeat("\x81", 300): pack.ErrTooDeep,
	} {
		if _, err := NewReader(strings.NewReader(wire), Options{}).Next(); !errors.Is(err, want) {
			t.Errorf("%.20q: got %v, want %v", wire, err, want)
		}
	}
}

func TestReserveFollowsArrivedBytesAndKnowsLargeFrames(t *testing.T) {
	for _, framing := range []Framing{Bare, Prefixed} {
		for size, want := range map[int]bool{60_000: false, 1 << 20: true} {
			most := 0
			r := NewReader(bytes.NewReader(AppendBytes(nil, framing, make([]byte, size))[:10_000]), Options{
				Reserve: func(n int, large bool) error {
					if most = n; large != want {
						t.Errorf("a frame of %d bytes: large is %v", size, large)
					}
					return nil
				},
			})
			if _, err := r.Next(); !errors.Is(err, io.ErrUnexpectedEOF) || most < 10_000 || most > 20_000 {
				t.Errorf("reserved %d for 10,000 bytes, then %v", most, err)
			}
		}
	}
}
