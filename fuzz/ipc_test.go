package fuzz

import (
	"bytes"
	"io"
	"reflect"
	"testing"
	"testing/iotest"

	"github.com/brine/brine/framing/ipc"
)

func readIPCFrames(src io.Reader) (frames []ipc.Frame) {
	for r := ipc.NewReader(src, ipc.Options{}); ; {
		f, err := r.Next()
		if err != nil {
			return frames
		}
		if f.Head == nil {
			f.Head = []byte{0x80}
		}
		frames = append(frames, f)
	}
}

func FuzzIPCReader(f *testing.F) {
	f.Add(ipc.AppendBytes(ipc.AppendBytes(nil, ipc.Bare, make([]byte, 600)), ipc.Prefixed, []byte("tag\n\n\x80")))
	f.Add([]byte("\x82\xa4head\x81\xa3mid\x01\xa4body\x80"))
	f.Add([]byte("\x03\xff\xff\xff\x82"))
	f.Add([]byte("\x81\xa4body\xc6\x03\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		var frames []ipc.Frame
		if n := allocated(func() { frames = readIPCFrames(bytes.NewReader(wire)) }); n > uint64(256<<10+64*len(wire)) {
			t.Fatalf("%d bytes of input allocated %d", len(wire), n)
		}
		if !reflect.DeepEqual(frames, readIPCFrames(iotest.OneByteReader(bytes.NewReader(wire)))) {
			t.Fatal("the frames depend on how the bytes arrive")
		}
		var again []byte
		for i, frame := range frames {
			again = ipc.Append(again, ipc.Framing(i%2), frame)
		}
		if !reflect.DeepEqual(frames, readIPCFrames(bytes.NewReader(again))) {
			t.Fatal("the frames changed in a round trip")
		}
	})
}
