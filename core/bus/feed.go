package bus

import (
	"net"
	"sync"
	"syscall"
)

// A feed writes a subscriber's frames without a goroutine that waits for them.
type feed struct {
	conn    net.Conn
	socket  syscall.RawConn // nil if conn cannot be written without blocking
	busy    bool            // someone is to write the queue; guarded by pub.mu
	writing sync.WaitGroup  // counts that one
}

// Feed is [Subscriber.Pump] for subscribers that are many and mostly idle. It
// returns at once. One goroutine writes a publish to every socket that has room,
// and a subscriber has its own only while its connection is slow to take a frame.
//
// Once the subscription has ended the caller must call wait, which returns the
// reason when nothing uses conn any more.
func (s *Subscriber) Feed(conn net.Conn) (wait func() error) {
	f := &feed{conn: conn}
	if bare, ok := conn.(syscall.Conn); ok {
		f.socket, _ = bare.SyscallConn() // without one, every write gets a goroutine
	}
	s.attach(conn)
	s.pub.mu.Lock()
	defer s.pub.unlock()
	if s.feed = f; len(s.queue) > 0 {
		s.signal()
	}
	return func() error {
		f.writing.Wait()
		return s.Err()
	}
}

// rouse has the queue written once pub.mu, which the caller holds, is released.
func (s *Subscriber) rouse() {
	if s.err == nil && !s.feed.busy {
		s.feed.busy = true
		s.feed.writing.Add(1)
		s.pub.roused = append(s.pub.roused, s)
	}
}

// flushAll never blocks. The goroutine that it may start is waited for by the
// subscribers that it has yet to reach.
func flushAll(roused []*Subscriber) {
	switch len(roused) {
	case 0:
	case 1:
		roused[0].flush()
	default:
		go func() {
			for _, s := range roused {
				s.flush()
			}
		}()
	}
}

// flush writes one batch as far as the socket has room, and leaves whatever
// remains to a goroutine.
func (s *Subscriber) flush() {
	batch := s.takeOrRest()
	if batch != nil && s.feed.socket != nil {
		// An error here comes again in the blocking write.
		_ = s.feed.socket.Control(func(fd uintptr) { batch = writeNow(fd, batch) })
		if len(batch) == 0 {
			batch = s.takeOrRest()
		}
	}
	if batch == nil {
		s.feed.writing.Done()
		return
	}
	go func() {
		defer s.feed.writing.Done()
		for ; batch != nil; batch = s.takeOrRest() {
			if err := s.write(s.feed.conn, batch); err != nil {
				_ = s.finish(err) // wait returns the reason
			}
		}
	}()
}

// takeOrRest returns the next batch, or nil once the next frame must rouse the
// feed again.
func (s *Subscriber) takeOrRest() [][]byte {
	s.pub.mu.Lock()
	defer s.pub.unlock()
	batch := s.batch()
	s.feed.busy = batch != nil
	return batch
}
