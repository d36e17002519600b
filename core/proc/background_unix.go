//go:build unix

package proc

import (
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"
)

// reapEvery is how often background commands are checked. Polling, unlike a
// wait, holds no thread for each and can be given up at shutdown.
const reapEvery = 100 * time.Millisecond

// Background owns commands that nobody waits for, and reaps them as they end.
// It has a goroutine only while some are running. It is safe for concurrent use.
type Background struct {
	limit   int
	closing chan struct{}
	reaper  sync.WaitGroup

	mu       sync.Mutex
	children map[int]time.Time // pid to deadline, which is zero for none
	reaping  bool
	closed   bool
}

// NewBackground returns an owner of at most limit running commands. The caller
// must Close it.
func NewBackground(limit int) *Background {
	return &Background{limit: limit, closing: make(chan struct{}), children: map[int]time.Time{}}
}

// Start starts a command with its standard streams on the null device, and
// returns its process id. Its Timeout holds until Close.
func (b *Background) Start(c Cmd) (int, error) {
	if len(c.Stdin) > 0 || c.Stdout != nil || c.Stderr != nil {
		return 0, errors.New("a background command takes no input and gives no output")
	}
	pid, err := b.start(&c)
	if err == nil && c.OnStart != nil {
		c.OnStart(pid)
	}
	return pid, err
}

func (b *Background) start(c *Cmd) (int, error) {
	cmd, err := c.command()
	if err != nil {
		return 0, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return 0, ErrClosed
	}
	if len(b.children) >= b.limit {
		if b.sweep(); len(b.children) >= b.limit {
			return 0, fmt.Errorf("%w: the limit is %d", ErrTooMany, b.limit)
		}
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	pid := cmd.Process.Pid
	b.children[pid] = time.Time{}
	if c.Timeout > 0 {
		b.children[pid] = time.Now().Add(c.Timeout)
	}
	if !b.reaping {
		b.reaping = true
		b.reaper.Go(b.reap)
	}
	return pid, cmd.Process.Release()
}

// Close reaps the commands that have ended and lets go of the rest, which run
// on and fall to init when this process exits. It may be called more than once.
func (b *Background) Close() {
	b.mu.Lock()
	if !b.closed {
		b.closed = true
		close(b.closing)
		b.sweep()
		clear(b.children)
	}
	b.mu.Unlock()
	b.reaper.Wait()
}

func (b *Background) reap() {
	tick := time.NewTicker(reapEvery)
	defer tick.Stop()
	for more := true; more; {
		select {
		case <-tick.C:
		case <-b.closing:
		}
		b.mu.Lock()
		b.sweep()
		more = len(b.children) > 0
		b.reaping = more
		b.mu.Unlock()
	}
}

// sweep reaps the commands that have ended and kills those that are overdue.
// The caller holds mu.
func (b *Background) sweep() {
	maps.DeleteFunc(b.children, func(pid int, _ time.Time) bool { return collect(pid) })
	for pid, deadline := range b.children {
		if !deadline.IsZero() && time.Now().After(deadline) {
			b.children[pid] = time.Time{}
			settle := killTree(pid)
			settle()
		}
	}
}
