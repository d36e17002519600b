package master

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/brine/brine/core/event"
)

// A follower reads the master's own bus for as long as the master runs. It keeps
// its place in the bus's count of events, and so knows what it has yet to read
// and what it has missed.
type follower struct {
	name   string
	events *event.Server
	log    *slog.Logger
	handle func(event.Packed)

	listener *event.Listener
	place    uint64 // events that were published before the next one it reads
	missed   *atomic.Uint64
}

// follow passes each event that begins on this master to handle, which should not
// wait. So in a cluster one master acts on each. When the master stops, handle has had every event fired until then.
func (m *master) follow(name string, missed *atomic.Uint64, handle func(event.Packed)) error {
	f := &follower{name: name, events: m.events, log: m.log, handle: handle, missed: missed}
	if err := f.subscribe(); err != nil {
		return err
	}
	m.scope.Go(name+" listener", f.run)
	return nil
}

func (f *follower) subscribe() (err error) {
	for {
		f.place = f.events.OwnPublished()
		if f.listener, err = f.events.SubscribeOwn(f.name); err != nil || f.events.OwnPublished() == f.place {
			return err
		}
		f.listener.Close() // an event came at that instant, before or after it subscribed
	}
}

func (f *follower) run(ctx context.Context) error {
	var err error
	for err == nil && ctx.Err() == nil {
		err = f.step(ctx)
	}
	for end := f.events.OwnPublished(); err == nil && f.place < end; {
		err = f.step(context.WithoutCancel(ctx))
	}
	if err == nil {
		f.listener.Close()
	}
	return err
}

// step handles one event, or listens again after a cut. It fails, with no
// listener left open, only if the bus has closed.
func (f *follower) step(ctx context.Context) error {
	e, err := f.listener.Next(ctx)
	if err == nil {
		f.place++
		f.handle(e)
	} else if errors.Is(err, event.ErrLost) {
		from := f.place
		if err := f.subscribe(); err != nil {
			return err
		}
		total := f.missed.Add(f.place - from)
		f.log.Error("Missed events after being cut from the bus", "listener", f.name, "missed", f.place-from, "total", total, "reason", err)
	}
	return nil
}
