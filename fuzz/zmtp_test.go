package fuzz

import (
	"bytes"
	"io"
	"testing"
	"testing/iotest"

	"github.com/brine/brine/framing/zmtp"
)

// rewriteZMTP encodes again all that can be read from src.
func rewriteZMTP(src io.Reader) (wire []byte) {
	for r := zmtp.NewReader(src, zmtp.Options{}); ; {
		m, err := r.Next()
		if err != nil {
			return wire
		}
		if wire = zmtp.AppendMessage(wire, m.Parts...); m.Command != "" {
			wire = zmtp.AppendCommand(wire, m.Command, m.Data)
		}
	}
}

func FuzzZMTPReader(f *testing.F) {
	f.Add(zmtp.AppendMessage(zmtp.AppendPing(zmtp.AppendReady(nil, "REQ")), nil, make([]byte, 600)))
	f.Add([]byte("\x02\x00\x00\x00\x00\x03\xff\xff\xff"))
	f.Add(bytes.Repeat([]byte{1, 0}, 20))
	f.Fuzz(func(t *testing.T, wire []byte) {
		var again []byte
		if n := allocated(func() { again = rewriteZMTP(bytes.NewReader(wire)) }); n > uint64(256<<10+64*len(wire)) {
			t.Fatalf("%d bytes of input allocated %d", len(wire), n)
		}
		if !bytes.Equal(again, rewriteZMTP(iotest.OneByteReader(bytes.NewReader(wire)))) {
			t.Fatal("the messages depend on how the bytes arrive")
		}
		if len(again) > len(wire) || !bytes.Equal(again, rewriteZMTP(bytes.NewReader(again))) {
			t.Fatal("the messages changed in a round trip")
		}
	})
}

func FuzzZMTPHandshake(f *testing.F) {
	f.Add(zmtp.AppendReady(zmtp.AppendGreeting(nil), "DEALER"))
	f.Add(zmtp.AppendPing(zmtp.AppendGreeting(nil)))
	f.Add(zmtp.AppendCommand(zmtp.AppendGreeting(nil), "SUBSCRIBE", []byte("broadcast")))
	f.Fuzz(func(t *testing.T, wire []byte) {
		r := zmtp.NewReader(bytes.NewReader(wire), zmtp.Options{})
		if _, err := r.Greeting(); err != nil {
			return
		}
		m, _ := r.Next()
		if socketType, err := m.Ready(); err == nil && (socketType == "" || !bytes.Contains(wire, []byte(socketType))) {
			t.Fatalf("socket type %q was not sent", socketType)
		}
		if topic, _, _ := m.Subscription(); !bytes.Contains(wire, topic) {
			t.Fatalf("topic %q was not sent", topic)
		}
		if pong := m.Pong(); len(pong) > len("\x04\x15\x04PONG")+16 {
			t.Fatalf("a PONG of %d bytes", len(pong))
		}
	})
}
