package zmtp

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestHandshake(t *testing.T) {
	for minor, heartbeats := range []bool{false, true} {
		wire := AppendReady(AppendGreeting(nil), "REQ")
		wire[minorAt] = byte(minor)
		r := NewReader(iotest.OneByteReader(bytes.NewReader(wire)), Options{})
		if g, err := r.Greeting(); err != nil || g.Heartbeats() != heartbeats {
			t.Fatal(g, err)
		}
		m, _ := r.Next()
		if socketType, err := m.Ready(); socketType != "REQ" {
			t.Fatal(socketType, err)
		}
	}
}

func TestForeignGreetingsAreRefusedAtOnce(t *testing.T) {
	good := string(AppendGreeting(nil))
	for _, wire := range []string{"G", good[:9] + "\x00", good[:10] + "\x01", strings.Replace(good, "NULL\x00", "CURVE", 1)} {
		if _, err := NewReader(strings.NewReader(wire), Options{}).Greeting(); !errors.Is(err, ErrProtocol) {
			t.Errorf("%q: %v", wire, err)
		}
	}
}

func TestBadReady(t *testing.T) {
	for _, data := range []string{"", "\x0bSocket", "\x0bSocket-Type\xff\xff\xff\xffREQ"} {
		if _, err := (Message{Command: "READY", Data: []byte(data)}).Ready(); !errors.Is(err, ErrProtocol) {
			t.Errorf("%q: %v", data, err)
		}
	}
}

func TestPingBetweenTheParts(t *testing.T) {
	r := NewReader(strings.NewReader("\x01\x01a"+"\x04\x09\x04PING\x00\x00id"+"\x00\x01b"), Options{})
	if m, err := r.Next(); string(m.Pong()) != "\x04\x07\x04PONGid" || !r.Begun() {
		t.Fatal(m, err)
	}
	if m, err := r.Next(); string(bytes.Join(m.Parts, []byte("|"))) != "a|b" || r.Begun() {
		t.Fatal(m, err)
	}
}

func TestSubscriptionsInBothForms(t *testing.T) {
	for wire, want := range map[string]bool{
		"\x04\x0b\x09SUBSCRIBEt": true, "\x00\x02\x01t": true, "\x04\x08\x06CANCELt": false, "\x00\x02\x00t": false,
	} {
		m, err := NewReader(strings.NewReader(wire), Options{}).Next()
		if topic, add, ok := m.Subscription(); string(topic) != "t" || add != want || !ok {
			t.Errorf("%q: %q, %v, %v, %v", wire, topic, add, ok, err)
		}
	}
}

func TestLimitsAtTheirEdgesAndRefusals(t *testing.T) {
	half := make([]byte, 500)
	for i, c := range []struct {
		wire []byte
		want error
	}{
		{AppendMessage(nil, half, half, nil), nil},
		{AppendMessage(nil, half, half, []byte{0}), ErrTooLarge},
		{AppendMessage(nil, nil, nil, nil, nil), ErrTooLarge},
		{AppendCommand(nil, "X", make([]byte, maxCommand-2)), nil},
		{AppendCommand(nil, "X", make([]byte, maxCommand-1)), ErrTooLarge},
		{[]byte("\x02\xff\xff\xff\xff\xff\xff\xff\xff"), ErrTooLarge},
		{[]byte("\x05\x00"), ErrProtocol},
		{[]byte("\x08\x00"), ErrProtocol},
		{[]byte("\x04\x02\x05a"), ErrProtocol},
		{[]byte("\x01\x00"), io.ErrUnexpectedEOF},
	} {
		if _, err := NewReader(bytes.NewReader(c.wire), Options{MaxBytes: 1000, MaxParts: 3}).Next(); !errors.Is(err, c.want) {
			t.Errorf("case %d: got %v, want %v", i, err, c.want)
		}
	}
}
