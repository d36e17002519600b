package minion

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

const (
	// maxHeldBytes bounds the returns that wait for a master that is away.
	maxHeldBytes = 128 << 20
	maxHoldTime  = 24 * time.Hour
	// requestOverhead is room for a request's envelope, proof and signature.
	requestOverhead = 16 << 10
)

// outbox sends returns until the master acknowledges them.
type outbox struct {
	master *uplink
	log    *slog.Logger
	held   atomic.Int64

	mu   sync.Mutex
	back chan struct{} // closed when the link comes back
}

func newOutbox(master *uplink, log *slog.Logger) *outbox {
	return &outbox{master: master, log: log, back: make(chan struct{})}
}

// wake has every waiting return sent now.
func (o *outbox) wake() {
	o.mu.Lock()
	defer o.mu.Unlock()
	close(o.back)
	o.back = make(chan struct{})
}

func (o *outbox) linkBack() <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.back
}

// deliver returns once the master has the return, or it has been logged as lost.
// A kill replaces a held result with a short error, which is the way out when the
// master's max_request_size is below the minion's.
func (o *outbox) deliver(ctx context.Context, load *value.Map, killed <-chan struct{}) {
	size := fit(load, o.master.cfg.MaxRequestSize)
	back := o.linkBack()
	err := o.send(ctx, load)
	if err == nil {
		return
	}
	if o.held.Add(size) > maxHeldBytes {
		o.held.Add(-size)
		load.Update(failure(fmt.Errorf("the job ran, but its return of %d bytes could not be held while the master was away", size)))
	} else {
		defer o.held.Add(-size)
	}
	o.log.Warn("Holding a return until the master takes it", "jid", load.Get("jid"), "bytes", size, "error", err)
	ctx, cancel := context.WithTimeout(ctx, maxHoldTime)
	defer cancel()
	for retry := newBackoff(time.Second, 30*time.Second, true); err != nil; err = o.send(ctx, load) {
		select {
		case <-ctx.Done():
			o.log.Error("A return is lost", "jid", load.Get("jid"), "error", err)
			return
		case <-killed:
			load.Update(failure(fmt.Errorf("the job was killed while its return of %d bytes waited for the master to take it", size)))
		case <-back:
		case <-time.After(retry.next()):
		}
		back = o.linkBack()
	}
}

func (o *outbox) send(ctx context.Context, load *value.Map) error {
	reply, err := o.master.once(ctx, o.master.Call, "_return", load)
	if reply == false {
		o.log.Error("The master refused a return; its log says why", "jid", load.Get("jid"))
	}
	return err
}

// fit replaces a result that no master could take with the reason, and returns
// the load's size.
func fit(load *value.Map, maxRequest int) int64 {
	packed, err := pack.Encode(load)
	if err == nil {
		err = pack.Check(packed, pack.Limits{MaxBytes: max(maxRequest-requestOverhead, 1), MaxNodes: pack.DefaultMaxNodes - 64})
	}
	if err != nil {
		load.Update(failure(fmt.Errorf("the job ran, but its return cannot be sent (see max_request_size): %w", err)))
		return requestOverhead
	}
	return int64(len(packed))
}
