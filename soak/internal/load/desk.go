package load

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/framing/value"
)

// A Desk publishes jobs and reads the master's bus without starting a command
// for each. One goroutine at a time may use it.
type Desk struct {
	// Broadcast has each job sent to every subscriber, as TCP does only for some kinds of target.
	Broadcast bool

	master *fleet.Master
	conn   *transport.Client
	bus    *event.Listener
}

// OpenDesk connects to a running master. Follow it with Close.
func OpenDesk(ctx context.Context, m *fleet.Master) (*Desk, error) {
	pub, _ := event.MasterPaths(m.SockDir)
	bus, err := event.Dial(ctx, pub)
	if err != nil {
		return nil, err
	}
	return &Desk{master: m, conn: transport.NewClient(transport.ClientConfig{Kind: transport.Kind(m.Transport), Host: m.Host, Port: m.RetPort}), bus: bus}, nil
}

// Close disconnects.
func (d *Desk) Close() {
	d.conn.Close()
	d.bus.Close()
}

// Keywords returns keyword arguments as a job carries them.
func Keywords(pairs ...any) *value.Map { return value.NewMap(append(pairs, "__kwarg__", true)...) }

// Publish publishes a job to one minion.
func (d *Desk) Publish(ctx context.Context, id, fun string, args ...any) (fleet.Job, error) {
	kind := "glob"
	if d.Broadcast {
		kind = "compound"
	}
	return d.master.Publish(ctx, d.conn, "", kind, id, fun, args)
}

// Run publishes a job to one minion, and waits for the data of its return event.
func (d *Desk) Run(ctx context.Context, id, fun string, args ...any) (*value.Map, error) {
	job, err := d.Publish(ctx, id, fun, args...)
	if err != nil {
		return nil, err
	}
	events, err := d.Await(ctx, job.ReturnTag(id))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", fun, err)
	}
	return events[job.ReturnTag(id)], nil
}

// Expect runs a job, and fails unless it returns want.
func (d *Desk) Expect(ctx context.Context, want any, id, fun string, args ...any) error {
	ret, err := d.Run(ctx, id, fun, args...)
	if err == nil && !value.Equal(ret.Get("return"), value.Of(want)) {
		err = fmt.Errorf("%s returned %.500s", fun, value.Repr(ret.Get("return")))
	}
	return err
}

// Await returns the data of an event with each tag, and drops the events between
// them. It waits as long as they keep coming.
func (d *Desk) Await(ctx context.Context, tags ...string) (map[string]*value.Map, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(patience, cancel)
	defer silence.Stop()
	events, missing := map[string]*value.Map{}, map[string]bool{}
	for _, tag := range tags {
		missing[tag] = true
	}
	for len(missing) > 0 {
		packed, err := d.bus.Next(ctx)
		if err != nil {
			return events, fmt.Errorf("%d events did not come, such as %s: %w", len(missing), slices.Min(slices.Collect(maps.Keys(missing))), err)
		}
		if !missing[packed.Tag] {
			continue
		}
		e, err := packed.Decode()
		if err != nil {
			return events, err
		}
		events[packed.Tag] = e.Data
		delete(missing, packed.Tag)
		silence.Reset(patience)
	}
	return events, nil
}
