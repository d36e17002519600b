package transport

import (
	"container/list"
	"errors"
	"sync"
)

const (
	// backlogFactor is how many times MaxHeldBytes the unwritten replies may take.
	backlogFactor = 4
	// smallReply is the size up to which a reply is not counted.
	smallReply = 4 << 10
)

var errBacklog = errors.New("the peer's reply had waited longest when unread replies reached their limit")

// A backlog bounds the replies that wait for their peers to read them. A short
// request can have a long reply, so the request budget does not.
type backlog struct {
	limit int

	mu      sync.Mutex
	bytes   int
	replies list.List // of *unwritten, oldest first
}

type unwritten struct {
	size int // 0 once it no longer counts
	cut  func(reason error)
}

// add counts a reply until done is called. To stay within the limit it cuts the
// connections of the oldest others; cut must not block.
func (b *backlog) add(size int, cut func(reason error)) (done func()) {
	if size <= smallReply {
		return func() {}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.bytes+size > b.limit && b.replies.Len() > 0 {
		b.remove(b.replies.Front()).cut(errBacklog)
	}
	b.bytes += size
	place := b.replies.PushBack(&unwritten{size, cut})
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.remove(place)
	}
}

// remove may be called twice for one place. The caller holds mu.
func (b *backlog) remove(place *list.Element) *unwritten {
	reply := b.replies.Remove(place).(*unwritten)
	b.bytes -= reply.size
	reply.size = 0
	return reply
}
