package fuzz

import (
	"bytes"
	"testing"
	"time"

	"github.com/brine/brine/core/event"
)

func decodeEvent(body []byte) (event.Event, error) {
	p, err := event.Parse(body)
	if err != nil {
		return event.Event{}, err
	}
	return p.Decode()
}

func FuzzEvent(f *testing.F) {
	f.Add([]byte("salt/job/1/ret/a\n\n\x82\xa2id\xa1a\xa6return\x81\xa1x\x92\x01\xc3"), uint16(999))
	f.Add(append([]byte("big\n\n\x81\xa1x\xc5\x01\x00"), make([]byte, 256)...), uint16(200))
	f.Add([]byte("huge\n\n\xdf\x00\x0f\xff\xff"), uint16(0))
	f.Fuzz(func(t *testing.T, body []byte, size uint16) {
		var e event.Event
		var err error
		if n := allocated(func() { e, err = decodeEvent(body) }); n > uint64(256<<10+512*len(body)) {
			t.Fatalf("%d bytes of input allocated %d", len(body), n)
		}
		if err != nil {
			return
		}
		limit, now := int(size)+1, time.Unix(0, 0)
		first, err := event.Encode(e, now, limit)
		if err != nil {
			return
		}
		again, err := decodeEvent(first)
		if err != nil || again.Tag != e.Tag || len(first) > limit {
			t.Fatalf("tag %q came back as %q in %d bytes of %d: %v", e.Tag, again.Tag, len(first), limit, err)
		}
		if second, err := event.Encode(again, now, limit); err != nil || !bytes.Equal(first, second) {
			t.Fatalf("the event changed in a round trip: %v", err)
		}
	})
}
