package intake

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// newcomerRests is how many rests are left out after a guest joins, so that its
// opening messages do not wait.
const newcomerRests = 10

// A lot wakes guests whose sockets have news. It is an epoll instance, for which
// one goroutine waits as for any other file.
type lot struct {
	fd       int
	file     *os.File
	watching sync.WaitGroup
	rest     time.Duration
	hurry    chan struct{} // ends a rest

	mu     sync.Mutex
	last   uint64
	joined time.Time         // when the last guest did
	guests map[uint64]*Guest // by ticket; at most the listener's limit
}

func newLot(rest time.Duration) (*lot, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot watch idle connections: %w", err)
	}
	err = unix.SetNonblock(fd, true)
	l := &lot{fd: fd, file: os.NewFile(uintptr(fd), "epoll"), rest: rest, hurry: make(chan struct{}, 1), guests: map[uint64]*Guest{}}
	raw, rawErr := l.file.SyscallConn()
	// Only a file that Go's poller has taken can have a deadline.
	if err := errors.Join(err, rawErr, l.file.SetReadDeadline(time.Time{})); err != nil {
		l.file.Close()
		return nil, fmt.Errorf("cannot watch idle connections: %w", err)
	}
	l.watching.Go(func() { l.watch(raw) })
	return l, nil
}

// close is called once every guest has left.
func (l *lot) close() {
	l.file.Close()
	close(l.hurry)
	l.watching.Wait()
}

// watch ends only with the file.
func (l *lot) watch(raw syscall.RawConn) {
	events := make([]unix.EpollEvent, 128)
	var n int
	poll := func(uintptr) bool {
		for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
			n, err = unix.EpollWait(l.fd, events, 0)
		}
		return n > 0
	}
	for raw.Read(poll) == nil {
		if mayRest := l.wake(events[:n]); mayRest && n < len(events) {
			select {
			case <-time.After(l.rest):
			case <-l.hurry:
			}
		} else {
			runtime.Gosched() // or a whole fleet would have goroutines before any had run
		}
	}
}

func (l *lot) wake(events []unix.EpollEvent) (mayRest bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range events {
		if g := l.guests[uint64(uint32(e.Pad))<<32|uint64(uint32(e.Fd))]; g != nil {
			g.wake()
		}
	}
	return l.rest > 0 && time.Since(l.joined) > newcomerRests*l.rest
}

// add has g woken whenever more arrives, and at once if anything is unread.
func (l *lot) add(g *Guest) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last++
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: int32(l.last), Pad: int32(l.last >> 32)}
	var addErr error
	err := g.socket.Control(func(fd uintptr) { addErr = unix.EpollCtl(l.fd, unix.EPOLL_CTL_ADD, int(fd), &event) })
	if err := errors.Join(err, addErr); err != nil {
		return err
	}
	g.ticket, l.guests[l.last], l.joined = l.last, g, time.Now()
	select {
	case l.hurry <- struct{}{}:
	default:
	}
	return nil
}

// remove forgets g. The kernel forgets its socket when that is closed.
func (l *lot) remove(g *Guest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.guests, g.ticket)
}

// readNow reads what has arrived, whatever the socket's deadline.
func readNow(socket syscall.RawConn, p []byte) (n int, err error) {
	closed := socket.Control(func(fd uintptr) {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			n, err = syscall.Read(int(fd), p)
		}
	})
	switch {
	case closed != nil:
		return 0, closed
	case errors.Is(err, unix.EAGAIN):
		return 0, errIdle
	case err != nil:
		return 0, os.NewSyscallError("read", err)
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}
