package bus

import (
	"bytes"
	"io"
	"testing"
	"time"
)

// The frames outgrow the sockets' buffers, so writes end in the middle of one.
func TestFedSocketsGetEverythingThoughOneIsNotRead(t *testing.T) {
	p := New(Config{})
	var clients []io.Reader
	for range 3 {
		server, client := socketPair(t)
		s := subscribe(t, p)
		wait := s.Feed(server)
		defer func() {
			s.Close()
			wantErr(t, wait(), ErrClosed)
			server.Close()
		}()
		clients = append(clients, client)
	}
	var want []byte
	for i := range 60 {
		frame := bytes.Repeat([]byte{byte(i)}, 1+i%2*400_000)
		wantErr(t, p.Publish(frame), nil)
		want = append(want, frame...)
	}
	for i, client := range clients[1:] {
		got := make([]byte, len(want))
		if _, err := io.ReadFull(client, got); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("subscriber %d did not get the stream: %v", i, err)
		}
	}
}

func TestFedSocketThatStallsIsDropped(t *testing.T) {
	p := New(Config{WriteTimeout: 50 * time.Millisecond})
	server, _ := socketPair(t)
	cut := make(chan struct{})
	s, err := p.Subscribe("stalled", nil, func() { close(cut) })
	wantErr(t, err, nil)
	defer server.Close()
	wait := s.Feed(server)
	for range 3 {
		_ = s.Send(make([]byte, p.MaxFrame())) // it may have been dropped already
	}
	<-cut
	wantErr(t, wait(), ErrStalled)
	if queued := p.Stats().QueuedBytes; queued != 0 {
		t.Errorf("%d bytes are still counted", queued)
	}
}
