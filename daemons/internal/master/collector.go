package master

import (
	"context"
	"os"
	"runtime/debug"
	"time"
)

const (
	// largeFleet is the number of subscribers from which most of the heap is
	// their connections. Those last, so room for as much garbage again is wasted.
	largeFleet = 1000
	// largeFleetGarbage is that room instead, in percent as GOGC gives it.
	largeFleetGarbage = 25
)

// startCollector has Go collect sooner while the fleet is large, unless GOGC is
// set. A small master would pay for that in speed, and save little.
func (m *master) startCollector(context.Context) error {
	if os.Getenv("GOGC") != "" {
		return nil
	}
	var room garbageRoom
	m.scope.Defer(func() { room.fit(0) })
	m.every("collector", 5*time.Second, func(context.Context) error {
		room.fit(m.subscribers.Stats().Subscribers)
		return nil
	})
	return nil
}

type garbageRoom struct {
	narrowed bool
	usual    int
}

func (r *garbageRoom) fit(subscribers int) {
	switch {
	case !r.narrowed && subscribers >= largeFleet:
		r.narrowed, r.usual = true, debug.SetGCPercent(largeFleetGarbage)
	case r.narrowed && subscribers < largeFleet/2:
		r.narrowed = false
		debug.SetGCPercent(r.usual)
	}
}
