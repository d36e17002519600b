package event

import (
	"slices"
	"testing"

	"github.com/brine/brine/core/bus"
	"github.com/brine/brine/framing/ipc"
	"github.com/brine/brine/framing/pack"
)

func TestInletBatchAtItsEdge(t *testing.T) {
	const perFrameLimit = 4
	body := slices.Concat([]byte("tag\n\n\x81\xa1a\xd9\xc8"), make([]byte, 200))
	size := len(ipc.AppendBytes(nil, ipc.Bare, body))
	s, _ := serve(t, Config{Framing: ipc.Bare, Bus: bus.Config{SubscriberBytes: 4 * perFrameLimit * size}})
	sub, err := s.bus.Subscribe("test", nil, nil)
	check(t, err)
	defer sub.Close()
	packed, err := pack.Encode(body)
	check(t, err)

	in := &inlet{Server: s}
	for range perFrameLimit {
		check(t, in.take(ipc.Frame{Body: packed}))
	}
	if len(in.ready) != perFrameLimit || in.bytes != s.bus.MaxFrame() {
		t.Fatalf("a batch of %d bytes holds %d events, and %d bytes are allowed", in.bytes, len(in.ready), s.bus.MaxFrame())
	}
	check(t, in.take(ipc.Frame{Body: packed}))
	if batch, err := sub.Next(bounded(t)); err != nil || len(batch) != perFrameLimit || len(in.ready) != 1 {
		t.Errorf("after one more, %d are published and %d wait: %v", len(batch), len(in.ready), err)
	}
}
