package bus

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/brine/brine/core/leakcheck"
)

const overhead = frameCost + slotCost

func TestMain(m *testing.M) { leakcheck.Main(m) }

func subscribe(t testing.TB, p *Publisher) *Subscriber {
	t.Helper()
	s, err := p.Subscribe("test", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func wantErr(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func numbered(n, size int) []byte {
	frame := make([]byte, size)
	binary.BigEndian.PutUint32(frame, uint32(n))
	return frame
}

func number(frame []byte) int { return int(binary.BigEndian.Uint32(frame)) }

func TestDefaults(t *testing.T) {
	for _, c := range []struct {
		given             Config
		subscriber, total int
	}{
		{Config{}, 32 << 20, 128 << 20},
		{Config{SubscriberBytes: 256 << 20}, 256 << 20, 256 << 20},
		{Config{TotalBytes: 1 << 20}, 1 << 20, 1 << 20},
	} {
		got := New(c.given).cfg
		if got.SubscriberBytes != c.subscriber || got.TotalBytes != c.total || got.WriteTimeout != time.Minute {
			t.Errorf("%+v became %+v", c.given, got)
		}
	}
}

func TestFrameLimitAtItsEdge(t *testing.T) {
	p := New(Config{})
	s := subscribe(t, p)
	frame := make([]byte, 8<<20+1)
	wantErr(t, p.Publish(frame[1:]), nil)
	for _, err := range []error{p.Publish(frame), s.Send(frame)} {
		if e, ok := errors.AsType[*FrameTooLargeError](err); !ok || e.Size != len(frame) || e.Max != 8<<20 {
			t.Errorf("got %v", err)
		}
	}
	wantErr(t, s.Err(), nil)
}

func TestSubscriberCapAtItsEdge(t *testing.T) {
	for extra, want := range []error{nil, ErrSlow} {
		p := New(Config{})
		s := subscribe(t, p)
		frame := make([]byte, 8<<20)
		for range 3 {
			wantErr(t, p.Publish(frame[overhead:]), nil)
		}
		// What is in flight still counts.
		_, err := s.Next(t.Context())
		wantErr(t, err, nil)
		wantErr(t, p.Publish(frame[overhead-extra:]), nil)
		wantErr(t, s.Err(), want)
	}
}

func TestTotalCapAtItsEdge(t *testing.T) {
	p := New(Config{})
	frame := make([]byte, 8<<20-overhead)
	var subs []*Subscriber
	for _, frames := range []int{3, 4, 3, 3, 3} {
		s := subscribe(t, p)
		subs = append(subs, s)
		for range frames {
			wantErr(t, s.Send(frame), nil)
		}
	}
	if got := p.Stats(); got.QueuedBytes != 128<<20 || got.Subscribers != 5 {
		t.Fatalf("at the cap: %+v", got)
	}
	wantErr(t, subs[0].Send(nil), nil)
	wantErr(t, subs[1].Err(), ErrEvicted)
	if got := p.Stats(); got.Subscribers != 4 || got.Drops != (Drops{Evicted: 1}) {
		t.Fatalf("past the cap: %+v", got)
	}
}

func TestEmptyFramesAreNotFree(t *testing.T) {
	p := New(Config{SubscriberBytes: 10 * overhead})
	s := subscribe(t, p)
	for range 10 {
		wantErr(t, s.Send(nil), nil)
	}
	wantErr(t, s.Send(nil), ErrSlow)
}

func TestSpareCapacityIsNotKept(t *testing.T) {
	s := subscribe(t, New(Config{}))
	wantErr(t, s.Send(make([]byte, 100, 1<<20)), nil)
	batch, err := s.Next(t.Context())
	wantErr(t, err, nil)
	if len(batch[0]) != 100 || cap(batch[0]) > 200 {
		t.Errorf("queued %d bytes in a buffer of %d", len(batch[0]), cap(batch[0]))
	}
}

func TestBatchesAreBounded(t *testing.T) {
	for size, want := range map[int]int{4: batchFrames, batchBytes / 2: 2, batchBytes + 1: 1} {
		s := subscribe(t, New(Config{}))
		for i := range 2 * want {
			wantErr(t, s.Send(numbered(i, size)), nil)
		}
		for round := range 2 {
			batch, err := s.Next(t.Context())
			if err != nil || len(batch) != want || number(batch[0]) != round*want {
				t.Fatalf("frames of %d bytes: a batch of %d, %v", size, len(batch), err)
			}
		}
	}
}

func TestNineThousandSubscribersShareOneFrame(t *testing.T) {
	const count = 9000
	p := New(Config{})
	subs := make([]*Subscriber, count)
	for i := range subs {
		subs[i] = subscribe(t, p)
	}
	frame := make([]byte, 1<<20)
	wantErr(t, p.Publish(frame), nil)
	if got := p.Stats().QueuedBytes; got != len(frame)+frameCost+count*slotCost {
		t.Errorf("%d bytes queued", got)
	}
	for _, s := range subs {
		if batch, err := s.Next(t.Context()); err != nil || &batch[0][0] != &frame[0] {
			t.Fatalf("got a copy, or %v", err)
		}
	}
	p.Close()
	if got := p.Stats(); got != (Stats{Published: 1}) {
		t.Errorf("after Close: %+v", got)
	}
}

func TestConcurrentProducersGiveAllTheSameOrder(t *testing.T) {
	const producers, each = 4, 2000
	p := New(Config{})
	var consuming, producing sync.WaitGroup
	seen := make([][]int, 3)
	for i := range seen {
		s := subscribe(t, p)
		consuming.Go(func() {
			for batch, err := s.Next(t.Context()); err == nil; batch, err = s.Next(t.Context()) {
				for _, frame := range batch {
					seen[i] = append(seen[i], number(frame))
				}
			}
		})
	}
	for producer := range producers {
		producing.Go(func() {
			for i := range each {
				passing, _ := p.Subscribe("passing", nil, nil)
				if err := p.Publish(numbered(i*producers+producer, 4)); err != nil {
					t.Error(err)
				}
				passing.Close()
			}
		})
	}
	producing.Wait()
	wantErr(t, p.Shutdown(t.Context()), nil)
	consuming.Wait()
	var next [producers]int
	for _, n := range seen[0] {
		if n/producers != next[n%producers] {
			t.Fatalf("frame %d is out of order", n)
		}
		next[n%producers]++
	}
	for _, order := range seen {
		if len(order) != producers*each || fmt.Sprint(order) != fmt.Sprint(seen[0]) {
			t.Fatalf("a subscriber saw another order, of %d frames", len(order))
		}
	}
}

func TestCallbacksRunOutsideLocks(t *testing.T) {
	var p *Publisher
	var calls []int
	note := func() { calls = append(calls, p.Stats().Subscribers) }
	p = New(Config{SubscriberBytes: overhead, OnDrop: func(string, error) { note() }})
	s, err := p.Subscribe("test", nil, note)
	wantErr(t, err, nil)
	wantErr(t, s.Send([]byte("x")), ErrSlow)
	if fmt.Sprint(calls) != "[0 0]" {
		t.Errorf("callbacks saw %v", calls)
	}
}

func TestShutdownDrainsUntilItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(Config{})
		healthy, stalled := subscribe(t, p), subscribe(t, p)
		for i := range 3 {
			wantErr(t, p.Publish(numbered(i, batchBytes)), nil)
		}
		idle := subscribe(t, p)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		done := make(chan error)
		go func() { done <- p.Shutdown(ctx) }()
		synctest.Wait()
		wantErr(t, idle.Err(), ErrClosed)
		wantErr(t, p.Publish(nil), ErrClosed)
		for i := range 3 {
			if batch, err := healthy.Next(t.Context()); err != nil || number(batch[0]) != i {
				t.Fatalf("frame %d: %v", i, err)
			}
		}
		_, err := healthy.Next(t.Context())
		wantErr(t, err, ErrClosed)
		wantErr(t, stalled.Err(), nil)
		wantErr(t, <-done, context.DeadlineExceeded)
		wantErr(t, stalled.Err(), ErrClosed)
		wantErr(t, p.Shutdown(t.Context()), nil)
	})
}
