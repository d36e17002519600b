package minion

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/minion/journal"
	"github.com/brine/brine/framing/value"
)

const (
	// Results that await their first sending stay in memory, within these bounds.
	// Past them they are held like any other.
	maxFresh      = 512 // for each line
	maxFreshBytes = 128 << 20
	// farewell is how long returns may still be sent once the minion is stopping.
	farewell = 2 * time.Second
)

var errCutShort = errors.New("the job was cut short: the minion died before it had a result, and has not run it again")

// outbox owns each result from the end of its job until a master acknowledges
// it. A result is fresh until its first sending, and held if that fails or its
// line is down. Fresh results never wait for held ones.
type outbox struct {
	cfg    *config.Minion
	log    *slog.Logger
	routes map[*line]*route

	stop    context.CancelFunc
	senders sync.WaitGroup
	unsent  sync.WaitGroup // fresh parcels

	trimming sync.Mutex // so that two do not both make room for one

	mu         sync.Mutex
	byJID      map[string]*parcel
	freshBytes int
	held       []*parcel // oldest first
	heldBytes  int
}

// newOutbox starts the senders. The caller must close the result.
func newOutbox(cfg *config.Minion, log *slog.Logger, lines []*line) *outbox {
	ctx, stop := context.WithCancel(context.Background())
	o := &outbox{cfg: cfg, log: log, stop: stop, routes: map[*line]*route{}, byJID: map[string]*parcel{}}
	for _, l := range lines {
		r := &route{outbox: o, line: l, fresh: make(chan *parcel, maxFresh), nudge: make(chan struct{}, 1)}
		o.routes[l] = r
		for range freshSenders {
			o.senders.Go(func() { r.sendFresh(ctx) })
		}
		o.senders.Go(func() { r.sendHeld(ctx) })
	}
	return o
}

// restore takes up what an earlier run left. lineFor says where a master's results go now.
func (o *outbox) restore(j *journal.Journal, lineFor func(master string) *line) {
	for entry, record := range j.Recover() {
		finished := record.Result != nil
		if !finished {
			o.log.Warn("A job was cut short by the end of an earlier run", "jid", record.Job.Get("jid"), "fun", record.Job.Get("fun"))
			record.Result, record.Finished = failure(errCutShort), time.Now()
		}
		p := newParcel(o.routes[lineFor(record.Master)], entry, record)
		if p.saved = finished; !finished {
			p.save(record)
		}
		p.leaveMemory()
		o.enlist(p)
	}
}

// put takes a finished job's record. It returns once that is written, and waits for no master.
func (o *outbox) put(l *line, entry *journal.Entry, record *journal.Record) {
	p := newParcel(o.routes[l], entry, record)
	p.save(record)
	if !l.up.Load() {
		o.hold(p, errors.New("there is no link to the master"))
	} else if !o.offer(p) {
		o.hold(p, errors.New("too many returns are on their way"))
	}
}

func (o *outbox) offer(p *parcel) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(p.route.fresh) == maxFresh || o.freshBytes+p.entry.Size() > maxFreshBytes {
		return false
	}
	p.size = p.entry.Size()
	o.freshBytes += p.size
	o.byJID[p.jid] = p
	o.unsent.Add(1)
	p.route.fresh <- p
	return true
}

// tried ends a parcel's time as a fresh one.
func (o *outbox) tried(p *parcel, err error) {
	defer o.unsent.Done()
	o.mu.Lock()
	o.freshBytes -= p.size
	o.mu.Unlock()
	if err != nil {
		o.hold(p, err)
	} else {
		o.discard(p)
	}
}

func (o *outbox) hold(p *parcel, why error) {
	p.secure()
	o.enlist(p)
	o.log.Warn("Holding a return until the master takes it", "jid", p.jid, "reason", why)
}

func (o *outbox) enlist(p *parcel) {
	o.mu.Lock()
	p.size = p.entry.Size()
	o.heldBytes += p.size
	o.held = append(o.held, p)
	o.byJID[p.jid] = p
	o.mu.Unlock()
	o.trim()
	p.route.wake()
}

// claim gives the caller sole use of the held parcel that is to be sent next on
// a route, if there is one. Those that fail take turns with the others.
func (o *outbox) claim(r *route) (next *parcel) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, p := range o.held {
		if p.route == r && !p.claimed && (next == nil || p.tries < next.tries) {
			if next = p; p.tries == 0 {
				break
			}
		}
	}
	if next != nil {
		next.claimed = true
		next.tries++
	}
	return next
}

// release undoes a claim.
func (o *outbox) release(p *parcel) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.heldBytes += p.entry.Size() - p.size
	p.size, p.claimed = p.entry.Size(), false
}

// discard ends a parcel that is fresh or claimed.
func (o *outbox) discard(p *parcel) {
	p.entry.Remove()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byJID[p.jid] == p {
		delete(o.byJID, p.jid)
	}
	if p.claimed {
		i := slices.Index(o.held, p)
		o.held = slices.Delete(o.held, i, i+1)
		o.heldBytes -= p.size
	}
}

// trim brings the held results within their bounds.
func (o *outbox) trim() {
	o.trimming.Lock()
	defer o.trimming.Unlock()
	for {
		p, setting, shrink := o.claimExcess()
		switch {
		case p == nil:
			return
		case shrink:
			o.log.Error("A held result is cut down to an error", "jid", p.jid, "bytes", p.size, "limit", setting)
			p.replace(fmt.Errorf("the job ran, but its return of %d bytes could not be held while the master was away (see %s)", p.size, setting))
			o.release(p)
			p.route.wake()
		default:
			o.log.Error("A held result is lost", "jid", p.jid, "limit", setting)
			o.discard(p)
		}
	}
}

// claimExcess claims a parcel that must go or shrink, and names the setting that
// says so. For want of bytes the largest shrinks, which costs the fewest results.
func (o *outbox) claimExcess() (p *parcel, setting string, shrink bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	i := slices.IndexFunc(o.held, func(p *parcel) bool { return !p.claimed })
	if i < 0 {
		return nil, "", false
	}
	switch p = o.held[i]; {
	case time.Since(p.outline.Finished) > o.cfg.HeldReturnsMaxAge:
		setting = "held_returns_max_age"
	case len(o.held) > o.cfg.HeldReturnsMaxCount:
		p, setting = o.cheapest(p), "held_returns_max_count"
	case o.heldBytes > o.cfg.HeldReturnsMaxSize:
		p, setting = o.cheapest(p), "held_returns_max_size"
		for _, other := range o.held[i:] {
			if !other.claimed && other.size > smallReturn && (!shrink || other.size > p.size) {
				p, shrink = other, true
			}
		}
	default:
		return nil, "", false
	}
	p.claimed = true
	return p, setting, shrink
}

// cheapest returns the oldest unclaimed result of a scheduled job, or else
// oldest. A schedule goes on through an outage, and would in time push out every
// result that someone asked for. The lock is held.
func (o *outbox) cheapest(oldest *parcel) *parcel {
	for _, p := range o.held {
		if !p.claimed && p.outline.Extra.Has("schedule") {
			return p
		}
	}
	return oldest
}

// find returns the outline of a job whose result no master has yet, or nil.
func (o *outbox) find(jid string) *value.Map {
	o.mu.Lock()
	defer o.mu.Unlock()
	if p := o.byJID[jid]; p != nil {
		return listed(p.outline.Job)
	}
	return nil
}

// kill has a short error sent in place of a held result.
func (o *outbox) kill(jid string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	p := o.byJID[jid]
	if p != nil {
		p.killed.Store(true)
	}
	return p != nil
}

// close gives fresh results a moment to be sent, and leaves the rest on disk.
// Nothing may be put meanwhile.
func (o *outbox) close() {
	impatience := time.AfterFunc(farewell, o.stop)
	o.unsent.Wait()
	impatience.Stop()
	o.stop()
	for _, r := range o.routes {
		close(r.fresh)
	}
	o.senders.Wait()
	for _, p := range o.held {
		if !p.saved {
			if p.secure(); !p.saved {
				o.log.Error("A held result is lost, since it cannot be written and the minion is stopping", "jid", p.jid)
			}
		}
	}
}
