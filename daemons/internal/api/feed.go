package api

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/brine/brine/core/bus"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/framing/ipc"
)

const redialInterval = 100 * time.Millisecond

// A feed is the daemon's one subscription to the master's bus. It gives every
// event to the streams, and each return to the requests that wait for it.
type feed struct {
	path   string
	limits bus.Config
	log    *slog.Logger

	// returns is nil while the bus is lost. Each connection has its own, whose
	// end tells every waiter that it may have missed something.
	returns atomic.Pointer[bus.Publisher]
	passing daemon.Loop
}

// An interest says which returns a waiter gets: all of them, until it knows its job.
type interest struct{ jid atomic.Pointer[string] }

func (f *feed) listen(in *interest) (*event.Listener, error) {
	returns := f.returns.Load()
	if returns == nil {
		return nil, errors.New("its event bus is not there")
	}
	sub, err := returns.Subscribe("a request", in, nil)
	if err != nil {
		return nil, err
	}
	return event.Follow(sub), nil
}

func (f *feed) connected() bool { return f.returns.Load() != nil }

// connect returns nil if the bus is not there.
func (f *feed) connect(ctx context.Context) *event.Listener {
	listener, err := event.Dial(ctx, f.path)
	if err != nil {
		f.log.Debug("Cannot reach the master's event bus", "error", err)
		return nil
	}
	f.returns.Store(bus.New(f.limits))
	return listener
}

// run follows the bus, from a first result of connect, until ctx ends.
func (f *feed) run(ctx context.Context, listener *event.Listener, toStreams func(event.Packed)) error {
	if listener == nil {
		f.log.Warn("The master is not running; waiting for it", "socket", f.path)
	}
	for {
		if listener != nil {
			if err := f.follow(ctx, listener, toStreams); ctx.Err() == nil {
				f.log.Warn("Lost the master's event bus; streams miss events until it is back", "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(redialInterval):
			listener = f.connect(ctx)
		}
	}
}

func (f *feed) follow(ctx context.Context, listener *event.Listener, toStreams func(event.Packed)) error {
	defer listener.Close()
	defer func() { f.returns.Swap(nil).Close() }()
	for {
		e, err := listener.Next(ctx)
		if err != nil {
			return err
		}
		f.passing.Begin()
		f.toWaiters(e)
		toStreams(e)
		f.passing.End()
	}
}

func (f *feed) toWaiters(e event.Packed) {
	returns := f.returns.Load()
	want := wantedBy(e)
	if want == nil || returns.Stats().Subscribers == 0 {
		return
	}
	frame := ipc.AppendBytes(nil, ipc.Bare, slices.Concat([]byte(e.Tag), []byte("\n\n"), e.Data))
	if err := returns.PublishTo(frame, want); err != nil {
		f.log.Error("A return cannot be passed on; raise ipc_write_buffer", "tag", e.Tag, "error", err)
	}
}

// wantedBy returns a test for the waiters that need e, or nil if it is not a return.
func wantedBy(e event.Packed) func(*bus.Subscriber) bool {
	everyone := func(*bus.Subscriber) bool { return true }
	if strings.HasPrefix(e.Tag, "salt/run/") && strings.HasSuffix(e.Tag, "/ret") {
		return everyone
	}
	rest, isJob := strings.CutPrefix(e.Tag, "salt/job/")
	jid, rest, _ := strings.Cut(rest, "/")
	if !isJob || !strings.HasPrefix(rest, "ret/") {
		return nil
	}
	if fun, _ := e.Data.Field("fun").Bytes(); string(fun) == "saltutil.find_job" {
		return everyone
	}
	return func(sub *bus.Subscriber) bool {
		own := sub.Tag().(*interest).jid.Load()
		return own == nil || *own == jid
	}
}
