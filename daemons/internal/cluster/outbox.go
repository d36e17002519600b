package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/pg"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

const (
	// rowBytes is the size at which a row takes no more events, and batchBytes that
	// at which a write, or a read, takes no more rows.
	rowBytes    = 256 << 10
	batchBytes  = 4 << 20
	lengthBytes = 4
	// drainTime is how long a stopping master tries to pass on its last events.
	drainTime = 2 * time.Second
)

// ErrUncertain reports a job whose write began, and was not seen to end.
var ErrUncertain = errors.New("the job may or may not have been published")

// A draft is a row that waits to be written.
type draft struct {
	body   []byte     // a packed job, or the bodies of events, each after its length
	events int        // how many; 0 for a job
	done   chan error // for a job
}

// outbox queues this master's rows. Jobs are bounded by their callers, who wait.
type outbox struct {
	maxQueued int
	wake      chan struct{}

	queueing sync.Mutex
	queue    []*draft
	queued   int // bytes of events
}

func (o *outbox) stir() {
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// Publish has every master send a job to its subscribers or, unless only is nil,
// to those of them. It returns once the job is in the outbox. Write must be running.
func (n *Node) Publish(ctx context.Context, load *value.Map, only []string) error {
	job := value.NewMap("load", load)
	if only != nil {
		job.Set("only", only)
	}
	body, err := pack.Encode(job)
	if err != nil {
		return err
	}
	d := &draft{body: body, done: make(chan error, 1)}
	n.queueing.Lock()
	n.queue = append(n.queue, d)
	n.queueing.Unlock()
	n.stir()
	select {
	case err = <-d.done:
		if !errors.Is(err, pg.ErrAway) {
			return err
		}
	case <-ctx.Done():
		n.queueing.Lock()
		defer n.queueing.Unlock()
		err = context.Cause(ctx)
		if i := slices.Index(n.queue, d); i >= 0 {
			n.queue = slices.Delete(n.queue, i, i+1)
			return err
		}
	}
	return fmt.Errorf("%w: %w", ErrUncertain, err)
}

// Forward queues an event for the other masters, or counts it as unsent. It never waits.
func (n *Node) Forward(e event.Packed) {
	const separator = "\n\n"
	size := len(e.Tag) + len(separator) + len(e.Data)
	n.queueing.Lock()
	defer n.queueing.Unlock()
	if n.queued+lengthBytes+size > n.maxQueued {
		n.lose(1, errors.New("ipc_write_buffer is full of them"))
		return
	}
	if last := len(n.queue) - 1; last < 0 || n.queue[last].events == 0 || len(n.queue[last].body) >= rowBytes {
		n.queue = append(n.queue, new(draft))
	}
	d := n.queue[len(n.queue)-1]
	d.body = append(append(binary.BigEndian.AppendUint32(d.body, uint32(size)), e.Tag+separator...), e.Data...)
	d.events, n.queued = d.events+1, n.queued+lengthBytes+size
	n.stir()
}

func (n *Node) lose(events int, cause error) {
	n.log.Error("Events did not reach the other masters", "reason", cause, "total", n.Unsent.Add(uint64(events)))
}

// take returns the next rows to write. While the database is away events stay
// queued, but a job is tried, so that its caller is told.
func (n *Node) take(away bool) (batch []*draft) {
	n.queueing.Lock()
	defer n.queueing.Unlock()
	size := 0
	n.queue = slices.DeleteFunc(n.queue, func(d *draft) bool {
		if size >= batchBytes || away && d.events > 0 {
			return false
		}
		if batch, size = append(batch, d), size+len(d.body); d.events > 0 {
			n.queued -= len(d.body)
		}
		return true
	})
	return batch
}

// Write writes what is queued, in batches, until ctx ends.
func (n *Node) Write(ctx context.Context) error {
	tick := time.NewTicker(time.Second) // for events that were held
	defer tick.Stop()
	for {
		n.flush(ctx)
		select {
		case <-n.wake:
		case <-tick.C:
		case <-ctx.Done():
			last, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
			defer cancel()
			n.flush(last)
			return nil
		}
	}
}

// appendRows takes its serials under the lock of the cluster's row, which it holds
// until the commit. Rows therefore become visible in order, with no gap.
const appendRows = `WITH head AS (UPDATE brine_cluster SET serial = serial + cardinality($1::bytea[]) RETURNING serial, pg_notify('brine', ''))
	INSERT INTO brine_outbox (serial, origin, body)
	SELECT head.serial - cardinality($1) + place, nullif(origin, ''), body FROM head, unnest($1, $2::text[]) WITH ORDINALITY AS r(body, origin, place)`

func (n *Node) flush(ctx context.Context) {
	for ctx.Err() == nil {
		_, inTouch := keys{n}.Version()
		batch := n.take(!inTouch)
		if len(batch) == 0 {
			return
		}
		bodies, origins := make([][]byte, len(batch)), make([]string, len(batch))
		for i, d := range batch {
			if bodies[i] = d.body; d.events > 0 {
				origins[i] = n.name
			}
		}
		// A failed write may have been made, so nothing is sent again.
		_, err := n.db.Exec(context.WithoutCancel(ctx), appendRows, bodies, origins)
		for _, d := range batch {
			if d.done != nil {
				d.done <- err
			} else if err != nil {
				n.lose(d.events, err)
			}
		}
	}
}
