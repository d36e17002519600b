package intake

import (
	"container/list"
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"
)

// errIdle is a parking source's answer while its peer owes nothing and has sent
// nothing.
var errIdle = errors.New("the connection is idle")

// A Session is a connection past its handshake.
type Session struct {
	// Read takes messages from the guest's source until that or anything else
	// fails. It is called again if the source has only run dry.
	Read func() error
	// End is called once, with Read's last error. It waits for all that the
	// session started, and returns why the connection ended.
	End func(error) error
}

// A Guest is a connection of [Host]. One goroutine serves it at a time, and none
// while it is parked.
type Guest struct {
	Conn net.Conn // to be closed through Close only

	lot     *lot // nil if the guest never parks
	socket  syscall.RawConn
	ticket  uint64      // its name in the lot
	alarm   *time.Timer // set once the guest is in the lot
	src     *Source
	session Session
	done    func(error)

	strangers *strangers
	place     *list.Element // among them, or nil; guarded by their lock
	known     func() bool   // likewise

	mu      sync.Mutex
	parked  bool
	stirred bool // by something that the present Read may not have seen
	closed  bool
	giveUp  context.CancelCauseFunc // ends a wait for room in a budget
}

// Parking says which connections give up their goroutines, and how soon they get one.
type Parking struct {
	Crowd int // how many must be open before the next is parked
	// Rest is how long a parked peer's message may wait to be read with others.
	// To wake the process costs several times as much as to answer a heartbeat.
	Rest time.Duration
}

// Host is [Accept] for connections that are many and mostly idle, whose stacks
// would be most of the memory and of the collector's work. Those that come into
// a crowd are parked between messages: one goroutine watches them
// all. That needs Linux, and a socket that is read without TLS.
//
// open does the handshake, and must get its source from [Guest.Source]. At the limit,
// a newcomer takes the place of a guest that nobody has vouched for.
func Host(ctx context.Context, ln net.Listener, limit int, parking Parking, log *Log, open func(context.Context, *Guest) (Session, error)) error {
	lot, err := newLot(parking.Rest)
	if err != nil {
		ln.Close()
		return err
	}
	defer lot.close()
	waiting := new(strangers)
	return accept(ctx, ln, limit, log, waiting, func(ctx context.Context, conn net.Conn, others int, done func(error)) {
		g := &Guest{Conn: conn, done: done, strangers: waiting}
		if others >= parking.Crowd {
			g.lot = lot
		}
		waiting.add(g)
		go func() {
			var err error
			if g.session, err = open(ctx, g); err != nil {
				g.leave()
				done(err)
				return
			}
			g.run()
		}()
	})
}

// Source returns the source of conn, which is Conn or a layer over it. The guest
// closes it.
func (g *Guest) Source(ctx context.Context, conn net.Conn, stall time.Duration) *Source {
	g.src = &Source{ctx: ctx, conn: conn, stall: stall}
	g.src.release = OnDone(ctx, func() {
		g.src.interrupt()
		g.wake()
	})
	if bare, ok := conn.(syscall.Conn); ok && g.lot != nil {
		if socket, err := bare.SyscallConn(); err == nil {
			g.socket, g.src.guest = socket, g
		}
	}
	return g.src
}

// Close closes the connection, which ends the session. Any goroutine may call it.
func (g *Guest) Close() {
	g.Conn.Close()
	g.mu.Lock()
	if g.closed = true; g.giveUp != nil {
		g.giveUp(net.ErrClosed)
	}
	g.mu.Unlock()
	g.wake()
}

// Reserve is [Source.Reserve], but Close ends its wait, and a message counts as a
// stranger's if known says no when it first needs room.
func (g *Guest) Reserve(size int, large bool, known func() bool) error {
	claim := g.src.Claim
	if size <= max(claim.size, freeBytes) {
		return nil
	}
	if claim.size == 0 {
		claim.stranger = !known()
	}
	ctx, giveUp := context.WithCancelCause(g.src.ctx)
	defer giveUp(nil)
	g.mu.Lock()
	if g.giveUp = giveUp; g.closed {
		giveUp(net.ErrClosed)
	}
	g.mu.Unlock()
	return claim.Grow(ctx, size, large)
}

func (g *Guest) run() {
	err := g.session.Read()
	for errors.Is(err, errIdle) {
		if g.park() {
			return
		}
		err = g.session.Read()
	}
	g.leave()
	g.done(g.session.End(err))
}

// park reports whether the caller has given the guest up. If not, it must read again.
func (g *Guest) park() bool {
	if g.alarm == nil {
		if g.lot.add(g) != nil {
			g.src.guest = nil // the kernel watches no more, so this one keeps its goroutine
			return false
		}
		g.alarm = time.AfterFunc(time.Hour, g.wake)
	}
	if due := g.src.due; due.IsZero() {
		g.alarm.Stop()
	} else {
		g.alarm.Reset(time.Until(due))
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.parked, g.stirred = !g.stirred, false
	return g.parked
}

// wake has the guest look at its socket, its context and the time once more.
func (g *Guest) wake() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.parked {
		g.parked = false
		go g.run()
	} else {
		g.stirred = true
	}
}

func (g *Guest) leave() {
	g.strangers.remove(g)
	if g.src != nil {
		g.src.Close()
	}
	if g.alarm != nil {
		g.alarm.Stop()
		g.lot.remove(g)
	}
}
