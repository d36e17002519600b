//go:build cgo && unix

package transport

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	zmq "github.com/pebbe/zmq4"
	"golang.org/x/sys/unix"

	"github.com/brine/brine/core/internal/intake"
)

// maxZMQSockets lifts libzmq's limit of 1,023. A link takes three.
const maxZMQSockets = 1 << 15

// contextDescriptors is what a context and its first socket open, with some to spare.
const contextDescriptors = 12

// library is libzmq's context, with its two threads and its descriptors. It
// is made for the first socket, and lasts while it has users.
var library struct {
	sync.Mutex
	context *zmq.Context
	users   int // sockets and clients
}

// holdZMQ keeps the context, once there is one, until releaseZMQ. libzmq aborts the
// process if it runs out of descriptors while it starts a context, so a client
// does not start another for each attempt to connect.
func holdZMQ() {
	library.Lock()
	defer library.Unlock()
	library.users++
}

func releaseZMQ() {
	library.Lock()
	defer library.Unlock()
	if library.users--; library.users == 0 && library.context != nil {
		_ = library.context.Term() // fails only for a context that has ended
		library.context = nil
	}
}

// A zmqSocket is a libzmq socket that is waited for through Go's poller, so a
// wait holds no thread and a context can end it. Like any libzmq socket, it is
// used by one goroutine at a time.
type zmqSocket struct {
	*zmq.Socket
	signal *os.File // readable when libzmq has news for the socket
}

func newZMQSocket(kind zmq.Type) (*zmqSocket, error) {
	s := new(zmqSocket)
	if err := s.open(kind); err != nil {
		s.close()
		return nil, fmt.Errorf("opening a ZeroMQ socket: %w", err)
	}
	return s, nil
}

func (s *zmqSocket) open(kind zmq.Type) (err error) {
	library.Lock()
	defer library.Unlock()
	library.users++
	if library.context == nil {
		if library.context, err = newZMQContext(); err != nil {
			return err
		}
	}
	if s.Socket, err = library.context.NewSocket(kind); err != nil {
		return err
	}
	if err := s.SetLinger(0); err != nil {
		return err
	}
	fd, err := s.GetFd()
	if err != nil {
		return err
	}
	if fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		return err
	}
	s.signal = os.NewFile(uintptr(fd), "zeromq")
	return nil
}

// haveDescriptors fails unless n more can be opened.
func haveDescriptors(n int) error {
	for range n / 2 {
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		defer r.Close()
		defer w.Close()
	}
	return nil
}

func newZMQContext() (*zmq.Context, error) {
	if err := haveDescriptors(contextDescriptors); err != nil {
		return nil, err
	}
	c, err := zmq.NewContext()
	if err != nil {
		return nil, err
	}
	if err := c.SetMaxSockets(maxZMQSockets); err != nil {
		return nil, errors.Join(err, c.Term())
	}
	return c, nil
}

// close ignores errors, since libzmq gives one only for what is already closed.
func (s *zmqSocket) close() {
	if s.signal != nil {
		s.signal.Close()
	}
	if s.Socket != nil {
		_ = s.Close()
	}
	releaseZMQ()
}

// wait calls try, and again at each signal, until it returns anything but
// EAGAIN or ctx ends. The signal is an edge: it comes again only after a call
// on the socket has returned EAGAIN.
func (s *zmqSocket) wait(ctx context.Context, try func() error) error {
	raw, err := s.signal.SyscallConn()
	if err != nil {
		return err
	}
	if err := s.signal.SetReadDeadline(time.Time{}); err != nil {
		return err
	}
	// Setting a deadline fails only on a closed file, which blocks nobody.
	defer intake.OnDone(ctx, func() { _ = s.signal.SetReadDeadline(intake.Past) })()
	var result error
	err = raw.Read(func(uintptr) bool {
		result = try()
		return !wouldBlock(result)
	})
	if err == nil {
		return result
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func wouldBlock(err error) bool {
	return err != nil && zmq.AsErrno(err) == zmq.Errno(syscall.EAGAIN)
}
