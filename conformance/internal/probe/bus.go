// Package probe lets a test talk to a running daemon of any implementation
// through its sockets, where a command would hide the bytes or be too slow.
package probe

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/value"
)

// Bus keeps every event that one connection to an event bus receives. It never
// reconnects, so a test also learns whether that connection survived.
type Bus struct {
	mu     sync.Mutex
	events []event.Event
	lost   error
}

// Listen connects to a pub socket, as soon as it is there, until the test ends.
func Listen(t testing.TB, path string) *Bus {
	t.Helper()
	var listener *event.Listener
	fleettest.Check(t, fleet.Wait(t.Context(), path, func(ctx context.Context) (err error) {
		listener, err = event.Dial(ctx, path)
		return err
	}))
	b := new(Bus)
	var reading sync.WaitGroup
	reading.Go(func() {
		for b.read(t.Context(), listener) {
		}
	})
	t.Cleanup(func() {
		listener.Close()
		reading.Wait()
	})
	return b
}

func (b *Bus) read(ctx context.Context, listener *event.Listener) bool {
	var e event.Event
	packed, err := listener.Next(ctx)
	if err == nil {
		e, err = packed.Decode()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lost = err; err == nil {
		b.events = append(b.events, e)
	}
	return err == nil
}

// Seen returns the events so far, oldest first.
func (b *Bus) Seen() []event.Event {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clip(b.events)
}

// Find returns the data of the first event so far that has the tag and each of
// the fields, given as key and value in turn. It returns nil if there is none.
func (b *Bus) Find(tag string, fields ...any) *value.Map {
	want := value.NewMap(fields...)
	for _, e := range b.Seen() {
		matches := e.Tag == tag
		for key, v := range want.All() {
			matches = matches && value.Equal(e.Data.Get(key), v)
		}
		if matches {
			return e.Data
		}
	}
	return nil
}

// Wait is Find for an event that may be yet to come.
func (b *Bus) Wait(t testing.TB, tag string, fields ...any) (data *value.Map) {
	t.Helper()
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	what := "the event " + tag + " with " + value.NewMap(fields...).String()
	fleettest.Check(t, fleet.Wait(ctx, what, func(context.Context) error {
		b.mu.Lock()
		lost := b.lost
		b.mu.Unlock()
		if data = b.Find(tag, fields...); data != nil {
			return nil
		}
		if lost != nil {
			giveUp()
			return lost
		}
		return errors.New("it has not come")
	}))
	return data
}

// MinionSockets returns the paths of a minion's event sockets.
func MinionSockets(t testing.TB, n *fleet.Minion) (pub, pull string) {
	t.Helper()
	pub, pull, err := event.MinionPaths(n.SockDir, n.ID, "sha256")
	fleettest.Check(t, err)
	return pub, pull
}
