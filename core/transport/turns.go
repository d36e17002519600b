package transport

import (
	"container/list"
	"context"
	"sync"
)

// turns lets so many functions run at once. The others wait in order, and cost
// no stack until their turn.
type turns struct {
	mu      sync.Mutex
	free    int
	waiting list.List // of *turnWaiter; at most MaxInFlight for each connection
}

type turnWaiter struct {
	run  func(leave func())
	stop func() bool
}

// start calls run on a new goroutine once it has a turn, which it gives up by
// calling leave. If ctx ends first, run is called without a turn, to clean up.
func (t *turns) start(ctx context.Context, run func(leave func())) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.free > 0 {
		t.free--
		go run(t.leave)
		return
	}
	w := &turnWaiter{run: run}
	place := t.waiting.PushBack(w)
	w.stop = context.AfterFunc(ctx, func() {
		t.mu.Lock()
		t.waiting.Remove(place)
		t.mu.Unlock()
		run(func() {})
	})
}

func (t *turns) leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.waiting.Len() > 0 {
		if w := t.waiting.Remove(t.waiting.Front()).(*turnWaiter); w.stop() {
			go w.run(t.leave)
			return
		}
	}
	t.free++
}
